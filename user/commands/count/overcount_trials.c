#include "commands/count/overcount_trials.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "host/perf_event.h"
#include "sources/counters/counter.h"

#define SPINS 100000000
#define PAGES 4096
#define INTERRUPT_PERIOD_NS (100 * NS_PER_US)
#define INSTRUCTIONS_PER_SPIN 2
#define INSTRUCTIONS_PER_PAGE 4
#define TABLE_SIZE 4096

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

static int run_trial(struct counter_session *counter, struct loops loops,
                     struct overcount_trial *trial)
{
    size_t page_size = (size_t)getpagesize();
    size_t size = loops.pages * page_size;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t unreadable = counter_losses(counter).unreadable_meters;
    struct tally tally = {0};

    if (pages == MAP_FAILED)
        return log_failure(-ENOMEM, "out of memory");
    madvise(pages, size, MADV_NOHUGEPAGE);
    int start_error = counter_switch(counter, true);

    run_loops(loops, pages, page_size);
    int error = counter_switch(counter, false) ?: start_error;
    munmap(pages, size);

    error = error ?: counter_collect(counter, add_if_own, &tally);
    *trial = overcount_trial_of(&tally);
    trial->expected =
        (int64_t)(loops.spins * INSTRUCTIONS_PER_SPIN + loops.pages * INSTRUCTIONS_PER_PAGE);
    tally_free(&tally);
    if (!error && counter_losses(counter).unreadable_meters != unreadable)
        return log_failure(-EBUSY, "cannot calibrate: another tool is using the PMU; stop it, or "
                                   "give --overcount");
    return error;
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
        int error = run_trial(counter, loops[i], &trials[i]);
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
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = INTERRUPT_PERIOD_NS};
    int fd = perf_event_open(timer, 0, -1, -1);
    struct cpu_mask allowed = {0};
    struct cpu_mask here = {0};

    if (fd < 0)
        return log_failure(fd, "cannot start the calibration's timer: %s", strerror(-fd));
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
