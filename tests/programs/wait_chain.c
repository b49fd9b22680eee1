/*
 * A marked request that passes through a chain of servers, the last of which is sometimes slow.
 *
 *     wait_chain LINK DEPTH TROUBLE COUNT
 *
 * LINK is futex (threads), pipe, unix or tcp (processes), or mutex: DEPTH threads wait for one
 * lock. TROUBLE is sleep, compute, preempt, preempt-in-vain (the holder outranks the hog) or fsync.
 * The client prints its pid, and starts at SIGUSR1. Its servers are not its children, so "whylat
 * trace -p" does not trace them.
 */
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <whylat/mark.h>

#define CLIENT_CPU 1
#define SERVER_CPU 0
#define MAX_DEPTH 20
#define TROUBLE_NS 12000000ULL
#define CALM_REQUESTS 40

struct link {
    int ends[2][2]; /* down and up: where to read, and where to write */
    sem_t signals[2];
    char message;
};

static struct link links[MAX_DEPTH];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *link_type;
static const char *trouble;
static long depth;
static int hog_pipe[2];
static bool uses_threads;

static uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void become(const char *name, long number, int cpu, int priority)
{
    char comm[16];
    cpu_set_t cpus;

    snprintf(comm, sizeof(comm), number ? "%s%ld" : "%s", name, number);
    prctl(PR_SET_NAME, comm);
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    if (sched_setaffinity(0, sizeof(cpus), &cpus) ||
        (priority && sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){priority})))
        err(1, "placing %s", comm);
}

static __attribute__((noinline)) void rebuild_table(uint64_t ns)
{
    for (uint64_t end_ns = now_ns() + ns; now_ns() < end_ns;)
        for (volatile int i = 0; i < 1000; i++)
            continue;
}

static void make_trouble(void)
{
    static char block[4 << 20];

    if (strcmp(trouble, "sleep") == 0) {
        usleep(TROUBLE_NS / 1000);
    } else if (strcmp(trouble, "compute") == 0) {
        rebuild_table(TROUBLE_NS);
    } else if (strncmp(trouble, "preempt", strlen("preempt")) == 0) {
        if (write(hog_pipe[1], "", 1) != 1)
            err(1, "waking the hog");
        rebuild_table(50000);
    } else {
        int file = open("table", O_WRONLY | O_CREAT | O_DIRECT | O_DSYNC, 0600);
        char *aligned = block + (4096 - (uintptr_t)block % 4096);

        for (uint64_t end_ns = now_ns() + TROUBLE_NS; now_ns() < end_ns;)
            if (pwrite(file, aligned, 1 << 20, 0) < 0 || fsync(file))
                err(1, "writing");
        close(file);
    }
}

static void connect_by_tcp(int ends[2])
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, sizeof(address)) || listen(listener, 1) ||
        getsockname(listener, (void *)&address, &(socklen_t){sizeof(address)}) ||
        connect(ends[0], (void *)&address, sizeof(address)))
        err(1, "connecting");
    ends[1] = accept(listener, NULL, NULL);
    close(listener);
}

static void open_link(struct link *link)
{
    for (int way = 0; way < 2; way++) {
        sem_init(&link->signals[way], 0, 0);
        if (strcmp(link_type, "tcp") == 0)
            connect_by_tcp(link->ends[way]);
        else if (strcmp(link_type, "unix") == 0
                     ? socketpair(AF_UNIX, SOCK_STREAM, 0, link->ends[way])
                     : pipe(link->ends[way]))
            err(1, "linking");
    }
}

static void pass(struct link *link, int way, char message)
{
    link->message = message;
    if (uses_threads ? sem_post(&link->signals[way]) : write(link->ends[way][1], &message, 1) != 1)
        err(1, "sending");
}

static char await(struct link *link, int way)
{
    if (uses_threads ? sem_wait(&link->signals[way])
                     : read(link->ends[way][0], &link->message, 1) != 1)
        exit(0);
    return link->message;
}

static void *serve(void *argument)
{
    struct link *link = argument;
    long place = link - links + 1;

    become("server", place, SERVER_CPU, 1);
    for (;;) {
        char is_slow = await(link, 0);

        if (place < depth) {
            pass(link + 1, 0, is_slow);
            await(link + 1, 1);
        } else if (is_slow) {
            make_trouble();
        }
        pass(link, 1, 0);
    }
    return NULL;
}

static void *hold_lock(void *link)
{
    become("holder", 0, SERVER_CPU, strcmp(trouble, "preempt-in-vain") == 0 ? 4 : 1);
    for (;;) {
        char is_slow = await(link, 0);

        pthread_mutex_lock(&lock);
        pass(link, 1, 0);
        if (is_slow)
            make_trouble();
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

static void *want_lock(void *link)
{
    become("waiter", (struct link *)link - links, SERVER_CPU, 4);
    for (;;) {
        await(link, 0);
        struct whylat_span span = whylat_begin("request");

        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
        whylat_end(&span);
        pass(link, 1, 0);
    }
    return NULL;
}

static void request(bool is_slow)
{
    if (strcmp(link_type, "mutex") != 0) {
        WHYLAT_SCOPE("request");
        pass(links, 0, (char)is_slow);
        await(links, 1);
        return;
    }
    pass(links, 0, (char)is_slow);
    await(links, 1);
    for (long i = 1; i <= depth; i++)
        pass(&links[i], 0, 0);
    for (long i = 1; i <= depth; i++)
        await(&links[i], 1);
}

static void run_client(long count)
{
    bool has_lock = strcmp(link_type, "mutex") == 0;
    pthread_t thread;
    sigset_t start;

    sigemptyset(&start);
    sigaddset(&start, SIGUSR1);
    sigprocmask(SIG_BLOCK, &start, NULL);
    whylat_init();
    for (long i = 0; uses_threads && i < depth + has_lock; i++)
        pthread_create(&thread, NULL, !has_lock ? serve : i ? want_lock : hold_lock, &links[i]);
    become("client", 0, CLIENT_CPU, 2);
    printf("client %d\n", getpid());
    fflush(stdout);
    sigwait(&start, &(int){0});
    for (long i = 1; i <= (count + 1) * CALM_REQUESTS - 1; i++) {
        uint64_t start_ns = now_ns();

        request(i % CALM_REQUESTS == 0);
        if (i % CALM_REQUESTS == 0)
            printf("window %lu %lu\n", start_ns, now_ns());
        usleep(300);
    }
}

static void run_hog(void)
{
    become("hog", 0, SERVER_CPU, 3);
    while (read(hog_pipe[0], &(char){0}, 1) == 1)
        rebuild_table(TROUBLE_NS);
}

/* It is busy where the client sleeps, and takes the interrupts that come there. */
static void run_decoy(void)
{
    become("decoy", 0, CLIENT_CPU, 0);
    for (;;)
        rebuild_table(TROUBLE_NS);
}

static bool is_child(void)
{
    pid_t child = fork();

    if (child < 0)
        err(1, "fork");
    if (!child)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return !child;
}

int main(int argc, char **argv)
{
    depth = argc == 5 ? strtol(argv[2], NULL, 10) : 0;
    if (depth < 1 || depth >= MAX_DEPTH || pipe(hog_pipe))
        errx(2, "usage: wait_chain LINK DEPTH TROUBLE COUNT");
    link_type = argv[1];
    trouble = argv[3];
    uses_threads = strcmp(link_type, "futex") == 0 || strcmp(link_type, "mutex") == 0;
    for (long i = 0; i <= depth; i++)
        open_link(&links[i]);
    for (long i = 0; !uses_threads && i < depth; i++)
        if (is_child())
            serve(&links[i]);
    if (is_child())
        run_hog();
    if (is_child())
        run_decoy();
    if (is_child())
        run_client(strtol(argv[4], NULL, 10));
    else
        wait(NULL);
    return 0;
}
