/* The MPI calls that libwhylat-mpi.so wraps. */
#pragma once

enum mpi_action {
    MPI_DOES_SYNC,   /* a collective that no rank leaves before all have entered */
    MPI_DOES_LOOSE,  /* any other blocking collective */
    MPI_DOES_STARTS, /* a non-blocking collective */
    MPI_DOES_SEND,
    MPI_DOES_RECEIVE,
    MPI_DOES_TAKE, /* matches a message, which a later call reads */
    MPI_DOES_TRY_TAKE,
    MPI_DOES_PROBE,
    MPI_DOES_TRY_PROBE,
    MPI_DOES_EXCHANGE,
    MPI_DOES_POST_SEND,
    MPI_DOES_POST_RECEIVE,
    MPI_DOES_PLAN_SEND, /* makes a persistent request */
    MPI_DOES_PLAN_RECEIVE,
    MPI_DOES_START,
    MPI_DOES_COMPLETE,
    MPI_DOES_FORGET,
    MPI_DOES_ABORT,
    MPI_DOES_INIT,
    MPI_DOES_FINALIZE,
};

/* In place of a count: that argument has one for each rank. */
#define MPI_COUNTS_AT(place) (-2 - (place))

/*
 * X(name, Fortran name, action, communicator, count, peer). The last three are places among the
 * arguments, or -1. The peer of a collective is a root that the others wait for.
 */
#define MPI_CALLS(X)                                                                               \
    X(Barrier, barrier, MPI_DOES_SYNC, 0, -1, -1)                                                  \
    X(Allreduce, allreduce, MPI_DOES_SYNC, 5, 2, -1)                                               \
    X(Allgather, allgather, MPI_DOES_SYNC, 6, 4, -1)                                               \
    X(Alltoall, alltoall, MPI_DOES_SYNC, 6, 4, -1)                                                 \
    X(Reduce_scatter_block, reduce_scatter_block, MPI_DOES_SYNC, 5, 2, -1)                         \
    X(Comm_dup, comm_dup, MPI_DOES_SYNC, 0, -1, -1)                                                \
    X(Comm_split, comm_split, MPI_DOES_SYNC, 0, -1, -1)                                            \
    X(Comm_create, comm_create, MPI_DOES_SYNC, 0, -1, -1)                                          \
    X(Cart_create, cart_create, MPI_DOES_SYNC, 0, -1, -1)                                          \
    X(Bcast, bcast, MPI_DOES_LOOSE, 4, 1, 3)                                                       \
    X(Scatter, scatter, MPI_DOES_LOOSE, 7, 4, 6)                                                   \
    X(Scatterv, scatterv, MPI_DOES_LOOSE, 8, 5, 7)                                                 \
    X(Reduce, reduce, MPI_DOES_LOOSE, 6, 2, -1)                                                    \
    X(Gather, gather, MPI_DOES_LOOSE, 7, 1, -1)                                                    \
    X(Gatherv, gatherv, MPI_DOES_LOOSE, 8, 1, -1)                                                  \
    X(Allgatherv, allgatherv, MPI_DOES_LOOSE, 7, MPI_COUNTS_AT(4), -1)                             \
    X(Alltoallv, alltoallv, MPI_DOES_LOOSE, 8, MPI_COUNTS_AT(5), -1)                               \
    X(Alltoallw, alltoallw, MPI_DOES_LOOSE, 8, MPI_COUNTS_AT(5), -1)                               \
    X(Reduce_scatter, reduce_scatter, MPI_DOES_LOOSE, 5, MPI_COUNTS_AT(2), -1)                     \
    X(Scan, scan, MPI_DOES_LOOSE, 5, 2, -1)                                                        \
    X(Exscan, exscan, MPI_DOES_LOOSE, 5, 2, -1)                                                    \
    X(Neighbor_allgather, neighbor_allgather, MPI_DOES_LOOSE, 6, 1, -1)                            \
    X(Neighbor_allgatherv, neighbor_allgatherv, MPI_DOES_LOOSE, 7, 1, -1)                          \
    X(Neighbor_alltoall, neighbor_alltoall, MPI_DOES_LOOSE, 6, 1, -1)                              \
    X(Neighbor_alltoallv, neighbor_alltoallv, MPI_DOES_LOOSE, 8, -1, -1)                           \
    X(Neighbor_alltoallw, neighbor_alltoallw, MPI_DOES_LOOSE, 8, -1, -1)                           \
    X(Ibarrier, ibarrier, MPI_DOES_STARTS, 0, -1, -1)                                              \
    X(Iallreduce, iallreduce, MPI_DOES_STARTS, 5, 2, -1)                                           \
    X(Iallgather, iallgather, MPI_DOES_STARTS, 6, 4, -1)                                           \
    X(Ialltoall, ialltoall, MPI_DOES_STARTS, 6, 4, -1)                                             \
    X(Ireduce_scatter_block, ireduce_scatter_block, MPI_DOES_STARTS, 5, 2, -1)                     \
    X(Ibcast, ibcast, MPI_DOES_STARTS, 4, 1, 3)                                                    \
    X(Iscatter, iscatter, MPI_DOES_STARTS, 7, 4, 6)                                                \
    X(Iscatterv, iscatterv, MPI_DOES_STARTS, 8, 5, 7)                                              \
    X(Ireduce, ireduce, MPI_DOES_STARTS, 6, 2, -1)                                                 \
    X(Igather, igather, MPI_DOES_STARTS, 7, 1, -1)                                                 \
    X(Igatherv, igatherv, MPI_DOES_STARTS, 8, 1, -1)                                               \
    X(Iallgatherv, iallgatherv, MPI_DOES_STARTS, 7, MPI_COUNTS_AT(4), -1)                          \
    X(Ialltoallv, ialltoallv, MPI_DOES_STARTS, 8, MPI_COUNTS_AT(5), -1)                            \
    X(Ialltoallw, ialltoallw, MPI_DOES_STARTS, 8, MPI_COUNTS_AT(5), -1)                            \
    X(Ireduce_scatter, ireduce_scatter, MPI_DOES_STARTS, 5, MPI_COUNTS_AT(2), -1)                  \
    X(Iscan, iscan, MPI_DOES_STARTS, 5, 2, -1)                                                     \
    X(Iexscan, iexscan, MPI_DOES_STARTS, 5, 2, -1)                                                 \
    X(Ineighbor_allgather, ineighbor_allgather, MPI_DOES_STARTS, 6, 1, -1)                         \
    X(Ineighbor_allgatherv, ineighbor_allgatherv, MPI_DOES_STARTS, 7, 1, -1)                       \
    X(Ineighbor_alltoall, ineighbor_alltoall, MPI_DOES_STARTS, 6, 1, -1)                           \
    X(Ineighbor_alltoallv, ineighbor_alltoallv, MPI_DOES_STARTS, 8, -1, -1)                        \
    X(Ineighbor_alltoallw, ineighbor_alltoallw, MPI_DOES_STARTS, 8, -1, -1)                        \
    X(Send, send, MPI_DOES_SEND, 5, 1, 3)                                                          \
    X(Ssend, ssend, MPI_DOES_SEND, 5, 1, 3)                                                        \
    X(Bsend, bsend, MPI_DOES_SEND, 5, 1, 3)                                                        \
    X(Rsend, rsend, MPI_DOES_SEND, 5, 1, 3)                                                        \
    X(Recv, recv, MPI_DOES_RECEIVE, 5, 1, 3)                                                       \
    X(Mprobe, mprobe, MPI_DOES_TAKE, 2, -1, 0)                                                     \
    X(Improbe, improbe, MPI_DOES_TRY_TAKE, 2, -1, 0)                                               \
    X(Probe, probe, MPI_DOES_PROBE, 2, -1, 0)                                                      \
    X(Iprobe, iprobe, MPI_DOES_TRY_PROBE, 2, -1, 0)                                                \
    X(Sendrecv, sendrecv, MPI_DOES_EXCHANGE, 10, 1, 3)                                             \
    X(Sendrecv_replace, sendrecv_replace, MPI_DOES_EXCHANGE, 7, 1, 3)                              \
    X(Isend, isend, MPI_DOES_POST_SEND, 5, 1, 3)                                                   \
    X(Issend, issend, MPI_DOES_POST_SEND, 5, 1, 3)                                                 \
    X(Ibsend, ibsend, MPI_DOES_POST_SEND, 5, 1, 3)                                                 \
    X(Irsend, irsend, MPI_DOES_POST_SEND, 5, 1, 3)                                                 \
    X(Irecv, irecv, MPI_DOES_POST_RECEIVE, 5, 1, 3)                                                \
    X(Send_init, send_init, MPI_DOES_PLAN_SEND, 5, 1, 3)                                           \
    X(Ssend_init, ssend_init, MPI_DOES_PLAN_SEND, 5, 1, 3)                                         \
    X(Bsend_init, bsend_init, MPI_DOES_PLAN_SEND, 5, 1, 3)                                         \
    X(Rsend_init, rsend_init, MPI_DOES_PLAN_SEND, 5, 1, 3)                                         \
    X(Recv_init, recv_init, MPI_DOES_PLAN_RECEIVE, 5, 1, 3)                                        \
    X(Start, start, MPI_DOES_START, -1, -1, -1)                                                    \
    X(Startall, startall, MPI_DOES_START, -1, 0, -1)                                               \
    X(Wait, wait, MPI_DOES_COMPLETE, -1, -1, -1)                                                   \
    X(Waitall, waitall, MPI_DOES_COMPLETE, -1, -1, -1)                                             \
    X(Waitany, waitany, MPI_DOES_COMPLETE, -1, -1, -1)                                             \
    X(Waitsome, waitsome, MPI_DOES_COMPLETE, -1, -1, -1)                                           \
    X(Test, test, MPI_DOES_COMPLETE, -1, -1, -1)                                                   \
    X(Testall, testall, MPI_DOES_COMPLETE, -1, -1, -1)                                             \
    X(Testany, testany, MPI_DOES_COMPLETE, -1, -1, -1)                                             \
    X(Testsome, testsome, MPI_DOES_COMPLETE, -1, -1, -1)                                           \
    X(Comm_free, comm_free, MPI_DOES_FORGET, 0, -1, -1)                                            \
    X(Comm_disconnect, comm_disconnect, MPI_DOES_FORGET, 0, -1, -1)                                \
    X(Abort, abort, MPI_DOES_ABORT, -1, -1, -1)                                                    \
    X(Init, init, MPI_DOES_INIT, -1, -1, -1)                                                       \
    X(Init_thread, init_thread, MPI_DOES_INIT, -1, -1, -1)                                         \
    X(Finalize, finalize, MPI_DOES_FINALIZE, -1, -1, -1)

#define MPI_CALL_ID(name, ...) MPI_CALL_##name,
enum mpi_call_id {
    MPI_CALLS(MPI_CALL_ID) MPI_CALL_COUNT
};

struct mpi_call {
    const char *name;
    enum mpi_action action;
    int communicator;
    int count;
    int peer;
};

#define MPI_CALL_ROW(name, fortran_name, ...) {"MPI_" #name, __VA_ARGS__},
static const struct mpi_call mpi_calls[] = {MPI_CALLS(MPI_CALL_ROW)};
