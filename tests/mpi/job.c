/*
 * An MPI job with a planted trouble:  job PATTERN TROUBLE RANK STEPS EVERY LENGTH_US WORK_US
 * Every EVERY steps, RANK has the trouble for LENGTH_US and prints "window START END".
 * Each rank checks what it receives, and rank 0 prints the time that a step took.
 */
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define FAULTED_BYTES_PER_US 2048
#define HOG_PRIORITY 50
#define LARGE_BYTES (8 << 20)
#define MOST_WINDOWS 4096

static int rank, size;
static MPI_Comm row, column;
static uint64_t length_ns, hog_delay_ns, hog_ns;
static sem_t hog_turn;
static uint64_t windows[MOST_WINDOWS][2];
static size_t window_count;

static uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline __attribute__((always_inline)) void spin(uint64_t ns)
{
    for (uint64_t end_ns = now_ns() + ns; now_ns() < end_ns;)
        for (volatile int i = 0; i < 100; i++)
            continue;
}

static void sleep_ns(uint64_t ns)
{
    nanosleep(&(struct timespec){(time_t)(ns / 1000000000), (long)(ns % 1000000000)}, NULL);
}

static NOINLINE void usual_work(uint64_t ns)
{
    spin(ns);
}

static NOINLINE void slow_step(uint64_t ns)
{
    spin(ns + 1);
}

static void note_window(uint64_t start_ns)
{
    if (window_count == MOST_WINDOWS)
        return;
    windows[window_count][0] = start_ns;
    windows[window_count++][1] = now_ns();
}

static void *hog(void *notes_windows)
{
    prctl(PR_SET_NAME, "hog");
    while (!sem_wait(&hog_turn)) {
        sleep_ns(hog_delay_ns);
        uint64_t start_ns = now_ns();

        spin(hog_ns);
        if (notes_windows)
            note_window(start_ns);
    }
    return NULL;
}

/* It shares the CPU that the rank is bound to. */
static void start_hog(bool notes_windows, uint64_t delay_ns, uint64_t ns)
{
    pthread_t thread;

    hog_delay_ns = delay_ns;
    hog_ns = ns;
    sem_init(&hog_turn, 0, 0);
    if (pthread_create(&thread, NULL, hog, notes_windows ? &hog_turn : NULL) ||
        pthread_setschedparam(thread, SCHED_FIFO, &(struct sched_param){HOG_PRIORITY}))
        MPI_Abort(MPI_COMM_WORLD, 2);
}

static void touch_fresh_memory(void)
{
    size_t bytes = length_ns / 1000 * FAULTED_BYTES_PER_US;
    volatile char *fresh = mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise((void *)fresh, bytes, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < bytes; offset += 4096)
        fresh[offset] = 1;
}

static void make_trouble(const char *trouble)
{
    uint64_t start_ns = now_ns();

    if (strcmp(trouble, "hog") == 0) {
        sem_post(&hog_turn);
        return;
    }
    if (strcmp(trouble, "compute") == 0 || strcmp(trouble, "decoy") == 0)
        slow_step(length_ns);
    else if (strcmp(trouble, "sleep") == 0)
        sleep_ns(length_ns);
    else if (strcmp(trouble, "fault") == 0)
        touch_fresh_memory();
    else if (strcmp(trouble, "crash") == 0)
        raise(SIGKILL);
    else if (strcmp(trouble, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 7);
    else if (strcmp(trouble, "hang") == 0 || strcmp(trouble, "deadlock") == 0)
        puts("stuck"), fflush(stdout);
    else
        return;
    if (strcmp(trouble, "hang") == 0)
        slow_step(UINT64_MAX / 2);
    if (strcmp(trouble, "deadlock") == 0)
        MPI_Recv(&start_ns, 1, MPI_BYTE, (rank + 1) % size, 99, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    note_window(start_ns);
}

static void expect(bool holds)
{
    if (!holds)
        MPI_Abort(MPI_COMM_WORLD, 3);
}

#define NEXT ((rank + 1) % size)
#define PREVIOUS ((rank + size - 1) % size)

static NOINLINE void allreduce(int step)
{
    int sum = 0;

    MPI_Allreduce(&step, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    expect(sum == step * size);
}

static NOINLINE void iallreduce(int step)
{
    MPI_Request request;
    int sum = 0;

    MPI_Iallreduce(&step, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(sum == step * size);
}

static NOINLINE void rooted(int step)
{
    int sum = 0;

    MPI_Reduce(&step, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Bcast(&sum, 1, MPI_INT, 0, MPI_COMM_WORLD);
    expect(sum == step * size);
}

/* A delay reaches the far corner only through another rank's wait. */
static NOINLINE void grid(int step)
{
    MPI_Allreduce(MPI_IN_PLACE, &step, 1, MPI_INT, MPI_MAX, row);
    MPI_Barrier(column);
}

static NOINLINE void ring(int step)
{
    int got = 0;

    MPI_Sendrecv(&step, 1, MPI_INT, NEXT, 0, &got, 1, MPI_INT, PREVIOUS, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    expect(got == step);
}

static NOINLINE void halo(int step)
{
    MPI_Request requests[4];
    MPI_Status statuses[4];
    int got[2] = {0};

    MPI_Irecv(&got[0], 1, MPI_INT, PREVIOUS, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(&got[1], 1, MPI_INT, NEXT, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(&step, 1, MPI_INT, NEXT, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(&step, 1, MPI_INT, PREVIOUS, 1, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, statuses);
    expect(got[0] == step && got[1] == step && statuses[1].MPI_SOURCE == NEXT);
}

static NOINLINE void token(int step)
{
    MPI_Request request;
    int got = 0;

    MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    if (!rank)
        MPI_Send(&step, 1, MPI_INT, NEXT, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank)
        MPI_Send(&got, 1, MPI_INT, NEXT, 0, MPI_COMM_WORLD);
    expect(got == step);
}

static NOINLINE void persistent(int step)
{
    static MPI_Request requests[2];
    static int sent, got;
    MPI_Status statuses[2];

    if (!step) {
        MPI_Recv_init(&got, 1, MPI_INT, PREVIOUS, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Send_init(&sent, 1, MPI_INT, NEXT, 0, MPI_COMM_WORLD, &requests[1]);
    }
    sent = step;
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, statuses); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
    expect(got == step);
}

static NOINLINE void polled(int step)
{
    MPI_Request request;
    int sum = 0;

    MPI_Iallreduce(&step, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    for (int is_done = 0; !is_done;)
        MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    expect(sum == step * size); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
}

/* The last rank sent one message before its work. Rank 0 takes that one last. */
static NOINLINE void tags(int step)
{
    int got = 0;

    if (rank == size - 1) {
        if (!step)
            MPI_Send(&step, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
        MPI_Send(&step, 1, MPI_INT, 0, 2, MPI_COMM_WORLD);
        MPI_Recv(&got, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&step, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
    } else if (!rank) {
        MPI_Recv(&got, 1, MPI_INT, size - 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&got, 1, MPI_INT, size - 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&step, 1, MPI_INT, size - 1, 3, MPI_COMM_WORLD);
    }
}

/* For two ranks. Every tenth exchange is large, which makes it long and not late. */
static NOINLINE void sizes(int step)
{
    static char sent[2 * LARGE_BYTES], got[2 * LARGE_BYTES];
    int bytes = step % 10 ? 1 : LARGE_BYTES;
    const int counts[] = {bytes, bytes};
    const int places[] = {0, bytes};

    MPI_Alltoallv(sent, counts, places, MPI_BYTE, got, counts, places, MPI_BYTE, MPI_COMM_WORLD);
}

static bool is_slow_in_call;

static void add_slowly(void *in, void *out, int *count, MPI_Datatype *type) // NOLINT
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((int *)out)[i] += ((int *)in)[i];
    if (is_slow_in_call)
        spin(length_ns);
}

/* With the trouble "inside", the call itself is slow in every rank. */
static NOINLINE void reduction(int step)
{
    static MPI_Op operation;
    int sum = 0;

    if (!step)
        MPI_Op_create(add_slowly, 1, &operation);
    MPI_Allreduce(&step, &sum, 1, MPI_INT, operation, MPI_COMM_WORLD);
}

static void (*pattern_named(const char *name))(int step)
{
    static const struct {
        const char *name;
        void (*take)(int step);
    } patterns[] = {{"allreduce", allreduce}, {"iallreduce", iallreduce},
                    {"rooted", rooted},       {"grid", grid},
                    {"ring", ring},           {"halo", halo},
                    {"token", token},         {"persistent", persistent},
                    {"reduction", reduction}, {"polled", polled},
                    {"tags", tags},           {"sizes", sizes}};

    for (size_t i = 0; i < sizeof(patterns) / sizeof(patterns[0]); i++)
        if (strcmp(name, patterns[i].name) == 0)
            return patterns[i].take;
    exit(2);
}

int main(int argc, char **argv)
{
    if (argc != 8)
        return 2;
    void (*take_step)(int step) = pattern_named(argv[1]);
    const char *trouble = argv[2];
    long troubled = strtol(argv[3], NULL, 10);
    long steps = strtol(argv[4], NULL, 10);
    long every = strtol(argv[5], NULL, 10);
    uint64_t work_ns = strtoul(argv[7], NULL, 10) * 1000;

    length_ns = strtoul(argv[6], NULL, 10) * 1000;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &row);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &column);
    bool is_decoy = strcmp(trouble, "decoy") == 0 && rank == (troubled + 1) % size;

    if (is_decoy)
        start_hog(false, length_ns / 4, length_ns / 3);
    else if (strcmp(trouble, "hog") == 0 && rank == troubled)
        start_hog(true, 3 * work_ns + 100000, length_ns);
    work_ns += strcmp(trouble, "imbalance") == 0 && rank == troubled ? length_ns : 0;
    uint64_t start_ns = now_ns();

    for (int step = 0; step < steps; step++) {
        bool is_due = step % every == every / 2;
        uint64_t step_ns = is_due ? now_ns() : 0;

        if (work_ns)
            usual_work(work_ns);
        if (is_due && rank == troubled)
            make_trouble(trouble);
        if (is_due && is_decoy)
            sem_post(&hog_turn);
        is_slow_in_call = is_due && strcmp(trouble, "inside") == 0;
        take_step(step);
        if (is_slow_in_call && rank == troubled)
            note_window(step_ns);
    }
    if (!rank)
        printf("step %.1f ns\n", (double)(now_ns() - start_ns) / (double)steps);
    for (size_t i = 0; i < window_count; i++)
        printf("window %lu %lu\n", windows[i][0], windows[i][1]);
    fflush(stdout);
    MPI_Finalize();
    return 0;
}
