#include "preload/mpi/session.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "mpi_link.h"
#include "preload/mpi/timing.h"

#define THREAD_MULTIPLE 3
#define STATUS_OVER_BUDGET 3
#define ROLL_CALL_S 20
#define ANSWER_S 30
#define REPORT_S 300
#define FOR_EVER INT_MAX
#define NAP_NS 200000

struct session session;

static int link_socket = -1;
static int own_rank;
static int rank_count;
static pid_t own_pid;
static bool has_budget;
static enum mpi_outcome outcome;
/* whylat's own copy of the world. It comes to be only if every rank runs under whylat. */
static word own_world;
static bool is_joined;

/* Naps, so that a collector on this CPU can work. */
static bool await(word *request, int timeout_s)
{
    time_t start = time(NULL);
    int is_done = 0;

    for (unsigned tries = 1; !LIBRARY_CALL(Test, (word)request, (word)&is_done, library.no_status);
         tries++) {
        if (is_done || time(NULL) - start >= timeout_s)
            break;
        if (tries % 16 == 0)
            nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
    return is_done;
}

static void meet_everyone(void)
{
    word request = 0;

    if (!LIBRARY_CALL(Ibarrier, own_world, (word)&request))
        await(&request, FOR_EVER);
}

static void hear_from_rank_0(void *value, size_t bytes)
{
    word request = 0;

    if (!LIBRARY_CALL(Ibcast, (word)value, bytes, library.byte, 0, own_world, (word)&request))
        await(&request, FOR_EVER);
}

static void hang_up(void)
{
    if (link_socket >= 0)
        close(link_socket);
    link_socket = -1;
}

/* Gives the answer's value, or 0 with the link closed. */
static uint32_t ask(enum mpi_message_type type, int file, int timeout_s, int *answered_file)
{
    struct mpi_message message = {type, 0};

    if (link_socket >= 0 && mpi_link_send(link_socket, message, file) &&
        mpi_link_receive(link_socket, timeout_s, &message, answered_file))
        return message.value;
    hang_up();
    return 0;
}

static void connect_to(const char *name)
{
    const struct timeval patience = {.tv_sec = ANSWER_S};
    struct sockaddr_un address;
    socklen_t length = mpi_link_address(name, &address);
    struct ucred peer;

    link_socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    /* Any user could have taken the name. */
    if (link_socket < 0 ||
        setsockopt(link_socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) ||
        connect(link_socket, (struct sockaddr *)&address, length) ||
        getsockopt(link_socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) ||
        (peer.uid && peer.uid != geteuid()))
        hang_up();
}

static struct mpi_region *share_region(uint64_t job)
{
    int file = memfd_create("whylat-mpi", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct mpi_region *made =
        file < 0 || ftruncate(file, sizeof(*made)) || fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK)
            ? MAP_FAILED
            : mmap(NULL, sizeof(*made), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

    if (made != MAP_FAILED) {
        memset(made, 0, offsetof(struct mpi_region, sites)); /* takes the faults now */
        made->magic = MPI_REGION_MAGIC;
        made->job = job;
        made->rank = (uint32_t)own_rank;
        made->rank_count = (uint32_t)rank_count;
        snprintf(made->library, sizeof(made->library), "%s", library.name);
        ask(MPI_SAYS_HELLO, file, ANSWER_S, &(int){0});
    }
    if (file >= 0)
        close(file);
    return made == MAP_FAILED || link_socket < 0 ? NULL : made;
}

/* Without a report, a budget is not met. The program's own failure stands. */
static void set_exit_status(int status, void *unused)
{
    (void)unused;
    if (status || own_rank || own_pid != getpid() || !has_budget || outcome == MPI_REPORT_MADE)
        return;
    fflush(NULL);
    _exit(STATUS_OVER_BUDGET);
}

/* Now, so that the program's own handlers run before it. */
__attribute__((constructor)) static void watch_exit(void)
{
    on_exit(set_exit_status, NULL);
}

/* A rank that started too late for the others finds the barrier empty, and gives up as they did. */
static bool call_roll(void)
{
    word request = 0;

    return !LIBRARY_CALL(Comm_idup, library.world, (word)&own_world, (word)&request) &&
           await(&request, ROLL_CALL_S) && !LIBRARY_CALL(Ibarrier, own_world, (word)&request) &&
           await(&request, 2 * ROLL_CALL_S);
}

void session_begin(void)
{
    const char *name = getenv(MPI_LINK_VARIABLE);
    uint64_t job = 0;
    int level = 0;

    if (!name)
        return;
    own_pid = getpid();
    has_budget = name[0] == '!';
    if (!library_open()) {
        fputs("whylat: this MPI is of neither Open MPI's nor MPICH's family, and is not timed\n",
              stderr);
        return;
    }
    LIBRARY_CALL(Comm_rank, library.world, (word)&own_rank);
    LIBRARY_CALL(Comm_size, library.world, (word)&rank_count);
    LIBRARY_CALL(Query_thread, (word)&level);
    session.has_threads = level == THREAD_MULTIPLE;
    if (!(is_joined = call_roll())) {
        fprintf(stderr, "whylat: rank %d is not timed, since some ranks run without whylat\n",
                own_rank);
        return;
    }
    if (getrandom(&job, sizeof(job), 0) < 0)
        job = (uint64_t)time(NULL);
    hear_from_rank_0(&job, sizeof(job));
    connect_to(name + has_budget);
    struct mpi_region *shared = link_socket < 0 ? NULL : share_region(job);

    if (!shared)
        fprintf(stderr, "whylat: rank %d is not timed, since its collector does not answer\n",
                own_rank);
    meet_everyone();
    if (shared && channels_open(own_rank, rank_count)) {
        region = shared;
        timing_start();
    }
}

static void pass_on(int file)
{
    if (link_socket >= 0 &&
        !mpi_link_send(link_socket, (struct mpi_message){MPI_SAYS_RECORDING, 0}, file))
        hang_up();
}

/* In pieces, so that neither end needs memory that it might not get. An empty piece ends it. */
static struct {
    uint64_t size;
    char bytes[1 << 18];
} piece;

static void send_recording(int file)
{
    off_t offset = 0;

    do {
        ssize_t size = pread(file, piece.bytes, sizeof(piece.bytes), offset);

        piece.size = (uint64_t)MAX(size, 0);
        offset += (off_t)piece.size;
    } while (!LIBRARY_CALL(Send, (word)&piece, sizeof(piece.size) + piece.size, library.byte, 0, 0,
                           own_world) &&
             piece.size);
}

static void receive_recording(int rank)
{
    int file = memfd_create("whylat-node", MFD_CLOEXEC);
    bool is_whole = file >= 0;

    while (!LIBRARY_CALL(Recv, (word)&piece, sizeof(piece), library.byte, (word)rank, 0, own_world,
                         library.no_status) &&
           piece.size)
        is_whole = is_whole && write(file, piece.bytes, piece.size) == (ssize_t)piece.size;
    if (is_whole)
        pass_on(file);
    else
        hang_up();
    if (file >= 0)
        close(file);
}

static void carry_recordings(int file)
{
    static char carries[MPI_MAX_RANKS];
    char has_file = file >= 0;
    word request = 0;

    if (rank_count > MPI_MAX_RANKS ||
        LIBRARY_CALL(Igather, (word)&has_file, 1, library.byte, (word)carries, 1, library.byte, 0,
                     own_world, (word)&request) ||
        !await(&request, FOR_EVER))
        return;
    if (has_file)
        (own_rank ? send_recording : pass_on)(file);
    for (int rank = 1; !own_rank && rank < rank_count; rank++)
        if (carries[rank])
            receive_recording(rank);
}

void session_end(const void *caller)
{
    int file = -1;

    if (!is_joined)
        return;
    struct channel channel = {0};
    const struct meeting last = {
        {1, 0, MPI_NO_RANK, MPI_STEP_COLLECTIVE | MPI_STEP_SYNC | MPI_STEP_WORLD},
        {0, 1, (uint32_t)rank_count},
        &channel};

    is_joined = false;
    if (region)
        timing_enter_wait(&(struct site_key){caller, MPI_CALL_Finalize, MPI_CALL_Finalize, 0, true,
                                             (uint32_t)rank_count},
                          &last, false);
    meet_everyone();
    if (region)
        timing_leave(&last, 1);
    region = NULL;
    ask(MPI_SAYS_FINISH, -1, ANSWER_S, &file);
    carry_recordings(file);
    if (!own_rank)
        outcome = ask(MPI_SAYS_REPORT, -1, REPORT_S, &(int){0});
    hear_from_rank_0(&outcome, sizeof(outcome));
    if (file >= 0 && outcome != MPI_REPORT_FAILED)
        ask(MPI_SAYS_DISCARD, -1, ANSWER_S, &(int){0});
    if (file >= 0)
        close(file);
    hang_up();
    LIBRARY_CALL(Comm_free, (word)&own_world);
}
