/*
 * A marked step that gets into one kind of trouble every tenth time.
 *
 *     slow_steps TROUBLE STEPS [mended]
 */
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>
#include <whylat/mark.h>

#define HUGE_PAGE (2 << 20)
#define TROUBLE_US 10000

static bool is_mended;
static int file;
static int other_file;
static char *memory;
static sem_t begun;
static sem_t ready;
static _Alignas(4096) char block[1 << 20];

static uint64_t now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void spin(uint64_t us)
{
    for (uint64_t end_us = now_us() + us; now_us() < end_us;)
        for (volatile int i = 0; i < 500; i++)
            continue;
}

static void check(bool is_fine, const char *what)
{
    if (!is_fine)
        err(1, "%s", what);
}

static void pin(int cpu)
{
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    sched_setaffinity(0, sizeof(cpus), &cpus);
}

static bool start_child(const char *name)
{
    if (fork())
        return false;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, name);
    return true;
}

static __attribute__((noinline)) void hot_path(void)
{
    spin(1000);
}

static __attribute__((noinline)) void rehash(void)
{
    spin(2500);
}

/* The slow code comes first, so it is over before the step is late. */
static void rehash_first(bool is_slow)
{
    if (is_slow)
        rehash();
    hot_path();
}

static void handle(int signal)
{
    (void)signal;
    spin(TROUBLE_US);
}

static void set_up_signal(void)
{
    int ends[2];

    signal(SIGUSR1, handle);
    check(!pipe(ends), "pipe");
    file = ends[1];
    if (start_child("sender"))
        while (read(ends[0], block, 1) == 1)
            kill(getppid(), SIGUSR1);
}

static void get_signal(bool is_slow)
{
    check(!is_slow || write(file, "", 1) == 1, "write");
    spin(1000);
}

static void set_up_slack(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
}

static void nap(bool is_slow)
{
    prctl(PR_SET_TIMERSLACK, is_slow && !is_mended ? 3000000 : 1);
    usleep(100);
}

/* The server answers a request of 64 bytes, and pauses before it reads a longer one. */
static void set_up_tcp(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &(int){65536}, sizeof(int));
    check(!bind(listener, (void *)&address, sizeof(address)) && !listen(listener, 1) &&
              !getsockname(listener, (void *)&address, &(socklen_t){sizeof(address)}),
          "listen");
    printf("port %d\n", ntohs(address.sin_port));
    fflush(stdout);
    if (start_child("dbserver")) {
        for (int client = accept(listener, NULL, NULL);
             recv(client, block, 64, MSG_WAITALL) == 64;) {
            if (*block) {
                usleep(TROUBLE_US);
                recv(client, block, sizeof(block) - 64, MSG_WAITALL);
            }
            send(client, block, 1, 0);
        }
        exit(0);
    }
    file = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(file, SOL_SOCKET, SO_SNDBUF, &(int){65536}, sizeof(int));
    setsockopt(file, IPPROTO_TCP, TCP_NODELAY, &(int){is_mended}, sizeof(int));
    check(!connect(file, (void *)&address, sizeof(address)), "connect");
}

static void ask(size_t first, size_t second)
{
    check(write(file, block, first) > 0 && (!second || write(file, block, second) > 0) &&
              read(file, &(char){0}, 1) == 1,
          "ask");
}

static void ask_in_two_writes(bool is_slow)
{
    ask(is_slow ? 16 : 64, is_slow ? 48 : 0);
}

static void ask_too_much(bool is_slow)
{
    *block = (char)is_slow;
    ask(is_slow ? sizeof(block) : 64, 0);
}

static void ask_plainly(bool is_slow)
{
    (void)is_slow;
    ask(64, 0);
}

static void *hold_file_lock(void *unused)
{
    for (prctl(PR_SET_NAME, "holder"); !sem_wait(&begun); flock(other_file, LOCK_UN)) {
        flock(other_file, LOCK_EX);
        sem_post(&ready);
        usleep(TROUBLE_US);
    }
    return unused;
}

/* A buffered write holds the file's inode lock for all of its length. */
static void *hold_inode(void *unused)
{
    pin(0);
    memory = calloc(32, sizeof(block));
    for (prctl(PR_SET_NAME, "holder"); !sem_wait(&begun);) {
        sem_post(&ready);
        check(pwrite(other_file, memory, 32 * sizeof(block), 0) > 0, "pwrite");
    }
    return unused;
}

static void start_holder(void *(*hold)(void *))
{
    pthread_t thread;

    file = open("shared.dat", O_RDWR | O_CREAT, 0600);
    other_file = open("shared.dat", O_RDWR);
    unlink("shared.dat");
    sem_init(&begun, 0, 0);
    sem_init(&ready, 0, 0);
    pthread_create(&thread, NULL, hold, NULL);
}

static void set_up_file_lock(void)
{
    start_holder(hold_file_lock);
}

static void set_up_inode(void)
{
    start_holder(hold_inode);
    pin(1);
}

static void let_holder_go(bool is_slow)
{
    if (is_slow) {
        sem_post(&begun);
        sem_wait(&ready);
        spin(200);
    }
}

static void lock_file(bool is_slow)
{
    let_holder_go(is_slow);
    flock(file, LOCK_EX);
    flock(file, LOCK_UN);
}

static void write_to_file(bool is_slow)
{
    let_holder_go(is_slow);
    check(pwrite(file, block, 1, 0) == 1, "pwrite");
}

static void set_up_huge_pages(void)
{
    memory = aligned_alloc(HUGE_PAGE, 64 * HUGE_PAGE);
    madvise(memory, 64 * HUGE_PAGE, MADV_HUGEPAGE);
}

static void touch_huge_page(bool is_slow)
{
    if (is_slow)
        *(memory += HUGE_PAGE) = 1;
}

static void set_up_pages(void)
{
    memory = mmap(NULL, 1 << 30, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    madvise(memory, 1 << 30, MADV_NOHUGEPAGE);
}

static void grow(bool is_slow)
{
    for (int page = 0; is_slow && page < 64; page++)
        *(memory += 4096) = 1;
}

/* A page that has been written out stays in the swap cache until its cgroup is reclaimed again. */
static void set_up_swapped_pages(void)
{
    set_up_pages();
    memset(memory, 1, 1 << 20);
    madvise(memory, 1 << 20, MADV_PAGEOUT);
    sleep(1);
    dprintf(open("memory.reclaim", O_WRONLY), "64M");
}

static void swap_in(bool is_slow)
{
    if (is_slow)
        ++*(memory += 16 * 4096L);
}

static void set_up_large_heap(void)
{
    memory = mmap(NULL, 300 << 20, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

static void compute(bool is_slow)
{
    (void)is_slow;
    spin(300);
}

static void set_up_disk(void)
{
    file = open("disk", O_WRONLY | O_DIRECT);
    check(file >= 0, "disk");
}

static void write_block(bool is_slow)
{
    (void)is_slow;
    check(pwrite(file, block, 4096, 0) == 4096, "pwrite");
}

static const struct {
    const char *name;
    void (*step)(bool is_slow);
    void (*set_up)(void);
} troubles[] = {
    {"rehash", rehash_first, NULL},
    {"signal", get_signal, set_up_signal},
    {"slack", nap, set_up_slack},
    {"nagle", ask_in_two_writes, set_up_tcp},
    {"window", ask_too_much, set_up_tcp},
    {"tcp", ask_plainly, set_up_tcp},
    {"file-lock", lock_file, set_up_file_lock},
    {"inode", write_to_file, set_up_inode},
    {"huge-page", touch_huge_page, set_up_huge_pages},
    {"grow", grow, set_up_pages},
    {"swap", swap_in, set_up_swapped_pages},
    {"large-heap", compute, set_up_large_heap},
    {"compute", compute, NULL},
    {"disk", write_block, set_up_disk},
};

int main(int argc, char **argv)
{
    size_t row = 0;

    while (argc > 2 && row < sizeof(troubles) / sizeof(*troubles) &&
           strcmp(troubles[row].name, argv[1]) != 0)
        row++;
    if (argc < 3 || row == sizeof(troubles) / sizeof(*troubles))
        errx(2, "usage: slow_steps TROUBLE STEPS [mended]");
    is_mended = argc > 3;
    if (troubles[row].set_up)
        troubles[row].set_up();
    puts("ready");
    fflush(stdout);
    for (long step = 1, count = strtol(argv[2], NULL, 10); step <= count; step++) {
        WHYLAT_SCOPE("step");
        troubles[row].step(step % 10 == 0);
    }
    return 0;
}
