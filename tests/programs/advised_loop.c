/*
 * advised_loop TROUBLE SECONDS [advised]: a marked loop with one fault of design. With "advised" it
 * does what whylat's advice says instead. It leaves its CPU to the caller; a helper uses CPU 0.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <whylat/mark.h>

#include "base/clock.h"
#include "base/macros.h"

#define PAGE_BYTES 4096
#define MEMORY_BYTES (6 << 20)
#define PAGES_A_STEP 16
#define STEP_WORK 20000
#define STEPS_BETWEEN_TOUCHES 20
#define LEAD_IN_NS (200 * NS_PER_MS)

static volatile char *memory;
static size_t next_offset;
static bool advised;

static void fill(void)
{
    memset((char *)memory, 1, MEMORY_BYTES);
}

static void fill_if_advised(void)
{
    if (!advised)
        return;
    fill();
    if (mlock((char *)memory, MEMORY_BYTES))
        err(1, "mlock");
}

static void fork_a_child(void)
{
    if (advised && madvise((char *)memory, MEMORY_BYTES, MADV_DONTFORK))
        err(1, "madvise");
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
    }
}

static void lock_and_fork(void)
{
    fill();
    if (mlock((char *)memory, MEMORY_BYTES))
        err(1, "mlock");
    fork_a_child();
}

static void write_pages(void)
{
    for (int i = 0; i < PAGES_A_STEP; i++, next_offset += PAGE_BYTES)
        memory[next_offset % MEMORY_BYTES] = 2;
}

/* The read maps the zero page, and the write copies that: no fork is to blame. */
static void read_and_write_pages(void)
{
    for (int i = 0; i < PAGES_A_STEP; i++, next_offset += PAGE_BYTES)
        memory[next_offset % MEMORY_BYTES] = (char)(memory[next_offset % MEMORY_BYTES] + 1);
}

static void *compute(void *unused)
{
    prctl(PR_SET_NAME, "helper");
    for (;; clock_sleep_ns(10 * NS_PER_MS))
        for (uint64_t end_ns = clock_now_ns() + 2 * NS_PER_MS; clock_now_ns() < end_ns;)
            ;
    return unused;
}

static void *release_pages(void *unused)
{
    prctl(PR_SET_NAME, "helper");
    for (;; clock_sleep_ns(10 * NS_PER_MS)) {
        for (int i = 0; i < 200; i++) {
            memory[0] = 1;
            if (!advised)
                madvise((char *)memory, PAGE_BYTES, MADV_DONTNEED);
        }
    }
    return unused;
}

static const struct trouble {
    const char *name;
    void (*prepare)(void);
    void (*in_step)(void);
    void *(*helper)(void *);
    bool helper_shares_cpu; /* unless advised */
} troubles[] = {
    {.name = "none"},
    {"first-touch", fill_if_advised, .in_step = write_pages},
    {"zero-page", fork_a_child, .in_step = read_and_write_pages},
    {"fork", lock_and_fork, .in_step = write_pages},
    {"own-memory", fill, .in_step = write_pages},
    {"threads", .helper = compute, .helper_shares_cpu = true},
    {"unmap", .helper = release_pages},
};

static void start_helper(const struct trouble *trouble)
{
    pthread_attr_t attributes;
    pthread_t helper;
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET(0, &only);
    pthread_attr_init(&attributes);
    if (advised || !trouble->helper_shares_cpu)
        pthread_attr_setaffinity_np(&attributes, sizeof(only), &only);
    if (pthread_create(&helper, &attributes, trouble->helper, NULL))
        errx(1, "cannot start the helper");
}

static void step_for(uint64_t ns, void (*in_step)(void))
{
    for (uint64_t end_ns = clock_now_ns() + ns, steps = 1; clock_now_ns() < end_ns; steps++) {
        WHYLAT_SCOPE("step");

        for (volatile int work = 0; work < STEP_WORK; work++)
            ;
        if (in_step && steps % STEPS_BETWEEN_TOUCHES == 0)
            in_step();
    }
}

int main(int argc, char **argv)
{
    const struct trouble *trouble = NULL;

    for (size_t i = 0; argc > 2 && i < ARRAY_SIZE(troubles); i++)
        trouble = strcmp(argv[1], troubles[i].name) == 0 ? &troubles[i] : trouble;
    if (!trouble)
        errx(2, "usage: advised_loop TROUBLE SECONDS [advised]");
    advised = argc > 3;
    memory = mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(1, "mmap");
    madvise((char *)memory, MEMORY_BYTES, MADV_NOHUGEPAGE);
    if (trouble->prepare)
        trouble->prepare();
    if (trouble->helper)
        start_helper(trouble);
    step_for(LEAD_IN_NS, NULL);
    step_for((uint64_t)(strtod(argv[2], NULL) * NS_PER_SECOND), trouble->in_step);
    return 0;
}
