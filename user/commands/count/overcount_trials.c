#include "commands/count/overcount_trials.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "sources/counters/counter.h"

#define SPINS 100000000
#define PAGES 4096
#define INTERRUPT_PERIOD_NS (100 * NS_PER_US)
#define INSTRUCTIONS_PER_SPIN 2
#define INSTRUCTIONS_PER_PAGE 4
#define TABLE_SIZE 4096
#define REPEATS 3
#define MOST_ATTEMPTS 20

struct loops {
    uint64_t spins;
    uint64_t pages;
};

/* Both counts must be above zero. */
static void run_loops(struct loops loops, char *page, size_t page_size)
{
#if defined(__x86_64__)
    __asm__ volatile("1: dec %0; jnz 1b\n"
                     "2: movb $1, (%2); add %3, %2; dec %1; jnz 2b"
                     : "+&r"(loops.spins), "+&r"(loops.pages), "+&r"(page)
                     : "r"(page_size)
                     : "cc", "memory");
#else
    __asm__ volatile("1: subs %0, %0, 1; b.ne 1b\n"
                     "2: strb wzr, [%2]; add %2, %2, %3; subs %1, %1, 1; b.ne 2b"
                     : "+&r"(loops.spins), "+&r"(loops.pages), "+&r"(page)
                     : "r"(page_size)
                     : "cc", "memory");
#endif
}

static int add_if_own(void *tally, const struct counted_task *task, const struct tally_entry *entry)
{
    return task->tid == (uint32_t)gettid() ? tally_add(tally, entry) : 0;
}

static long context_switches(void)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* A context switch reads the meters too, and so moves the edge. Returns how many there were. */
static long switch_counting(struct counter_session *counter, bool counting)
{
    long before = context_switches();

    counter_settle(counter);
    counter_set_counting(counter, counting);
    return context_switches() - before;
}

/* -EAGAIN if the count did not start or stop at the usual instruction. */
static int run_trial(struct counter_session *counter, struct loops loops,
                     struct overcount_trial *trial)
{
    size_t page_size = (size_t)getpagesize();
    size_t size = loops.pages * page_size;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct tally tally = {0};

    if (pages == MAP_FAILED)
        return log_failure(-ENOMEM, "out of memory");
    madvise(pages, size, MADV_NOHUGEPAGE);
    long switches = switch_counting(counter, true);

    run_loops(loops, pages, page_size);
    switches += switch_counting(counter, false);
    munmap(pages, size);

    int error = counter_collect(counter, add_if_own, &tally);
    *trial = overcount_trial_of(&tally);
    trial->expected =
        (int64_t)(loops.spins * INSTRUCTIONS_PER_SPIN + loops.pages * INSTRUCTIONS_PER_PAGE);
    tally_free(&tally);
    return error ?: switches ? -EAGAIN : 0;
}

static int compare_counts(const void *a, const void *b)
{
    return COMPARE(((const struct overcount_trial *)a)->counted,
                   ((const struct overcount_trial *)b)->counted);
}

/* Now and then a count is off by a few hundred instructions, so the median of a few holds. */
static int run_typical_trial(struct counter_session *counter, struct loops loops,
                             struct overcount_trial *typical)
{
    struct overcount_trial trials[REPEATS] = {{0}};
    int count = 0;

    for (int attempt = 0; attempt < MOST_ATTEMPTS && count < REPEATS; attempt++) {
        uint64_t unreadable = counter_losses(counter).unreadable_meters;
        int error = run_trial(counter, loops, &trials[count]);

        if (error && error != -EAGAIN)
            return error;
        count += !error && counter_losses(counter).unreadable_meters == unreadable;
    }
    if (count < REPEATS)
        return log_failure(-EAGAIN, "cannot calibrate: another tool is using the PMU, or other "
                                    "tasks keep taking this CPU; stop them, or give --overcount");
    qsort(trials, REPEATS, sizeof(trials[0]), compare_counts);
    *typical = trials[REPEATS / 2];
    return 0;
}

static int run_trials(struct counter_session *counter, struct calibration *calibration)
{
    enum {
        WARM_UP,
        EMPTY,
        SPINNING,
        FAULTING,
        CHECK,
        TRIALS
    };
    static const struct loops loops[TRIALS] = {
        {1, 1}, {1, 1}, {SPINS + 1, 1}, {1, PAGES + 1}, {SPINS / 2 + 1, PAGES / 4 + 1}};
    struct overcount_trial trials[TRIALS] = {{0}};

    for (int i = 0; i < TRIALS; i++) {
        int error = run_typical_trial(counter, loops[i], &trials[i]);
        if (error)
            return error;
    }
    /* The code that starts and stops the count is the same in each, and cancels out. */
    for (int i = SPINNING; i < TRIALS; i++) {
        trials[i].expected -= trials[EMPTY].expected;
        trials[i].counted -= trials[EMPTY].counted;
        trials[i].interrupts -= trials[EMPTY].interrupts;
        trials[i].faults -= trials[EMPTY].faults;
    }
    if (overcount_solve(&trials[SPINNING], &trials[FAULTING], &calibration->overcount))
        return log_failure(
            -EDOM,
            "cannot calibrate: a loop of %lld instructions was counted as %lld under "
            "%lld interrupts; is another tool using the PMU?",
            (long long)trials[SPINNING].expected, (long long)trials[SPINNING].counted,
            (long long)trials[SPINNING].interrupts);
    calibration->check = trials[CHECK];
    calibration->measured = true;
    return 0;
}

/* A timer of our own interrupts the loops, often and on a tickless CPU too. */
static int run_interrupted(struct counter_session *counter, struct calibration *calibration)
{
    struct perf_event_attr timer = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof(timer),
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = INTERRUPT_PERIOD_NS};
    int fd = (int)syscall(SYS_perf_event_open, &timer, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    struct cpu_mask allowed = {0};
    struct cpu_mask here = {0};

    if (fd < 0)
        return log_failure(-errno, "cannot start the calibration's timer: %s", strerror(errno));
    cpu_mask_get_affinity(0, &allowed);
    cpu_mask_add(&here, sched_getcpu());
    cpu_mask_set_affinity(0, &here);
    int error = run_trials(counter, calibration);
    cpu_mask_set_affinity(0, &allowed);
    close(fd);
    return error;
}

int calibration_measure(struct calibration *calibration)
{
    struct counter_session *counter = NULL;
    int error =
        counter_open(&(struct counter_options){.table_size = TABLE_SIZE, .meters = true}, &counter);

    if (!error && counter_no_pmu(counter)) {
        log_warning("cannot calibrate the count of instructions: %s", counter_no_pmu(counter));
        error = -ENODEV;
    }
    if (!error)
        error = counter_add_process(counter, getpid());
    if (!error)
        error = run_interrupted(counter, calibration);
    counter_close(counter);
    return error;
}
