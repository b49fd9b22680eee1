! Rank 1 sleeps now and then before an allreduce. MODULE is mpi or mpi_f08.
program job
    use MODULE
    use iso_c_binding
    implicit none
    interface
        integer(c_int) function usleep(microseconds) bind(c)
            import :: c_int
            integer(c_int), value :: microseconds
        end function
    end interface
    integer :: error, rank, ranks, step, total

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    do step = 1, 200
        if (rank == 1 .and. mod(step, 40) == 0) error = usleep(30000)
        call MPI_Allreduce(step, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
        if (total /= step * ranks) error stop
    end do
    call MPI_Finalize(error)
end program
