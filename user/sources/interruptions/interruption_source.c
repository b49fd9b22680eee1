/* Makes iterations out of the kernel's own spans, for threads that nothing else times. */
#include <errno.h>

#include "base/log.h"
#include "sources/interruptions/interruptions.h"
#include "sources/source.h"

#define CLOSING_DELAY_NS (20 * NS_PER_MS) /* for the span that continues an interruption */
#define HISTORY_NS (5 * NS_PER_SECOND)

struct interruption_source {
    struct interruptions interruptions;
    const struct cpu_mask *cpus; /* NULL for all */
    struct series_table *table;
    struct timed_name *timed;
    uint64_t read_ns;
};

static bool is_wanted(const struct source_requests *requests)
{
    return requests->interruptions.threshold_ns;
}

static int open_source(const struct source_context *context, void **opened)
{
    const struct interruptions_request *request = &context->requests->interruptions;
    const struct series series = {.name = names_intern(context->feed->names, "interruption"),
                                  .threshold_ns = request->threshold_ns,
                                  .flags = SERIES_INTERRUPTIONS};
    struct timed_name *timed = series_table_add_fixed(context->table, &series);
    struct interruption_source *source = timed ? malloc(sizeof(*source)) : NULL;

    if (!source)
        return log_failure(-ENOMEM, "out of memory");
    *source = (struct interruption_source){
        .interruptions = {.threshold_ns = request->threshold_ns, .join_ns = request->join_ns},
        .cpus = cpu_mask_count(&request->cpus) ? &request->cpus : NULL,
        .table = context->table,
        .timed = timed,
    };
    *opened = source;
    return 0;
}

static void close_source(void *source)
{
    interruptions_free(&((struct interruption_source *)source)->interruptions);
    free(source);
}

static int read_source(void *context, UNUSED bool is_last)
{
    struct interruption_source *source = context;

    source->read_ns = clock_now_ns();
    series_table_note_open(source->table, SATURATING_SUB(source->read_ns, HISTORY_NS));
    return 0;
}

static int admit(void *context, struct event *event)
{
    struct interruption_source *source = context;

    if (event->type != EVENT_SPAN || event->span.flags & SPAN_OPEN ||
        (source->cpus && !cpu_mask_has(source->cpus, event->span.cpu)))
        return 0;
    return interruptions_add(&source->interruptions, &event->span);
}

static int offer(void *timed, const struct event *event)
{
    histogram_add(timed_name_histogram(timed), event->iteration.end_ns - event->iteration.start_ns);
    return timed_name_offer(timed, &event->iteration);
}

static int conclude(void *context, bool is_last)
{
    struct interruption_source *source = context;

    return interruptions_close(&source->interruptions,
                               is_last ? UINT64_MAX : source->read_ns - CLOSING_DELAY_NS,
                               &(struct sink){offer, source->timed});
}

const struct source_ops interruption_source = {
    .name = "interruptions",
    .is_wanted = is_wanted,
    .open = open_source,
    .close = close_source,
    .read = read_source,
    .admit = admit,
    .conclude = conclude,
};
