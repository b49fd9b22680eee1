#include "commands/doctor/self_test/troubled_loop.h"

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <whylat/mark.h>

#include "base/clock.h"
#include "base/macros.h"
#include "commands/doctor/self_test/inject.h"

#define LONGEST_TURN_NS (5 * NS_PER_US) /* of a loop that only reads the clock */
#define STEP_WORK 20000
#define PAGE_BYTES 4096
#define LEAD_IN_NS (500 * NS_PER_MS)

struct trouble {
    const char *name;
    void (*in_step)(void);
    void (*in_helper)(void); /* if there is one, it is what the window times */
    bool helper_shares_cpu;
    int extra_work; /* in every step, so that a step can hold many interrupts */
};

static uint64_t size;
static int step_work;
static char *memory;
static int zeros;
static sem_t helper_wanted, helper_done;
static struct window *windows;
static int helper_cpu;
static _Atomic size_t window_count;

static uint64_t absent_ns; /* the part of the last computation in which it did not run */

static void compute(void)
{
    uint64_t last_ns = clock_now_ns();

    absent_ns = 0;
    for (uint64_t end_ns = last_ns + size; last_ns < end_ns;) {
        uint64_t now_ns = clock_now_ns();

        absent_ns += now_ns - last_ns > LONGEST_TURN_NS ? now_ns - last_ns : 0;
        last_ns = now_ns;
    }
}

static void touch_pages(void)
{
    for (uint64_t offset = 0; offset < size; offset += PAGE_BYTES)
        memory[offset] = 1;
}

static void read_into_fresh_pages(void)
{
    if (read(zeros, memory, size) < 0)
        err(1, "read");
}

static void get_random_bytes(void)
{
    static char bytes[1 << 20];
    syscall(SYS_getrandom, bytes, MIN(size, sizeof(bytes)), 0);
}

static void nap(void)
{
    clock_sleep_ns(size);
}

static void start_helper(void)
{
    sem_post(&helper_wanted);
}

static void wait_for_helper(void)
{
    start_helper();
    sem_wait(&helper_done);
}

static void compute_and_answer(void)
{
    compute();
    sem_post(&helper_done);
}

static void shoot_down_tlbs(void)
{
    for (uint64_t end_ns = clock_now_ns() + size; clock_now_ns() < end_ns;) {
        memory[0] = 1;
        madvise(memory, PAGE_BYTES, MADV_DONTNEED);
    }
}

static const struct trouble troubles[] = {
    {.name = "none"},
    {.name = "compute", .in_step = compute},
    {.name = "fault", .in_step = touch_pages},
    {.name = "fault-in-read", .in_step = read_into_fresh_pages},
    {.name = "getrandom", .in_step = get_random_bytes},
    {.name = "sleep", .in_step = nap},
    {"futex", wait_for_helper, compute_and_answer, .helper_shares_cpu = false},
    {"tlb", start_helper, shoot_down_tlbs, .extra_work = 10 * STEP_WORK},
    {"hog-in-syscall", start_helper, compute, .helper_shares_cpu = true},
};

static void run_timed(void (*action)(void))
{
    windows[window_count].start_ns = clock_now_ns();
    action();
    windows[window_count].end_ns = clock_now_ns();
    window_count++;
}

static void *help(void *argument)
{
    const struct trouble *trouble = argument;
    prctl(PR_SET_NAME, "helper");
    inject_pin(0, helper_cpu);
    inject_take_priority(INJECT_PRIORITY);
    while (sem_wait(&helper_wanted) == 0)
        run_timed(trouble->in_helper);
    return NULL;
}

/* Returns whether it was traced. */
static bool step(const struct trouble *trouble)
{
    struct whylat_span span = whylat_begin("step");
    bool traced = span.track;

    for (volatile int work = 0; work < step_work; work++)
        ;
    if (trouble && trouble->in_helper)
        trouble->in_step();
    else if (trouble && trouble->in_step)
        run_timed(trouble->in_step);
    whylat_end(&span);
    /* Interrupts, such as the samples, are not the function's own time. */
    if (trouble && trouble->in_step == compute)
        windows[window_count - 1].end_ns -= absent_ns;
    return traced;
}

static const struct trouble *find_trouble(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(troubles); i++)
        if (strcmp(name, troubles[i].name) == 0)
            return &troubles[i];
    errx(2, "unknown trouble %s", name);
}

static int map_memory(void)
{
    int file = memfd_create("fresh-pages", 0);
    if (file < 0 || ftruncate(file, (off_t)size + PAGE_BYTES))
        err(1, "memfd");
    memory = mmap(NULL, size + PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    zeros = open("/dev/zero", O_RDONLY);
    if (memory == MAP_FAILED || zeros < 0)
        err(1, "memory");
    return file;
}

static void step_until(uint64_t end_ns)
{
    while (clock_now_ns() < end_ns)
        step(NULL);
}

void troubled_loop_run(const struct troubled_loop *loop)
{
    const struct trouble *trouble = find_trouble(loop->trouble);
    pthread_t helper;

    size = loop->size;
    step_work = STEP_WORK + trouble->extra_work;
    helper_cpu = trouble->helper_shares_cpu ? loop->cpu : loop->other_cpu;
    windows = calloc(loop->count + 1, sizeof(*windows));
    int file = map_memory();

    sem_init(&helper_wanted, 0, 0);
    sem_init(&helper_done, 0, 0);
    if (!windows || (trouble->in_helper && pthread_create(&helper, NULL, help, (void *)trouble)))
        errx(1, "out of memory or threads");
    inject_pin(0, loop->cpu);
    whylat_init();
    puts("ready");
    fflush(stdout);
    while (!step(NULL))
        clock_sleep_ns(NS_PER_MS);
    step_until(clock_now_ns() + LEAD_IN_NS);
    printf("looping in %d\n", getpid());
    fflush(stdout);

    for (uint64_t i = 0; i < loop->count; i++) {
        fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)size);
        step_until(clock_now_ns() + loop->period_ns / 2);
        step(trouble);
        step_until(clock_now_ns() + loop->period_ns / 2);
    }
    inject_print_windows(windows, window_count);
}
