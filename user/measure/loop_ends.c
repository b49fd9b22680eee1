#include "measure/loop_ends.h"

#include <errno.h>

#define USUAL_PERIOD_NS (10 * NS_PER_MS)
#define SHORTEST_PERIOD_NS NS_PER_MS
/* A socket loop at its fastest fills a ring in a few of these, however slow its last batch was. */
#define LONGEST_SOCKET_BATCH_NS (40 * NS_PER_MS)
#define MAX_THREADS 4

static void take_end(struct loop_ends *ends, const struct loop_ends_options *options, size_t place,
                     struct worker *worker)
{
    enum role role = place < ROLE_COUNT ? place : ROLE_INITIATOR;
    bool is_passive = role == ROLE_RESPONDER && worker->info->shape == SHAPE_ONE_SIDED;
    bool is_watched =
        !is_passive || (options->trace && worker->info->flags & SERIES_SOFT_TRANSPORT);
    const struct worker *initiator = options->workers[ROLE_INITIATOR];

    /* The two roles of a run are its participants 0 and 1. */
    ends->end[place] = (struct loop_end){
        .worker = worker,
        .is_watched = is_watched,
        .reader = {&worker->memory->ring, (uint32_t)worker->pid, (uint16_t)worker->cpu,
                   .participant = role, .names = options->feed->names},
    };
    ends->threads[place] = (struct target_thread){worker->pid, worker->cpu, is_watched, role};
    if (!is_watched && (!initiator || initiator->cpu != worker->cpu))
        cpu_mask_remove(&options->placement->loops, worker->cpu);
}

static int take_ends(struct loop_ends *ends, const struct loop_ends_options *options)
{
    ends->end_count = ROLE_COUNT + options->sibling_count;
    ends->end = calloc(ends->end_count, sizeof(*ends->end));
    ends->threads = calloc(ends->end_count, sizeof(*ends->threads));
    if (!ends->end || !ends->threads)
        return -ENOMEM;
    for (size_t place = 0; place < ends->end_count; place++) {
        struct worker *worker =
            place < ROLE_COUNT ? options->workers[place] : options->siblings[place - ROLE_COUNT];

        if (worker)
            take_end(ends, options, place, worker);
    }
    return 0;
}

/* Syscalls and chains slow the whole host, so a loop gets them only if it has a use for them. */
static unsigned sources_for(const struct loop_ends_options *options)
{
    unsigned needless = options->tracer.sources == SOURCE_ALL ? SOURCE_SYSCALL | SOURCE_CHAINS : 0;

    for (int role = 0; role < ROLE_COUNT; role++) {
        unsigned flags = options->workers[role] ? options->workers[role]->info->flags : 0;

        if (flags & (SERIES_SOCKETS | SERIES_WAKE_UPS))
            needless &= ~SOURCE_SYSCALL;
        else if (flags & (SERIES_SOFT_TRANSPORT | SERIES_SLEEPS))
            needless = 0;
    }
    return options->tracer.sources & ~needless;
}

int loop_ends_open(struct loop_ends *ends, const struct loop_ends_options *options,
                   struct failure *failure)
{
    const struct worker *any = options->workers[ROLE_INITIATOR] ?: options->workers[ROLE_RESPONDER];
    /* Even on a CPU of its own, the collector shares caches and memory with the loop. */
    bool is_hurried = options->trace || options->sampling.enabled;
    uint64_t hurried_ns = MIN(MAX(options->interval_ns, USUAL_PERIOD_NS), options->rare_period_ns);
    struct measurement_options measurement = {
        .feed = options->feed,
        .failure = failure,
        .sources.loops = ends,
        .placement = options->placement,
        .tracing = options->trace ? TRACING_IF_POSSIBLE : TRACING_OFF,
        .tracer = options->tracer,
        .sampling = options->sampling,
        .pacing = {SHORTEST_PERIOD_NS, is_hurried ? hurried_ns : options->rare_period_ns,
                   options->rare_period_ns},
    };

    measurement.tracer.sources = sources_for(options);
    if (options->trace && any->info->flags & SERIES_SOCKETS)
        measurement.pacing.longest_sharing_ns =
            MIN(options->rare_period_ns, MAX(LONGEST_SOCKET_BATCH_NS, hurried_ns));
    measurement.tracer.skip_empty_polls = true;
    measurement.tracer.times_every_interrupt = any->info->flags & SERIES_WAKE_UPS;
    measurement.tracer.max_threads = MAX_THREADS + options->sibling_count;
    int error = take_ends(ends, options);

    measurement.targets.threads = ends->threads;
    measurement.targets.thread_count = ends->end_count;
    error = error ?: measurement_open(&measurement, &ends->measurement)
                  ?: measurement_begin(ends->measurement);

    ends->shares_cpu = !options->placement->has_own_cpu;
    if (error)
        loop_ends_close(ends);
    return failure_check(failure, error, "trace the loop");
}

int loop_ends_finish(struct loop_ends *ends)
{
    return loop_ends_end_series(ends) ?: measurement_end(ends->measurement, true);
}

void loop_ends_close(struct loop_ends *ends)
{
    measurement_close(ends->measurement);
    free(ends->end);
    free(ends->threads);
    *ends = (struct loop_ends){0};
}

uint64_t loop_ends_due_ns(const struct loop_ends *ends)
{
    const struct pacing *pacing = measurement_pacing(ends->measurement);

    return ends->in_batch && ends->shares_cpu ? pacing_latest_ns(pacing) : pacing_due_ns(pacing);
}

int loop_ends_begin_series(struct loop_ends *ends, uint32_t series)
{
    int error = measurement_round(ends->measurement);

    for (uint32_t place = 0; place < ends->end_count; place++)
        if (ends->end[place].worker)
            loop_reader_begin(&ends->end[place].reader,
                              series + (place < ROLE_COUNT ? 0 : place - ROLE_COUNT + 1));
    ends->in_series = true;
    return error;
}

int loop_ends_end_series(struct loop_ends *ends)
{
    ends->ends_series = true;
    int error = ends->in_series ? measurement_round(ends->measurement) : 0;

    ends->in_series = ends->ends_series = false;
    return error;
}

void loop_ends_judge_late(struct loop_ends *ends, const struct series *series)
{
    ends->end[ROLE_INITIATOR].reader.late_threshold_ns = series->threshold_ns;
    ends->end[ROLE_INITIATOR].reader.late_gap_floor_ns = series->gap_floor_ns;
}
