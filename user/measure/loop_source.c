/* The records of whylat's own loops, and the counters of their port. */
#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "host/small_file.h"
#include "measure/loop_ends.h"

#define for_each_end(end, source)                                                                  \
    for (struct loop_end * (end) = (source)->ends->end;                                            \
         (end) < (source)->ends->end + (source)->ends->end_count; (end)++)                         \
        if ((end)->worker)

struct loop_source {
    struct loop_ends *ends;
    const struct feed *feed;
    unsigned fill_percent;
};

static bool is_wanted(const struct source_requests *requests)
{
    return requests->loops;
}

static bool is_sibling(const struct loop_source *source, const struct loop_end *end)
{
    return end >= source->ends->end + ROLE_COUNT;
}

static int prepare_end(const struct loop_source *source, const struct loop_end *end)
{
    const struct engine_info *info = end->worker->info;
    unsigned participant = end->reader.participant;
    int error = 0;

    worker_touch_ring(end->worker);
    if (is_sibling(source, end))
        return 0;
    /* Two ends on one host use one port. */
    if (info->device[0] && !source->ends->port.read_ns)
        port_counters_open(&source->ends->port, info->device, info->port, participant);
    for (uint32_t i = 0; i < info->fact_count && !error; i++)
        error =
            feed_fact(source->feed, participant, info->facts[i].key, "%s", info->facts[i].value);
    return error ?: feed_fact(source->feed, participant, FACT_CPU, "%d", end->worker->cpu);
}

static void close_source(void *context)
{
    struct loop_source *source = context;

    port_counters_close(&source->ends->port);
    free(source);
}

static int open_source(const struct source_context *context, void **opened)
{
    struct loop_source *source = malloc(sizeof(*source));
    int error = 0;

    if (!source)
        return log_failure(-ENOMEM, "out of memory");
    *source = (struct loop_source){context->requests->loops, context->feed, 0};
    for_each_end (end, source)
        error = error ?: prepare_end(source, end);
    if (error)
        close_source(source);
    else
        *opened = source;
    return error;
}

/* Field 39 of its stat. The name, field 2, may hold anything. */
static int last_cpu_of(pid_t pid)
{
    char stat[1024];

    small_file_text(stat, sizeof(stat), "/proc/%d/stat", pid);
    const char *space = strrchr(stat, ')');
    for (int field = 2; space && field < 39; field++)
        space = strchr(space + 1, ' ');
    return space ? (int)strtol(space, NULL, 10) : -1;
}

/* The kernel moves a loop whose CPU goes offline, and so may the user. */
static int follow_cpu(const struct loop_source *source, struct loop_end *end)
{
    struct cpu_mask allowed;

    if (cpu_mask_get_affinity(end->worker->pid, &allowed) ||
        (cpu_mask_count(&allowed) == 1 && cpu_mask_has(&allowed, end->reader.cpu)))
        return 0;
    int cpu = last_cpu_of(end->worker->pid);
    unsigned left = end->reader.cpu;

    if (cpu < 0 || cpu == (int)left)
        return 0;
    end->reader.cpu = (uint16_t)cpu;
    return feed_fact(source->feed, end->reader.participant, FACT_MOVED_TO_CPU, "%d", cpu)
               ?: feed_note(source->feed, end->reader.participant,
                            "the loop moved from cpu %u to cpu %d: its CPU went offline, or its "
                            "affinity was changed",
                            left, cpu);
}

static int read_source(void *context, UNUSED bool is_last)
{
    struct loop_source *source = context;

    source->fill_percent = 0;
    for_each_end (end, source) {
        long records = follow_cpu(source, end);

        if (!records && end->is_watched && source->ends->in_series)
            records = loop_reader_drain(&end->reader, &source->feed->sink);
        if (records < 0)
            return (int)records;
        source->fill_percent =
            MAX(source->fill_percent, (unsigned)(records * 100 / LOOP_RING_RECORDS));
    }
    return 0;
}

static int admit(void *context, struct event *event)
{
    const struct loop_source *source = context;

    return !source->ends->in_series && (event->type == EVENT_SPAN || event->type == EVENT_SAMPLE)
               ? SOURCE_DROP
               : 0;
}

static int conclude(void *context, UNUSED bool is_last)
{
    const struct loop_source *source = context;
    struct loop_ends *ends = source->ends;
    /* A retry must be known before the sync that lets its iteration be judged. */
    bool port_matters = ends->ends_series || ends->end[ROLE_INITIATOR].reader.saw_slow ||
                        ends->end[ROLE_RESPONDER].reader.saw_slow;
    int error = port_counters_poll(&ends->port, source->feed, port_matters);

    if (!error && ends->ends_series)
        error = port_counters_send_pauses(&ends->port, source->feed);
    for_each_end (end, source) {
        struct event event = {EVENT_SYNC, end->reader.participant, .sync = end->reader.sync};

        if (is_sibling(source, end))
            break;
        /* They are one participant with the initiator. */
        for (size_t place = ROLE_COUNT; place < ends->end_count; place++)
            event.sync.keep_from_ns =
                MIN(event.sync.keep_from_ns, ends->end[place].reader.sync.keep_from_ns);
        if (ends->ends_series)
            event.sync = (struct sync){clock_now_ns(), INT64_MAX, event.sync.series};
        if (!error && ends->in_series && end->is_watched)
            error = sink_send(&source->feed->sink, &event);
    }
    return error;
}

static unsigned fill_percent(const void *source)
{
    return ((const struct loop_source *)source)->fill_percent;
}

const struct source_ops loop_source = {
    .name = "loop",
    .flags = SOURCE_OWN_SERIES,
    .is_wanted = is_wanted,
    .open = open_source,
    .close = close_source,
    .read = read_source,
    .admit = admit,
    .conclude = conclude,
    .fill_percent = fill_percent,
};
