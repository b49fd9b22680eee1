#include "output/perfetto/perfetto.h"

#include <errno.h>
#include <inttypes.h>

#include "base/format.h"
#include "base/text.h"
#include "model/brief_outliers.h"
#include "model/event_time.h"
#include "output/perfetto/perfetto_queue.h"

#define NAME_SIZE 512

struct perfetto {
    struct perfetto_options options;
    struct tracks tracks;
    struct slice_queue queue;
};

static struct track_key track_of(const struct event *event)
{
    const struct span *span = &event->span;

    if (event->type == EVENT_ITERATION)
        return (struct track_key){NULL, event->iteration.tid, TRACK_ITERATIONS, event->participant};
    if (event->type == EVENT_GAP)
        return (struct track_key){NULL, event->gap.tid, TRACK_GAPS, event->participant};
    if (event->type != EVENT_SPAN)
        return (struct track_key){NULL, 0, TRACK_LOSSES, event->participant};
    if (kind_is_off_cpu(span->kind) && !(span->flags & SPAN_OCCUPANT))
        return (struct track_key){NULL, span->tid, TRACK_OFF_CPU, event->participant};
    return (struct track_key){NULL, span->cpu, TRACK_CPU, event->participant};
}

static inline void label_span(const struct span *span, struct perfetto_label *label)
{
    struct perfetto_argument *argument = label->arguments;

    /* One by one: an initialiser clears all of the label first, which took longer than this. */
    label->category = kind_name(span->kind);
    label->name = span->name ?: span->flags & SPAN_WAIT ? "waiting for the CPU" : label->category;
    label->flow = 0;
    label->interned = true;
    argument[0] = (struct perfetto_argument){"detail", span->detail, 0};
    argument[1] = (struct perfetto_argument){"source", span->source, 0};
    argument[2] = (struct perfetto_argument){"pid", NULL, span->pid};
    argument[3] =
        (struct perfetto_argument){span->kind == KIND_IRQ ? "irq" : "address", NULL, span->address};
    argument[4] = (struct perfetto_argument){"stack", span->stack, 0};
    argument[5] =
        (struct perfetto_argument){"self", span->flags & SPAN_SELF ? "whylat itself" : NULL, 0};
    _Static_assert(PERFETTO_MAX_ARGUMENTS == 6, "every argument must be set");
}

/* Few distinct names give the viewer's colours and sums a meaning; the number is an argument. */
static void label_iteration(const struct report *report, const struct event *event,
                            struct perfetto_label *label, char *index)
{
    const struct iteration *iteration = &event->iteration;
    const struct result *result = report_result(report, iteration->series);
    const char *name = result ? result->series.name : NULL;
    bool slow = iteration->flags & ITERATION_SLOW;
    const char *state = iteration->flags & ITERATION_OPEN ? outlier_state_name(OUTLIER_OPEN) : NULL;

    if (iteration->flags & ITERATION_ABANDONED)
        state = outlier_state_name(OUTLIER_ABANDONED);
    snprintf(index, NAME_SIZE, "%" PRId64, iteration->index);
    if (!name)
        name = slow ? "slow iteration" : "iteration";
    *label = (struct perfetto_label){name, slow ? "slow" : "reference",
                                     .arguments = {{"iteration", index, 0},
                                                   {"state", state, 0},
                                                   {"label", iteration->label, 0}}};
}

static void label_event(const struct report *report, const struct event *event,
                        struct perfetto_label *label, char *index)
{
    if (event->type == EVENT_SPAN)
        label_span(&event->span, label);
    else if (event->type == EVENT_ITERATION)
        label_iteration(report, event, label, index);
    else if (event->type == EVENT_GAP)
        *label = (struct perfetto_label){.name = "clock gap", .category = "gap"};
    else
        *label = (struct perfetto_label){
            "lost events", "loss",
            .arguments = {{"count", NULL, event->loss.count},
                          {"reason", loss_reason_key(event->loss.reason), 0}}};
}

static int put_waiting(void *context, struct track_key key, const struct waiting *slices,
                       size_t count)
{
    struct tracks *tracks = context;
    struct lanes *lanes = tracks_lanes(tracks, key);
    struct perfetto_label label;
    char index[NAME_SIZE];
    int error = lanes ? 0 : -ENOMEM;

    for (const struct waiting *slice = slices; slice < slices + count && !error; slice++) {
        label_event(tracks->report, &slice->event, &label, index);
        error = lanes_put(&tracks->writer, lanes, slice->start_ns, slice->end_ns, &label);
    }
    return error;
}

struct perfetto *perfetto_new(const struct perfetto_options *options)
{
    struct perfetto *perfetto = calloc(1, sizeof(*perfetto));

    if (perfetto) {
        perfetto->options = *options;
        perfetto->queue = (struct slice_queue){.put = put_waiting, .context = &perfetto->tracks};
        tracks_start(&perfetto->tracks, options->out, options->report);
    }
    return perfetto;
}

/* Takes both instants to the local clock, and says whether the trace shows that time. */
static bool place(const struct perfetto *perfetto, unsigned participant, uint64_t *start_ns,
                  uint64_t *end_ns)
{
    const struct perfetto_options *options = &perfetto->options;

    if (!*start_ns)
        return false;
    if (participant != PARTICIPANT_LOCAL) {
        *start_ns = options->local_ns(options->context, *start_ns);
        *end_ns = options->local_ns(options->context, *end_ns);
    }
    return *start_ns <= *end_ns && *end_ns <= INT64_MAX && *end_ns >= options->from_ns &&
           *start_ns <= options->to_ns;
}

static int add_slice(struct perfetto *perfetto, const struct event *event, uint64_t start_ns,
                     uint64_t end_ns)
{
    int error = 0;

    if (event->type == EVENT_ITERATION && event->participant == PARTICIPANT_LOCAL)
        error = tracks_put_value(
            &perfetto->tracks,
            (struct track_key){.role = TRACK_LATENCY, .number = event->iteration.series}, start_ns,
            end_ns - start_ns);
    return error ?: slice_queue_add(&perfetto->queue, track_of(event), event, start_ns, end_ns);
}

static int add_sample(struct tracks *tracks, const struct event *event, uint64_t time_ns)
{
    const struct sample *sample = &event->sample;
    const struct track_key key = {NULL, sample->cpu, TRACK_SAMPLES, event->participant};
    const struct perfetto_label label = {
        sample->symbol ? sample->symbol : "unknown",
        "sample",
        .arguments = {{"object", sample->object, 0},
                      {"address", NULL, sample->ip},
                      {"offset", NULL, sample->offset}},
    };

    return tracks_put_instant(tracks, key, time_ns, &label);
}

/* The increase stands over the time in which it came. */
static int add_counter(struct tracks *tracks, const struct event *event, uint64_t start_ns,
                       uint64_t end_ns)
{
    const struct track_key key = {event->counter.name, 0, TRACK_COUNTER, event->participant};
    int error = tracks_put_value(tracks, key, start_ns, event->counter.increase);

    return error ? error : tracks_put_value(tracks, key, end_ns, 0);
}

int perfetto_add(struct perfetto *perfetto, const struct event *event)
{
    uint64_t start_ns = 0;
    uint64_t end_ns = 0;

    /* The outliers show what these amount to. */
    if (event->type == EVENT_SPAN && event->span.flags & (SPAN_HISTORY | SPAN_SAMPLED))
        return 0;
    if (!event_time(event, &start_ns, &end_ns) ||
        !place(perfetto, event->participant, &start_ns, &end_ns))
        return 0;
    if (event->type == EVENT_SAMPLE)
        return add_sample(&perfetto->tracks, event, start_ns);
    if (event->type != EVENT_COUNTER)
        return add_slice(perfetto, event, start_ns, end_ns);
    return event->counter.increase ? add_counter(&perfetto->tracks, event, start_ns, end_ns) : 0;
}

static int put_cause(struct tracks *tracks, uint32_t series, const struct cause *cause)
{
    char described[NAME_SIZE];
    char name[NAME_SIZE];

    culprit_describe(&cause->culprit, described, sizeof(described));
    const struct perfetto_label label = {
        text_valid_utf8(described, sizeof(described), name, sizeof(name)),
        kind_name(cause->culprit.kind),
        .arguments = {{"side", side_name(cause->culprit.participant), 0},
                      {"ns", NULL, cause->ns},
                      {"traced_ns", NULL, cause->traced_ns}},
    };
    return tracks_put_instant(tracks, (struct track_key){.role = TRACK_CAUSES, .number = series},
                              cause->start_ns, &label);
}

static struct track_key waits_track(const struct hop *hop, uint16_t participant)
{
    return (struct track_key){NULL, hop->tid, TRACK_WAITS, participant};
}

/* An arrow leads from the thread that was waited for to the one that it woke. */
static int put_link(struct tracks *tracks, const struct timeline_span *link)
{
    const struct hop *hop = link->hop;
    struct perfetto_label label = {hop->comm ?: "thread",
                                   "waited for",
                                   {{"pid", NULL, hop->pid}},
                                   .flow = ++tracks->last_flow};
    int error = tracks_put_slice(tracks, waits_track(hop, link->participant), link->span.start_ns,
                                 link->span.end_ns, &label);

    label.name = "woken";
    return error
               ?: tracks_put_instant(tracks, waits_track(hop->waiter, link->participant),
                                     link->span.end_ns, &label);
}

static int put_chains(struct tracks *tracks, const struct outlier *outlier)
{
    struct perfetto_label label;
    int error = 0;

    vector_for_each (entry, &outlier->timeline) {
        if (error || !entry->hop)
            continue;
        label_span(&entry->span, &label);
        error = entry->role == TIMELINE_LINK
                    ? put_link(tracks, entry)
                    : tracks_put_slice(tracks, waits_track(entry->hop, entry->participant),
                                       entry->span.start_ns, entry->span.end_ns, &label);
    }
    return error;
}

static int put_outlier(struct tracks *tracks, uint32_t series, const struct outlier *outlier)
{
    const struct cause *top = outlier->causes.items;
    bool explained = outlier->causes.count && top->ns >= outlier->unexplained_ns;
    char name[NAME_SIZE];

    snprintf(name, sizeof(name), "#%s %s", format_count((uint64_t)outlier->iteration).text,
             explained ? kind_name(top->culprit.kind) : "unexplained");
    const struct perfetto_label label = {
        name,
        "outlier",
        .arguments = {{"excess_ns", NULL, outlier->excess_ns},
                      {"unexplained_ns", NULL, outlier->unexplained_ns},
                      {"incomplete", outlier->incomplete ? "events were lost" : NULL, 0},
                      {"state",
                       outlier->state == OUTLIER_ENDED ? NULL : outlier_state_name(outlier->state),
                       0},
                      {"label", outlier->label, 0},
                      {"tid", NULL, outlier->tid}},
    };
    int error =
        tracks_put_slice(tracks, (struct track_key){.role = TRACK_OUTLIERS, .number = series},
                         outlier->start_ns, outlier->start_ns + outlier->duration_ns, &label);
    vector_for_each (cause, &outlier->causes)
        error = error ? error : put_cause(tracks, series, cause);
    return error ?: put_chains(tracks, outlier);
}

struct ranked_start {
    uint64_t start_ns;
    size_t rank;
};

static int earliest_first(const void *first, const void *second)
{
    const struct ranked_start *a = first;
    const struct ranked_start *b = second;

    return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->rank, b->rank);
}

static int put_outliers(struct tracks *tracks, const struct result *result)
{
    VECTOR(struct ranked_start) in_time = {0};
    struct outlier_reader reader = {.result = result};
    int error = 0;

    for (size_t rank = 0; rank < outliers_listed(result) && !error; rank++) {
        const struct outlier *outlier = outlier_reader_get(&reader, rank);

        if (!outlier)
            error = -ENOMEM;
        else if (outlier->iteration != OUTLIER_UNKNOWN_ITERATION)
            error = vector_push(&in_time, (struct ranked_start){outlier->start_ns, rank});
    }
    vector_sort(&in_time, earliest_first);
    for (size_t i = 0; i < in_time.count && !error; i++) {
        const struct outlier *outlier = outlier_reader_get(&reader, in_time.items[i].rank);

        error = outlier ? put_outlier(tracks, result->series.id, outlier) : -ENOMEM;
    }
    vector_free(&in_time);
    outlier_reader_free(&reader);
    return error;
}

int perfetto_finish(struct perfetto *perfetto)
{
    int error = slice_queue_finish(&perfetto->queue);

    vector_for_each (result, &perfetto->tracks.report->results)
        error = error ? error : put_outliers(&perfetto->tracks, result);
    tracks_close(&perfetto->tracks);
    free(perfetto);
    return error;
}
