#include "explain/analysis.h"

#include <errno.h>

#include "explain/attribution.h"
#include "explain/backlog.h"
#include "explain/job/job_report.h"
#include "explain/outlier_table.h"
#include "explain/own_sampling.h"
#include "explain/pending.h"
#include "explain/report_extras.h"
#include "explain/sample_counts.h"
#include "explain/unfinished.h"
#include "explain/view.h"

/* Of all results together. Beyond this, the shorter ones are summed up before the end. */
#define MAX_CANDIDATES 16384
#define MAX_CANDIDATES_OF_STREAM 4096 /* which announces them late, if at all */
#define MAX_PAUSES 1024

struct study {
    struct series series; /* its median_ns follows the snapshots */
    struct histogram *histogram;
    struct baseline baseline;
    struct baseline typical; /* of the references near the median */
    struct backlog backlog;
    struct outlier_table table;
    struct sample_counts samples;
    uint64_t warm_up_median_ns;
    uint64_t start_ns;
    uint64_t end_ns;
    struct pause_list pauses;
    uint64_t paused_ns;
    uint64_t open_count;
    uint64_t abandoned_count;
};

struct analysis {
    struct analysis_options options;
    struct names *names;
    struct cause_names cause_names;
    struct report report;
    struct pending pending;
    VECTOR(struct study) studies;
    struct sample_counts samples;
    struct attribution_scratch scratch;
    struct claims claims;
    struct outlier outlier;
    struct unfinished unfinished;
    struct job_log job;
    size_t candidates_size;
};

static const struct series *series_of(void *context, uint32_t id)
{
    return &((struct analysis *)context)->studies.items[id].series;
}

/* The first snapshot brings the true median, and by then the usual costs are known. */
static bool is_early(void *context, uint32_t id)
{
    const struct study *study = &((struct analysis *)context)->studies.items[id];

    return !study->histogram && !(study->series.flags & SERIES_INTERRUPTIONS);
}

/* A slow reference would teach its own cause; but a threshold may lie below the median. */
static bool is_typical(const struct series *series, const struct evidence *evidence)
{
    return (evidence->iteration.flags & ~ITERATION_SLOW) == ITERATION_REFERENCE &&
           !evidence->iteration.backlog_ns && !evidence_is_incomplete(evidence) &&
           !(series->flags & SERIES_INTERRUPTIONS) &&
           evidence_duration(evidence) <= MAX(series->threshold_ns, 2 * series->median_ns);
}

static bool is_near_median(const struct series *series, const struct evidence *evidence)
{
    uint64_t ns = evidence_duration(evidence);

    return series->shape != SHAPE_SPIN &&
           MAX(ns, series->median_ns) / 3 <= MIN(ns, series->median_ns) / 2;
}

static int learn(struct analysis *analysis, struct study *study,
                 const struct circumstances *circumstances, const struct evidence *reference)
{
    int error = attribution_learn(circumstances, reference, &analysis->scratch, &analysis->claims,
                                  &study->baseline);

    /* Without a tracer, the kernel's work would pass for the program's or the fabric's. */
    if (error || analysis->options.verdicts_only || !circumstances->parties[0].fully_traced ||
        !is_near_median(&study->series, reference))
        return error;
    return attribution_split(circumstances, reference, &analysis->scratch, &analysis->claims,
                             &study->typical);
}

static enum outlier_state state_of(const struct iteration *iteration)
{
    if (iteration->flags & ITERATION_ABANDONED)
        return OUTLIER_ABANDONED;
    return iteration->flags & ITERATION_OPEN ? OUTLIER_OPEN : OUTLIER_ENDED;
}

/* Whom an outlier of one result is announced to. */
struct audience {
    const struct analysis_options *options;
    const struct series *series;
};

static int announce(void *context, const struct outlier *outlier)
{
    const struct audience *audience = context;

    if (audience->options->on_outlier && !(audience->series->flags & SERIES_WITHDRAWN))
        audience->options->on_outlier(audience->options->context, audience->series, outlier);
    return 0;
}

/* The threshold has fallen below iterations that seemed normal in their time. */
static int raise_late(struct analysis *analysis, struct study *study)
{
    struct audience audience = {&analysis->options, &study->series};

    return candidates_take(&study->table.candidates, study->series.threshold_ns, UINT64_MAX,
                           study->series.median_ns, &(struct outlier_visitor){announce, &audience});
}

static int make_room(struct analysis *analysis)
{
    int error = 0;

    analysis->candidates_size = 0;
    vector_for_each (study, &analysis->studies) {
        struct candidates *candidates = &study->table.candidates;
        struct audience audience = {&analysis->options, &study->series};

        if (!error && candidates_size(candidates))
            error = analysis->options.verdicts_only
                        ? candidates_take(candidates, 0, candidates_middle_ns(candidates), 0, NULL)
                        : outlier_table_make_room(&study->table, &study->series,
                                                  &(struct outlier_visitor){announce, &audience});
        analysis->candidates_size += candidates_size(candidates);
    }
    return error;
}

static int keep_candidate(struct analysis *analysis, struct study *study, struct outlier *outlier,
                          const struct claims *claims)
{
    const struct series *series = &study->series;
    const char *sampling = analysis->cause_names.sampling;
    int error = 0;

    if (!outlier->duration_ns)
        return 0;
    if (analysis->options.on_timeline && outlier->duration_ns > series->threshold_ns)
        analysis->options.on_timeline(analysis->options.context, series, outlier);
    if (analysis->options.verdicts_only) {
        if (outlier->duration_ns > series->threshold_ns)
            return announce(&(struct audience){&analysis->options, series}, outlier);
        error = outlier->state == OUTLIER_OPEN
                    ? 0
                    : candidates_add(&study->table.candidates, outlier, claims);
    } else {
        if (outlier->duration_ns > series->threshold_ns &&
            !own_sampling_made(outlier, sampling, series->threshold_ns))
            vector_for_each (sample, &outlier->samples)
                error = error ?: sample_counts_add(&study->samples, sample);
        error = error ?: outlier_table_add(&study->table, series, outlier, claims);
    }
    analysis->candidates_size += 1 + claims->list.count;
    size_t limit = analysis->options.verdicts_only ? MAX_CANDIDATES_OF_STREAM : MAX_CANDIDATES;

    return error || analysis->candidates_size < limit ? error : make_room(analysis);
}

static bool is_in_view(const struct analysis *analysis, struct iteration iteration)
{
    iteration.start_ns -= iteration.backlog_ns;
    return view_has_iteration(&analysis->options, &iteration) &&
           (iteration.flags & ITERATION_OPEN ||
            iteration.end_ns - iteration.start_ns > analysis->options.threshold_ns);
}

static int keep(struct analysis *analysis, struct study *study, const struct iteration *iteration,
                struct outlier *outlier)
{
    if (!is_in_view(analysis, *iteration) || !view_has_cause(&analysis->options, outlier))
        return 0;
    if (!(iteration->flags & ITERATION_OPEN) || analysis->options.verdicts_only)
        return keep_candidate(analysis, study, outlier, &analysis->claims);
    int error =
        unfinished_add(&analysis->unfinished, iteration->series, outlier, &analysis->claims);

    if (error != -E2BIG)
        return error;
    losses_add(&analysis->report.losses, LOSS_UNTIMED, 1);
    return 0;
}

static int explain(struct analysis *analysis, struct study *study,
                   const struct circumstances *circumstances, struct evidence *evidence)
{
    struct outlier *outlier = &analysis->outlier;

    own_sampling_mark(evidence, analysis->cause_names.sampling);
    *outlier = (struct outlier){.iteration = evidence->iteration.index,
                                .start_ns = evidence->iteration.start_ns,
                                .duration_ns = evidence_duration(evidence),
                                .label = evidence->iteration.label,
                                .tid = evidence->iteration.tid,
                                .state = state_of(&evidence->iteration),
                                .incomplete = evidence_is_incomplete(evidence),
                                .causes = outlier->causes,
                                .timeline = evidence->spans,
                                .samples = evidence->samples};
    int error = attribution_claim(circumstances, evidence, &analysis->scratch, &analysis->claims);

    error = error ?: claims_settle(&analysis->claims, circumstances->series->median_ns, outlier);
    if (!error && study->series.flags & SERIES_PACED)
        error = backlog_inherit(&study->backlog, evidence->iteration.backlog_ns, &analysis->claims,
                                outlier);
    error = error ?: keep(analysis, study, &evidence->iteration, outlier);
    /* Whatever has not been kept is still the evidence's to free. */
    evidence->spans = outlier->timeline;
    evidence->samples = outlier->samples;
    return error;
}

static void describe_parties(const struct pending *pending, const struct iteration *iteration,
                             struct circumstances *circumstances)
{
    bool needs_syscalls = circumstances->series->flags & (SERIES_SOFT_TRANSPORT | SERIES_SOCKETS);

    circumstances->party_count = pending->party_count;
    circumstances->one_host = pending_is_on_one_host(pending);
    for (size_t place = 0; place < pending->party_count; place++) {
        const struct witness *witness = pending->parties[place];

        circumstances->parties[place] = (struct party){
            .overheads = &witness->overheads,
            .participant = witness->history.participant,
            .cpu = place ? witness->turns.cpu : iteration->cpu,
            .fully_traced =
                witness->sees_interruptions && (witness->sees_syscalls || !needs_syscalls),
        };
    }
}

static int judge(void *context, struct evidence *evidence)
{
    struct analysis *analysis = context;
    const struct iteration *iteration = &evidence->iteration;
    struct study *study = &analysis->studies.items[iteration->series];
    struct series series = study->series;
    struct circumstances circumstances = {
        .series = &series,
        .baseline = &study->baseline,
        .names = &analysis->cause_names,
    };
    int error = 0;

    series.median_ns = iteration->usual_ns ?: series.median_ns;
    describe_parties(&analysis->pending, iteration, &circumstances);
    if (is_typical(&series, evidence))
        error = learn(analysis, study, &circumstances, evidence);
    unfinished_supersede(&analysis->unfinished, iteration);
    if (!(iteration->flags & ITERATION_OPEN) && iteration->flags & ITERATION_ABANDONED)
        study->abandoned_count += view_has_iteration(&analysis->options, iteration);
    /* What the view leaves out may have delayed what it shows. */
    if (error || !(iteration->flags & (ITERATION_SLOW | ITERATION_OPEN)) ||
        !(series.flags & SERIES_PACED || is_in_view(analysis, *iteration)))
        return error;
    return explain(analysis, study, &circumstances, evidence);
}

struct analysis *analysis_new(struct names *names, const struct analysis_options *options)
{
    struct analysis *analysis = calloc(1, sizeof(*analysis));

    if (!analysis)
        return NULL;
    analysis->options = *options;
    analysis->names = names;
    analysis->cause_names = cause_names_of(names);
    sample_counts_init(&analysis->samples);
    unfinished_init(&analysis->unfinished);
    if (!pending_init(&analysis->pending,
                      &(struct pending_client){series_of, is_early, judge, analysis,
                                               &analysis->report.chains, names}))
        return analysis;
    analysis_free(analysis);
    return NULL;
}

static void set_median(struct study *study)
{
    bool measured = study->histogram && study->histogram->count;

    study->series.median_ns =
        measured ? histogram_percentile(study->histogram, 50) : study->warm_up_median_ns;
    if (study->series.flags & SERIES_INTERRUPTIONS)
        study->series.median_ns = 0;
}

static int add_series(struct analysis *analysis, const struct series *series)
{
    bool is_new = series->id == analysis->studies.count;

    if (is_new && vector_push(&analysis->studies, (struct study){0}))
        return -ENOMEM;
    struct study *study = &analysis->studies.items[series->id];
    if (is_new) {
        outlier_table_init(&study->table, analysis->options.top, analysis->names);
        sample_counts_init(&study->samples);
    }
    study->series = *series;
    study->series.threshold_ns = MAX(series->threshold_ns, analysis->options.threshold_ns);
    study->warm_up_median_ns = series->median_ns;
    set_median(study);
    return 0;
}

static int add_snapshot(struct analysis *analysis, const struct latency_snapshot *snapshot)
{
    struct study *study = &analysis->studies.items[snapshot->series];

    study->histogram = study->histogram ?: malloc(sizeof(*study->histogram));
    if (!study->histogram)
        return -ENOMEM;
    *study->histogram = *snapshot->histogram;
    set_median(study);
    return analysis->options.verdicts_only ? raise_late(analysis, study) : 0;
}

static int add_pause(struct analysis *analysis, const struct pause *pause)
{
    struct study *study = &analysis->studies.items[pause->series];

    study->paused_ns += pause->end_ns - pause->start_ns;
    return study->pauses.count < MAX_PAUSES ? vector_push(&study->pauses, *pause) : 0;
}

static void note_extent(struct analysis *analysis, const struct iteration *iteration)
{
    struct study *study = &analysis->studies.items[iteration->series];

    if (iteration->index < 0)
        return;
    study->start_ns =
        study->end_ns ? MIN(study->start_ns, iteration->start_ns) : iteration->start_ns;
    study->end_ns = MAX(study->end_ns, iteration->end_ns);
}

static int accept(void *context, const struct event *event)
{
    struct analysis *analysis = context;
    int error = 0;

    if (unlikely(!event_is_sound(event, analysis->studies.count))) {
        losses_add(&analysis->report.losses, LOSS_UNREADABLE, 1);
        return 0;
    }
    switch (event->type) {
    case EVENT_SPAN:
    case EVENT_GAP:
        break;
    case EVENT_ITERATION:
        if (event->participant == PARTICIPANT_LOCAL)
            note_extent(analysis, &event->iteration);
        break;
    case EVENT_SAMPLE:
        error = sample_counts_add(&analysis->samples, &event->sample);
        break;
    case EVENT_SERIES:
        return add_series(analysis, &event->series);
    case EVENT_PAUSE:
        return add_pause(analysis, &event->pause);
    case EVENT_LATENCY:
        return add_snapshot(analysis, &event->latency);
    case EVENT_ROW:
        return job_log_wants(event->row)
                   ? job_log_add(&analysis->job, event->row, &analysis->report)
                   : report_extras_add(&analysis->report, event);
    default:
        error = report_extras_add(&analysis->report, event);
    }
    return error ?: pending_add(&analysis->pending, event);
}

struct sink analysis_sink(struct analysis *analysis)
{
    return (struct sink){accept, analysis};
}

/* One that is above the threshold already counts with what it has reached, so `worst` is `max`. */
static int add_unfinished(struct analysis *analysis, struct unfinished_outlier *unfinished)
{
    struct study *study = &analysis->studies.items[unfinished->series];
    struct outlier *outlier = &unfinished->kept.outlier;

    study->open_count += outlier->state == OUTLIER_OPEN;
    study->abandoned_count += outlier->state == OUTLIER_ABANDONED;
    if (outlier->duration_ns <= study->series.threshold_ns)
        return 0;
    study->histogram = study->histogram ?: calloc(1, sizeof(*study->histogram));
    if (!study->histogram)
        return -ENOMEM;
    histogram_add(study->histogram, outlier->duration_ns);
    return claims_settle(&unfinished->kept.claims, study->series.median_ns, outlier)
               ?: keep_candidate(analysis, study, outlier, &unfinished->kept.claims);
}

static int add_all_unfinished(struct analysis *analysis)
{
    struct unfinished_list list = {0};
    int error = unfinished_take(&analysis->unfinished, &list);

    vector_for_each (unfinished, &list) {
        error = error ?: add_unfinished(analysis, unfinished);
        kept_outlier_free(&unfinished->kept);
    }
    vector_free(&list);
    return error;
}

static int conclude(struct analysis *analysis, struct study *study, struct result *result)
{
    struct audience audience = {&analysis->options, &result->series};
    bool is_whole =
        !view_is_narrowed(&analysis->options) && !(study->series.flags & SERIES_EXCERPT);

    *result =
        (struct result){.series = study->series,
                        .histogram = study->histogram ?: calloc(1, sizeof(struct histogram)),
                        .start_ns = study->start_ns,
                        .end_ns = study->end_ns,
                        .open_count = study->open_count,
                        .abandoned_count = study->abandoned_count + study->series.abandoned_count,
                        .paused_ns = study->paused_ns,
                        .pauses = study->pauses};
    study->pauses = (struct pause_list){0};
    study->histogram = NULL;
    if (!result->histogram)
        return -ENOMEM;
    result->latency = latency_of(result->histogram);
    if (analysis->options.verdicts_only)
        return 0;
    if (baseline_split(&study->typical, result->latency.p50, &result->typical))
        return -ENOMEM;
    return outlier_table_close(&study->table, is_whole,
                               &(struct outlier_visitor){announce, &audience}, result)
               ?: sample_counts_compare(&study->samples, &analysis->samples, result);
}

const struct report *analysis_report_so_far(const struct analysis *analysis)
{
    return &analysis->report;
}

int analysis_finish(struct analysis *analysis, struct report *report)
{
    int error = pending_finish(&analysis->pending) ?: add_all_unfinished(analysis);

    *report = analysis->report;
    analysis->report = (struct report){0};
    if (!error && analysis->job.rank_count)
        return job_report_fill(&analysis->job, &analysis->options, analysis->names, report);
    error = error ?: vector_reserve(&report->results, analysis->studies.count);
    for (size_t i = 0; i < analysis->studies.count && !error; i++)
        error = conclude(analysis, &analysis->studies.items[i],
                         &report->results.items[report->results.count++]);
    return error;
}

void analysis_free(struct analysis *analysis)
{
    if (!analysis)
        return;
    vector_for_each (study, &analysis->studies) {
        free(study->histogram);
        vector_free(&study->pauses);
        vector_free(&study->backlog.causes);
        baseline_free(&study->baseline);
        baseline_free(&study->typical);
        outlier_table_free(&study->table);
        sample_counts_free(&study->samples);
    }
    vector_free(&analysis->studies);
    vector_free(&analysis->claims.list);
    vector_free(&analysis->outlier.causes);
    attribution_scratch_free(&analysis->scratch);
    sample_counts_free(&analysis->samples);
    unfinished_free(&analysis->unfinished);
    job_log_free(&analysis->job);
    pending_free(&analysis->pending);
    report_free(&analysis->report);
    free(analysis);
}
