#include "sources/code/overdue_watch.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "sources/spans/tracer_samples.h"

#define IDLE_PERIOD_NS (5 * NS_PER_MS)
#define LONGEST_PERIOD_NS NS_PER_MS
#define SHORTEST_SPACING_NS (50 * NS_PER_US)
#define SPACING_PART 8 /* of the time that an iteration has taken */
/* A sample interrupts the iteration, for over 10 us in a virtual machine. */
#define SPACING_IN_COSTS 8
#define LONGEST_COST_NS (25 * NS_PER_US)
#define BURST_SAMPLES 128
/* Each time in a row that it has to take a CPU from somebody, it stays away twice as long. */
#define FIRST_PAUSE_NS (200 * NS_PER_US)
#define LONGEST_PAUSE_FOR_OTHER_NS (2 * NS_PER_MS)
#define LONGEST_PAUSE_FOR_TRACED_NS (200 * NS_PER_MS)

/* The overdue iteration that a CPU was last seen to run. */
struct seen {
    uint64_t since_ns;
    uint64_t looked_ns;
    uint64_t cost_ns; /* of that look */
    uint32_t tid;
};

struct overdue_watch {
    struct overdue_watch_options options;
    const struct cpu_logs *logs;
    pthread_t thread;
    pid_t pid;
    bool is_over;
    uint64_t spent_until_ns; /* the budget of samples is used up to this instant */
    struct seen seen[];
};

/* The start of a thread's innermost overdue iteration, or 0. */
static uint64_t overdue_since(const struct overdue_watch *watch, uint32_t tid, uint64_t now_ns)
{
    struct deadline deadlines[DEADLINES_PER_THREAD];
    struct iovec places[DEADLINES_PER_THREAD];
    uint64_t starts_ns[DEADLINES_PER_THREAD] = {0};
    size_t count = deadlines_of(watch->options.deadlines, tid, now_ns, deadlines);
    uint64_t latest_ns = 0;

    for (size_t i = 0; i < count; i++)
        places[i] = (struct iovec){(void *)deadlines[i].since_ns, sizeof(uint64_t)};
    /* The collector may unmap a program's marks at any time, and this read cannot fault. */
    if (!count || process_vm_readv(watch->pid, &(struct iovec){starts_ns, sizeof(starts_ns)}, 1,
                                   places, count, 0) <= 0)
        return 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t since_ns = starts_ns[i] - (uint64_t)deadlines[i].clock_offset_ns;

        if (starts_ns[i] && since_ns < now_ns && now_ns - since_ns >= deadlines[i].overdue_ns)
            latest_ns = MAX(latest_ns, since_ns);
    }
    return latest_ns;
}

static bool take_from_budget(struct overdue_watch *watch, uint64_t now_ns)
{
    uint64_t cost_ns = NS_PER_SECOND / watch->options.samples_per_second;

    if (watch->spent_until_ns > now_ns + BURST_SAMPLES * cost_ns)
        return false;
    watch->spent_until_ns = MAX(watch->spent_until_ns, now_ns) + cost_ns;
    return true;
}

static void look_at_cpu(struct overdue_watch *watch, unsigned cpu, uint64_t period_ns)
{
    uint32_t tid = __atomic_load_n(&watch->logs->boards[cpu].running_tid, __ATOMIC_RELAXED);
    uint64_t now_ns = tid ? clock_now_ns() : 0;
    uint64_t since_ns = tid ? overdue_since(watch, tid, now_ns) : 0;
    struct seen *seen = &watch->seen[cpu];

    if (!since_ns)
        return;
    uint64_t spacing_ns = MAX((now_ns - since_ns) / SPACING_PART,
                              MAX(SPACING_IN_COSTS * seen->cost_ns, SHORTEST_SPACING_NS));

    if (seen->tid != tid || seen->since_ns != since_ns)
        *seen = (struct seen){since_ns, MAX(since_ns, SATURATING_SUB(now_ns, 2 * period_ns)),
                              seen->cost_ns, tid};
    else if (now_ns - seen->looked_ns < spacing_ns)
        return;
    if (!take_from_budget(watch, now_ns))
        return;
    /* Nothing is known of the time in which this thread could not look. */
    uint64_t from_ns = MAX(seen->looked_ns, SATURATING_SUB(now_ns, 2 * (spacing_ns + period_ns)));

    tracer_ask_for_sample(watch->options.tracer, cpu, tid, from_ns);
    seen->looked_ns = clock_now_ns();
    seen->cost_ns = MIN(seen->looked_ns - now_ns, LONGEST_COST_NS);
}

static uint64_t pause_for_displaced(const struct overdue_watch *watch, uint64_t last_pause_ns)
{
    int cpu = sched_getcpu();
    uint32_t displaced =
        cpu >= 0 && (unsigned)cpu < watch->logs->cpu_count
            ? __atomic_load_n(&watch->logs->boards[cpu].displaced, __ATOMIC_RELAXED)
            : DISPLACED_NOBODY;

    if (displaced == DISPLACED_NOBODY)
        return 0;
    return CLAMP(2 * last_pause_ns, FIRST_PAUSE_NS,
                 displaced == DISPLACED_TRACED ? LONGEST_PAUSE_FOR_TRACED_NS
                                               : LONGEST_PAUSE_FOR_OTHER_NS);
}

static void *run(void *context)
{
    struct overdue_watch *watch = context;
    uint64_t pause_ns = 0;

    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    prctl(PR_SET_TIMERSLACK, NS_PER_US);
    while (!__atomic_load_n(&watch->is_over, __ATOMIC_RELAXED)) {
        uint64_t wanted_ns = deadlines_look_period_ns(watch->options.deadlines, clock_now_ns());
        uint64_t period_ns =
            MAX(MIN(wanted_ns, LONGEST_PERIOD_NS), watch->options.shortest_period_ns);

        pause_ns = pause_for_displaced(watch, pause_ns);
        for (unsigned cpu = 0; wanted_ns && cpu < watch->logs->cpu_count; cpu++)
            look_at_cpu(watch, cpu, period_ns);
        clock_sleep_ns(MAX(pause_ns, wanted_ns ? period_ns : IDLE_PERIOD_NS));
    }
    return NULL;
}

int overdue_watch_start(const struct overdue_watch_options *options, struct overdue_watch **watch)
{
    const struct cpu_logs *logs = tracer_logs(options->tracer);
    struct overdue_watch *made = calloc(1, sizeof(*made) + logs->cpu_count * sizeof(*made->seen));

    if (!made)
        return -ENOMEM;
    *made = (struct overdue_watch){*options, logs, .pid = getpid()};
    int error =
        thread_start(&made->thread, &(struct thread_options){.name = "whylat-overdue"}, run, made);

    if (error)
        free(made);
    else
        *watch = made;
    return error;
}

void overdue_watch_stop(struct overdue_watch *watch)
{
    if (!watch)
        return;
    __atomic_store_n(&watch->is_over, true, __ATOMIC_RELAXED);
    /* On a busy host it could wait long for a CPU. */
    pthread_setschedparam(watch->thread, SCHED_OTHER, &(struct sched_param){0});
    pthread_join(watch->thread, NULL);
    free(watch);
}
