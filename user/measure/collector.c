#include "measure/collector.h"

#include <errno.h>

#include "host/host_counters.h"
#include "host/host_facts.h"
#include "measure/loop_reader.h"
#include "measure/port_counters.h"
#include "symbols/frame_namer.h"

#define USUAL_PERIOD_NS (10 * NS_PER_MS)
#define SHORTEST_PERIOD_NS NS_PER_MS
#define TARGET_FILL_PERCENT 25
#define MAX_THREADS 4

struct collected_end {
    struct worker *worker;
    bool watched;
    struct loop_reader reader;
    struct host_counters *host_counters;
};

#define for_each_end(end, collector)                                                               \
    for (struct collected_end * (end) = (collector)->ends; (end) < (collector)->ends + ROLE_COUNT; \
         (end)++)                                                                                  \
        if ((end)->worker)

struct collector {
    const struct feed *feed;
    struct feed idle_feed;
    struct collected_end ends[ROLE_COUNT];
    struct tracer *tracer;
    struct frame_namer *frame_namer;
    struct loop_sampling *sampling;
    struct port_counters port;
    bool in_series;
    uint64_t attached_ns;
    uint64_t drained_ns;
    uint64_t period_ns;
    uint64_t longest_period_ns;
};

static int accept_while_idle(void *context, const struct event *event)
{
    const struct collector *collector = context;
    bool unwanted = event->type == EVENT_SPAN || event->type == EVENT_SAMPLE;

    return unwanted ? 0 : sink_send(&collector->feed->sink, event);
}

static void take_ends(struct collector *collector, const struct collector_options *options)
{
    for (int role = 0; role < ROLE_COUNT; role++) {
        struct worker *worker = options->workers[role];

        if (!worker)
            continue;
        bool passive = role == ROLE_RESPONDER && worker->info->shape == SHAPE_ONE_SIDED;

        collector->ends[role] = (struct collected_end){
            .worker = worker,
            .watched = !passive || (options->trace && worker->info->flags & SERIES_SOFT_TRANSPORT),
            .reader = {&worker->memory->ring, (uint32_t)worker->pid, (uint16_t)worker->cpu,
                       .participant = role},
        };
    }
}

static void settle(struct collector *collector, const struct collector_options *options)
{
    const struct worker *local = options->workers[ROLE_INITIATOR];
    const struct worker *remote = options->workers[ROLE_RESPONDER];

    if (remote && !collector->ends[ROLE_RESPONDER].watched && (!local || local->cpu != remote->cpu))
        cpu_mask_remove(&options->placement->loops, remote->cpu);
    bool has_own_cpu = placement_move_collector(options->placement, (remote ? remote : local)->cpu);

    /* Even on a CPU of its own it shares caches and memory with the loop. */
    bool is_hurried = has_own_cpu && (options->trace || options->sampling.enabled);

    collector->longest_period_ns =
        is_hurried ? MIN(MAX(options->interval_ns, USUAL_PERIOD_NS), options->rare_period_ns)
                   : options->rare_period_ns;
    collector->period_ns = MIN(4 * USUAL_PERIOD_NS, collector->longest_period_ns);
}

static int trace_end(struct collector *collector, const struct collected_end *end)
{
    int error = tracer_add_thread(collector->tracer, end->worker->pid, end->reader.participant);

    if (collector->frame_namer)
        frame_namer_learn(collector->frame_namer, end->reader.tid);
    if (!error)
        error = tracer_add_own_process(collector->tracer, end->worker->pid);
    return error ? error
                 : tracer_describe(collector->tracer, collector->feed, end->reader.participant);
}

static int open_tracer(struct collector *collector, const struct collector_options *options)
{
    struct tracer_options settings = options->tracer;
    struct tracer_failure why_not = {"--no-trace was given"};
    int error = 0;

    settings.max_threads = MAX_THREADS;
    settings.cpus_are_idle = true;
    for_each_end(end, collector) if (end->watched) cpu_mask_add(&settings.cpus, end->worker->cpu);
    if (settings.stacks && (collector->frame_namer = frame_namer_new()))
        settings.stack_namer = (struct stack_namer){frame_namer_name, collector->frame_namer};
    if (options->trace && cpu_mask_count(&settings.cpus) &&
        tracer_open(&settings, &collector->tracer, &why_not) == 0)
        collector->attached_ns = tracer_attached_ns(collector->tracer);
    for_each_end(end, collector)
    {
        if (end->watched && !error)
            error = collector->tracer ? trace_end(collector, end)
                                      : feed_fact(collector->feed, end->reader.participant,
                                                  FACT_UNTRACED, "%s", why_not.text);
    }
    return error;
}

static int open_sampling(struct collector *collector, const struct collector_options *options)
{
    int error = loop_sampling_open(&options->sampling, &collector->sampling);

    for_each_end(end, collector)
    {
        if (end->watched && !error)
            error = loop_sampling_add_thread(collector->sampling, end->worker->pid,
                                             end->reader.participant);
        if (end->watched && !error)
            error = loop_sampling_describe(collector->sampling, collector->feed,
                                           end->reader.participant);
    }
    return error;
}

static int prepare_end(struct collector *collector, struct collected_end *end)
{
    const struct engine_info *info = end->worker->info;
    enum role role = end->reader.participant;
    struct host_facts_options facts = {.pid = end->worker->pid};

    worker_touch_ring(end->worker);
    cpu_mask_add(&facts.cpus, end->worker->cpu);
    if (end->watched)
        end->host_counters = host_counters_open(
            &(struct host_counters_options){.cpus = facts.cpus, .participant = role});
    /* Two ends on one host use one port. */
    if (info->device[0] && !collector->port.read_ns)
        port_counters_open(&collector->port, info->device, info->port, role);
    int error = host_facts_send(&facts, collector->feed, role);

    for (uint32_t i = 0; i < info->fact_count && !error; i++)
        error = feed_fact(collector->feed, role, info->facts[i].key, "%s", info->facts[i].value);
    return error ? error : feed_fact(collector->feed, role, FACT_CPU, "%d", end->worker->cpu);
}

int collector_open(const struct collector_options *options, struct collector **opened,
                   struct run_failure *failure)
{
    struct collector *collector = calloc(1, sizeof(*collector));

    if (!collector)
        return run_check(failure, -ENOMEM, "collect events");
    collector->feed = options->feed;
    collector->idle_feed = (struct feed){{accept_while_idle, collector}, options->feed->names};
    take_ends(collector, options);
    settle(collector, options);
    int error = run_check(failure, open_tracer(collector, options), "trace the loop");

    if (!error && (error = open_sampling(collector, options)))
        run_fail(failure, error, "cannot sample the loop; mend that, or leave out --sample");
    for_each_end(end, collector) if (!error) error =
        run_check(failure, prepare_end(collector, end), "describe this host");
    collector->drained_ns = clock_now_ns();
    if (error)
        collector_close(collector);
    else
        *opened = collector;
    return error;
}

void collector_close(struct collector *collector)
{
    if (!collector)
        return;
    for_each_end(end, collector) host_counters_close(end->host_counters);
    port_counters_close(&collector->port);
    loop_sampling_close(collector->sampling);
    tracer_close(collector->tracer);
    if (collector->frame_namer)
        frame_namer_free(collector->frame_namer);
    free(collector);
}

bool collector_watches(const struct collector *collector, enum role role)
{
    return collector->ends[role].watched;
}

uint64_t collector_attached_ns(const struct collector *collector)
{
    return collector->attached_ns;
}

struct loop_sampling *collector_sampling(const struct collector *collector)
{
    return collector->sampling;
}

uint64_t collector_due_ns(const struct collector *collector)
{
    return collector->drained_ns + collector->period_ns;
}

/* Aims to find the fullest ring a quarter full. */
static void plan_next_drain(struct collector *collector, uint64_t began_ns, unsigned fill_percent)
{
    uint64_t elapsed_ns = began_ns - collector->drained_ns;
    uint64_t period_ns = elapsed_ns * TARGET_FILL_PERCENT / MAX(fill_percent, 1);

    if (!fill_percent)
        period_ns = MAX(period_ns, collector->period_ns);
    collector->period_ns = CLAMP(period_ns, SHORTEST_PERIOD_NS, collector->longest_period_ns);
    collector->drained_ns = began_ns;
}

/* These two return how full the fullest ring was, in percent, or an error. */
static int drain_loops(struct collector *collector)
{
    long most = 0;

    for_each_end(end, collector)
    {
        long records = end->watched ? loop_reader_drain(&end->reader, &collector->feed->sink) : 0;

        if (records < 0)
            return (int)records;
        most = MAX(most, records);
    }
    return (int)(most * 100 / LOOP_RING_RECORDS);
}

static int drain_kernel(struct collector *collector)
{
    const struct feed *feed = collector->in_series ? collector->feed : &collector->idle_feed;
    long result = collector->tracer ? tracer_drain(collector->tracer, feed) : 0;

    if (result >= 0)
        result = loop_sampling_drain(collector->sampling, feed);
    if (result < 0)
        return (int)result;
    return collector->tracer ? (int)tracer_fill_percent(collector->tracer) : 0;
}

static int drain(struct collector *collector, bool ends_series)
{
    const struct feed *feed = collector->feed;
    uint64_t began_ns = clock_now_ns();
    int loop_fill = collector->in_series ? drain_loops(collector) : 0;
    int kernel_fill = loop_fill < 0 ? loop_fill : drain_kernel(collector);
    /* A retry must be known before the sync that lets its iteration be judged. */
    bool port_matters = ends_series || collector->ends[ROLE_INITIATOR].reader.saw_slow ||
                        collector->ends[ROLE_RESPONDER].reader.saw_slow;
    int error =
        kernel_fill < 0 ? kernel_fill : port_counters_poll(&collector->port, feed, port_matters);

    if (!error && ends_series)
        error = port_counters_send_pauses(&collector->port, feed);
    for_each_end(end, collector)
    {
        struct event event = {EVENT_SYNC, end->reader.participant, .sync = end->reader.sync};

        if (ends_series)
            event.sync = (struct sync){clock_now_ns(), INT64_MAX, event.sync.series};
        if (!error)
            error = host_counters_poll(end->host_counters, feed);
        if (!error && collector->in_series && end->watched)
            error = sink_send(&feed->sink, &event);
    }
    if (!error)
        plan_next_drain(collector, began_ns, (unsigned)MAX(loop_fill, kernel_fill));
    return error;
}

int collector_drain(struct collector *collector)
{
    return drain(collector, false);
}

int collector_begin_series(struct collector *collector, uint32_t series)
{
    int error = collector_drain(collector);

    for_each_end(end, collector) loop_reader_begin(&end->reader, series);
    collector->in_series = true;
    return error;
}

int collector_end_series(struct collector *collector)
{
    int error = collector->in_series ? drain(collector, true) : 0;

    collector->in_series = false;
    return error;
}

void collector_judge_late(struct collector *collector, const struct series *series)
{
    collector->ends[ROLE_INITIATOR].reader.late_threshold_ns = series->threshold_ns;
    collector->ends[ROLE_INITIATOR].reader.late_gap_floor_ns = series->gap_floor_ns;
}

int collector_finish(struct collector *collector)
{
    int error = collector_end_series(collector);

    if (!error && collector->tracer)
        error = tracer_finish(collector->tracer, &collector->idle_feed);
    if (!error)
        error = loop_sampling_finish(collector->sampling, &collector->idle_feed);
    for_each_end(end, collector) if (!error) error =
        host_counters_finish(end->host_counters, collector->feed);
    return error;
}
