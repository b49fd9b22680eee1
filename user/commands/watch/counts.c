#include "commands/watch/counts.h"

#include "base/clock.h"

#define COLLECTION_PERIOD_NS (2 * NS_PER_SECOND)

/* The counter has one scope. Several kinds of target get the one that holds them all. */
static enum counter_scope scope_of(const struct watch_options *options)
{
    const struct target_options *targets = &options->targets;
    bool has_family =
        targets->pid_count || targets->command.argv || (options->marks && !targets->cgroup);
    bool has_cpus = cpu_mask_count(&targets->cpus);

    if (has_family + has_cpus + !!targets->cgroup > 1)
        return COUNTER_HOST;
    return has_cpus ? COUNTER_CPUS : targets->cgroup ? COUNTER_CGROUP : COUNTER_FAMILY;
}

int watch_counts_open(struct watch_counts *counts, const struct watch_options *options,
                      struct metrics *metrics)
{
    struct counter_options counter = {.cgroup = options->targets.cgroup,
                                      .cpus = options->targets.cpus,
                                      .syscalls = options->tracer.sources & SOURCE_SYSCALL,
                                      .timing = true,
                                      .histograms = true};

    *counts = (struct watch_counts){.metrics = metrics};
    workloads_init(&counts->workloads);
    if (!options->listens)
        return 0;
    counter.scope = scope_of(options);
    int error = counter_open(&counter, &counts->counter);
    if (!error)
        counter_set_counting(counts->counter, true);
    return error;
}

static int add_gain(void *context, const struct counted_task *task, const struct tally_entry *gain)
{
    struct watch_counts *counts = context;
    struct metrics *metrics = counts->metrics;
    const struct workload workload = workloads_find(&counts->workloads, task);
    const char *kind = tally_class_name(gain->class);

    metrics_add(metrics, METRIC_WORKLOAD_EVENTS, LABELS(WORKLOAD_LABELS(workload), kind),
                gain->count);
    if (gain->class <= TALLY_SOFTIRQ)
        metrics_add(metrics, METRIC_INTERRUPT_TIME, LABELS(task->comm, kind), gain->ns);
    if (gain->class < TALLY_SOFTIRQ)
        metrics_add(metrics, METRIC_INTERRUPTS, LABELS(task->comm, kind, gain->name), gain->count);
    else if (gain->class == TALLY_SOFTIRQ)
        metrics_add(metrics, METRIC_SOFTIRQS, LABELS(task->comm), gain->count);
    else if (gain->class == TALLY_FAULT)
        metrics_add(metrics, METRIC_FAULTS, LABELS(task->comm), gain->count);
    else if (gain->class == TALLY_SWITCH)
        metrics_add(metrics, METRIC_SWITCHES, LABELS(task->comm, gain->name), gain->count);
    else if (gain->class == TALLY_SYSCALL)
        metrics_add(metrics, METRIC_SYSCALLS, LABELS(task->comm), gain->count);
    return 0;
}

int watch_counts_poll(struct watch_counts *counts)
{
    uint64_t now_ns = clock_now_ns();

    if (!counts->counter || (now_ns < counts->due_ns && !counter_is_crowded(counts->counter)))
        return 0;
    counts->due_ns = now_ns + COLLECTION_PERIOD_NS;
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        struct durations now;

        if (counter_read_durations(counts->counter, kind, &now))
            continue;
        metrics_observe(counts->metrics, METRIC_INTERRUPTION_TIME, LABELS(kind_name(kind)),
                        &counts->durations[kind], &now);
        counts->durations[kind] = now;
    }
    struct counter_losses losses = counter_losses(counts->counter);
    metrics_set(counts->metrics, METRIC_COUNTS_LOST, NO_LABELS,
                losses.dropped_events + losses.dropped_threads + losses.skipped);
    return counter_collect(counts->counter, add_gain, counts);
}

void watch_counts_close(struct watch_counts *counts)
{
    counter_close(counts->counter);
    workloads_free(&counts->workloads);
}
