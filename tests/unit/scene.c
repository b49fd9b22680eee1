#include "scene.h"

#include "base/text.h"
#include "unit.h"

#define THREAD_OF(participant) (100U + (participant))

static uint64_t on_clock_of(const struct scene *scene, unsigned participant, uint64_t instant_ns)
{
    return instant_ns + participant * scene->peer_skew_ns;
}

void scene_send(struct scene *scene, struct event event)
{
    struct sink sink = analysis_sink(scene->analysis);
    int error = sink_send(&sink, &event);

    if (error) /* an assertion that holds costs a write to Check's pipe */
        ck_abort_msg("the analysis refused an event: %d", error);
}

void scene_share_host(struct scene *scene, unsigned participant)
{
    scene_send(scene,
               (struct event){EVENT_PARTICIPANT, participant, .described.role = ROLE_RESPONDER});
}

void scene_fact(struct scene *scene, unsigned participant, const char *key, const char *value)
{
    const struct feed feed = {analysis_sink(scene->analysis), scene->names};

    ck_assert_int_eq(feed_fact(&feed, participant, key, "%s", value), 0);
}

void scene_open(struct scene *scene, struct series series, struct analysis_options options)
{
    *scene = (struct scene){.names = names_new(NAMES_DEFAULT_LIMIT), .series = series};
    options.top = options.top ?: ANALYSIS_DEFAULT_TOP;
    scene->analysis = analysis_new(scene->names, &options);
    for (unsigned participant = 0; participant < ROLE_COUNT; participant++) {
        scene_fact(scene, participant, FACT_TRACED, "yes");
        scene_fact(scene, participant, FACT_SOURCES, "irq,sched,fault,syscall");
    }
    scene_send(scene, (struct event){.type = EVENT_SERIES, .series = series});
}

void scene_close(struct scene *scene)
{
    report_free(&scene->report);
    analysis_free(scene->analysis);
    names_free(scene->names);
}

void scene_add(struct scene *scene, unsigned participant, struct span span)
{
    span.start_ns = on_clock_of(scene, participant, span.start_ns);
    span.end_ns = on_clock_of(scene, participant, span.end_ns);
    span.name = names_intern(scene->names, span.name);
    span.detail = names_intern(scene->names, span.detail);
    span.source = names_intern(scene->names, span.source);
    span.stack = names_intern(scene->names, span.stack);
    span.tid = span.tid ?: span.flags & SPAN_OCCUPANT ? 0 : THREAD_OF(participant);
    span.cpu = span.cpu ?: participant;
    scene_send(scene, (struct event){.type = EVENT_SPAN, .participant = participant, .span = span});
}

void scene_span(struct scene *scene, unsigned participant, enum kind kind, const char *name,
                uint64_t start_ns, uint64_t end_ns)
{
    scene_add(scene, participant, (struct span){start_ns, end_ns, name, .kind = kind});
}

void scene_gap(struct scene *scene, unsigned participant, uint64_t start_ns, uint64_t end_ns)
{
    const struct gap gap = {on_clock_of(scene, participant, start_ns),
                            on_clock_of(scene, participant, end_ns), THREAD_OF(participant)};

    scene_send(scene, (struct event){.type = EVENT_GAP, .participant = participant, .gap = gap});
}

void scene_preemption(struct scene *scene, unsigned participant, const char *task,
                      uint64_t start_ns, uint64_t end_ns)
{
    scene_gap(scene, participant, start_ns, end_ns);
    scene_add(scene, participant,
              (struct span){start_ns, end_ns, task, .flags = SPAN_OCCUPANT, .kind = KIND_PREEMPT});
    scene_add(
        scene, participant,
        (struct span){start_ns, end_ns, "run queue", .flags = SPAN_WAIT, .kind = KIND_PREEMPT});
}

void scene_iteration(struct scene *scene, unsigned participant, int64_t index, uint64_t start_ns,
                     uint64_t middle_ns, uint64_t end_ns, unsigned flags)
{
    const struct iteration iteration = {.index = index,
                                        .start_ns = on_clock_of(scene, participant, start_ns),
                                        .middle_ns = on_clock_of(scene, participant, middle_ns),
                                        .end_ns = on_clock_of(scene, participant, end_ns),
                                        .tid = THREAD_OF(participant),
                                        .cpu = participant,
                                        .flags = flags};

    scene_send(scene, (struct event){.type = EVENT_ITERATION,
                                     .participant = participant,
                                     .iteration = iteration});
}

void scene_snapshot(struct scene *scene, uint64_t median_ns)
{
    static struct histogram histogram;

    histogram = (struct histogram){0};
    histogram_add(&histogram, median_ns);
    scene_send(scene, (struct event){.type = EVENT_LATENCY, .latency = {.histogram = &histogram}});
}

void scene_sync(struct scene *scene, unsigned participant, int64_t next_index,
                uint64_t keep_from_ns)
{
    const struct sync sync = {keep_from_ns ? on_clock_of(scene, participant, keep_from_ns) : 0,
                              next_index, 0};

    scene_send(scene, (struct event){.type = EVENT_SYNC, .participant = participant, .sync = sync});
}

static bool outlier_adds_up(const struct outlier *outlier, uint64_t median_ns)
{
    uint64_t sum_ns = outlier->unexplained_ns;
    uint64_t previous_ns = UINT64_MAX;

    vector_for_each (cause, &outlier->causes) {
        if (!cause->ns || cause->ns > previous_ns || cause->traced_ns > cause->ns ||
            cause->ns > outlier->excess_ns)
            return false;
        sum_ns += previous_ns = cause->ns;
    }
    return sum_ns == outlier->excess_ns &&
           outlier->excess_ns == SATURATING_SUB(outlier->duration_ns, median_ns);
}

void assert_report_adds_up(const struct report *report)
{
    vector_for_each (result, &report->results) {
        uint64_t sum_ns = result->unexplained_ns;
        uint64_t previous_ns = UINT64_MAX;

        vector_for_each (total, &result->causes)
            sum_ns += total->ns;
        ck_assert_uint_eq(sum_ns, result->excess_ns);
        ck_assert_uint_le(result->unexplained_ns, result->excess_ns);
        vector_for_each (outlier, &result->outliers) {
            if (!outlier_adds_up(outlier, result->series.median_ns) ||
                outlier->duration_ns > previous_ns)
                ck_abort_msg("iteration %ld does not add up", (long)outlier->iteration);
            previous_ns = outlier->duration_ns;
        }
    }
}

const struct result *scene_finish(struct scene *scene)
{
    scene_snapshot(scene, scene->series.median_ns);
    scene_sync(scene, PARTICIPANT_LOCAL, INT64_MAX, 0);
    if (!scene->peer_silent)
        scene_sync(scene, PARTICIPANT_PEER, INT64_MAX, 0);
    ck_assert_int_eq(analysis_finish(scene->analysis, &scene->report), 0);
    ck_assert_uint_ge(scene->report.results.count, 1);
    assert_report_adds_up(&scene->report);
    return scene->report.results.items;
}

uint64_t blamed_ns(const struct outlier *outlier, unsigned participant, enum kind kind,
                   const char *name)
{
    uint64_t ns = 0;

    vector_for_each (cause, &outlier->causes)
        if (cause->culprit.participant == participant && cause->culprit.kind == kind &&
            (!name || text_equal(cause->culprit.name, name)))
            ns += cause->ns;
    return ns;
}
