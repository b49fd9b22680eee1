/*
 * Unmarked servers that wait for work in different ways, with their client. Of the 300 requests,
 * every 30th sleeps for 10 ms inside, and each waits for a backend.
 *
 *     loop_shapes condition|pool|fork|ring|hang|marks-later|slow-start|deadlock
 */
#include <err.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>
#include <whylat/mark.h>

#define REQUESTS 300
#define WORKERS 3
#define IDLE_US 1000

static struct sockaddr_un front = {AF_UNIX, "front"};
static struct sockaddr_un back = {AF_UNIX, "back"};
static sem_t queued[WORKERS];
static sem_t done;
static int connections[WORKERS];
static _Atomic int served;
static bool hangs;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int listen_at(const struct sockaddr_un *address)
{
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);

    if (bind(listener, (const void *)address, sizeof(*address)) || listen(listener, 8))
        err(1, "listen");
    return listener;
}

static int connect_to(const struct sockaddr_un *address)
{
    int connection = socket(AF_UNIX, SOCK_STREAM, 0);

    if (connect(connection, (const void *)address, sizeof(*address)))
        err(1, "connect");
    return connection;
}

static void ask(int connection)
{
    if (write(connection, "", 1) != 1 || read(connection, &(char){0}, 1) != 1)
        err(1, "ask");
}

static void start(void *(*run)(void *), long argument)
{
    pthread_t thread;

    pthread_create(&thread, NULL, run, (void *)argument);
}

static void *answer(void *connection)
{
    for (prctl(PR_SET_NAME, "backend"); read((int)(long)connection, &(char){0}, 1) == 1;)
        send((int)(long)connection, "", 1, 0);
    return NULL;
}

static void *run_backend(void *listener)
{
    for (prctl(PR_SET_NAME, "acceptor");;)
        start(answer, accept((int)(long)listener, NULL, NULL));
    return NULL;
}

static __attribute__((noinline)) void handle(int backend)
{
    ask(backend);
    if (++served % 30 == 0)
        usleep(10000);
    if (hangs && served == REQUESTS)
        sem_wait(&done);
}

static int become_worker(long number)
{
    char name[16];

    snprintf(name, sizeof(name), "worker-%ld", number);
    prctl(PR_SET_NAME, name);
    return connect_to(&back);
}

static void serve_connection(int client, int backend)
{
    for (; read(client, &(char){0}, 1) == 1; send(client, "", 1, 0))
        handle(backend);
    close(client);
}

static void *work_on_condition(void *number)
{
    for (int backend = become_worker((long)number); !sem_wait(&queued[(long)number]);) {
        handle(backend);
        sem_post(&done);
    }
    return NULL;
}

static void *work_in_pool(void *number)
{
    for (int backend = become_worker((long)number); !sem_wait(&queued[(long)number]);)
        serve_connection(connections[(long)number], backend);
    return NULL;
}

/* Its first jobs are all queued at once, so at first it waits only in their sleeps. */
static void *start_slowly(void *unused)
{
    for (prctl(PR_SET_NAME, "worker"); !sem_wait(&queued[0]);)
        if (++served <= REQUESTS / 3)
            usleep(3000);
    return unused;
}

static int feed_a_slow_starter(void)
{
    sem_init(&queued[0], 0, REQUESTS / 3);
    start(start_slowly, 0);
    for (int i = 0; i < REQUESTS / 3; i++) {
        usleep(i ? IDLE_US : 600000);
        sem_post(&queued[0]);
    }
    return usleep(IDLE_US);
}

static void *wait_for_the_lock(void *unused)
{
    prctl(PR_SET_NAME, "worker");
    pthread_mutex_lock(&lock);
    return unused;
}

static int keep_the_lock(void)
{
    pthread_mutex_lock(&lock);
    start(wait_for_the_lock, 0);
    while (!usleep(IDLE_US))
        continue;
    return 1;
}

/* Each request is a timeout of the ring. */
static void *work_on_ring(void *number)
{
    struct io_uring_params ring = {0};
    int file = (int)syscall(SYS_io_uring_setup, 1, &ring);
    const struct __kernel_timespec idle = {0, IDLE_US * 1000L};
    char *queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry =
        mmap(NULL, sizeof(*entry), PROT_READ | PROT_WRITE, MAP_SHARED, file, IORING_OFF_SQES);

    if (queues == MAP_FAILED || entry == MAP_FAILED)
        err(1, "io_uring");
    for (int backend = become_worker((long)number); served < REQUESTS; handle(backend)) {
        *entry = (struct io_uring_sqe){IORING_OP_TIMEOUT, .addr = (uintptr_t)&idle, .len = 1};
        ++*(volatile unsigned *)(queues + ring.sq_off.tail);
        syscall(SYS_io_uring_enter, file, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0);
        ++*(volatile unsigned *)(queues + ring.cq_off.head);
    }
    sem_post(&done);
    return NULL;
}

static void send_over_connections(bool forks)
{
    int listener = listen_at(&front);

    for (int i = 0; i < REQUESTS / 30; i++) {
        int connection = connect_to(&front);
        int accepted = connections[i % WORKERS] = accept(listener, NULL, NULL);

        if (forks && !fork()) {
            close(connection);
            serve_connection(accepted, become_worker(i));
            _exit(0);
        }
        if (forks)
            close(accepted);
        sem_post(&queued[i % WORKERS]);
        for (int j = 0; j < 30; j++) {
            usleep(IDLE_US);
            ask(connection);
        }
        close(connection);
    }
}

int main(int argc, char **argv)
{
    const char *shape = argc == 2 ? argv[1] : "";
    bool in_pool = strcmp(shape, "pool") == 0;

    if (strcmp(shape, "slow-start") == 0)
        return feed_a_slow_starter();
    if (strcmp(shape, "deadlock") == 0)
        return keep_the_lock();
    hangs = strcmp(shape, "hang") == 0;
    start(run_backend, listen_at(&back));
    sem_init(&done, 0, 0);
    for (long i = 0; i < WORKERS; i++)
        sem_init(&queued[i], 0, 0);
    if (strcmp(shape, "ring") == 0) {
        start(work_on_ring, 0);
        return sem_wait(&done);
    }
    for (long i = 0; i < WORKERS && strcmp(shape, "fork") != 0; i++)
        start(in_pool ? work_in_pool : work_on_condition, i);
    if (in_pool || strcmp(shape, "fork") == 0) {
        send_over_connections(!in_pool);
        return usleep(IDLE_US);
    }
    for (int i = 1; i <= REQUESTS; i++) {
        usleep(IDLE_US);
        sem_post(&queued[i % WORKERS]);
        if (hangs && i == REQUESTS)
            return usleep(500000);
        sem_wait(&done);
    }
    for (int i = 0; i < 100 && strcmp(shape, "marks-later") == 0; i++) {
        WHYLAT_SCOPE("late");
    }
    return usleep(IDLE_US);
}
