#include "explain/job/job_report.h"

#include <errno.h>

#include "base/format.h"
#include "base/text.h"
#include "explain/cause_totals.h"
#include "explain/job/hang.h"
#include "explain/job/late_calls.h"
#include "explain/job/site_totals.h"
#include "explain/view.h"

#define MOST_CULPRITS 65536
#define MOST_DELAYS 5000

/* An outlier that may be listed. Only those that are get their causes a second time. */
struct entry {
    uint64_t duration_ns;
    struct step_ref call; /* for an open one, JOB_NONE and its place */
    uint32_t result;
};

struct root_key {
    struct step_ref root;
    uint64_t type;
};

struct builder {
    const struct analysis_options *options;
    struct report *report;
    struct lateness lateness;
    struct blamer blamer;
    struct site_results results;
    struct open_calls open;
    VECTOR(struct cause_totals) totals; /* of each result */
    struct cause_totals overall;
    VECTOR(struct entry) entries;
    struct map roots; /* all that each has cost */
};

static void init_totals(struct cause_totals *totals, struct names *names)
{
    cause_totals_init(totals, names);
    totals->max_culprits = MOST_CULPRITS;
}

/* The totals take an outlier's excess from its duration, which here is only one rank's. */
static int add_to_totals(struct cause_totals *totals, struct outlier outlier)
{
    int error = cause_totals_note_times(totals, &outlier, outlier.duration_ns);

    outlier.duration_ns = outlier.excess_ns;
    return error ?: cause_totals_add(totals, &outlier);
}

/* Returns 1 if the outlier is in the view. */
static int add_outlier(struct builder *builder, const struct job_site *site,
                       const struct outlier *outlier, struct step_ref call)
{
    int place = site_results_find(&builder->results, site);

    while (place >= 0 && builder->totals.count <= (size_t)place) {
        if (vector_push(&builder->totals, (struct cause_totals){0}))
            return -ENOMEM;
        init_totals(&builder->totals.items[builder->totals.count - 1], builder->results.names);
    }
    if (place < 0)
        return place;
    struct result *result = &builder->report->results.items[place];
    uint64_t *threshold_ns = &result->series.threshold_ns;

    /* The sites of a killed job were last summed up before its end. */
    if (outlier->duration_ns > result->histogram->max)
        histogram_add(result->histogram, outlier->duration_ns);
    *threshold_ns = MIN(*threshold_ns ?: UINT64_MAX, MAX(outlier->duration_ns, 2) - 1);
    result->open_count += outlier->state == OUTLIER_OPEN;
    if (!outlier->excess_ns || !view_shows(builder->options, outlier))
        return 0;
    return add_to_totals(&builder->totals.items[place], *outlier) ?: add_to_totals(&builder->overall, *outlier)
           ?: vector_push(&builder->entries, (struct entry){outlier->duration_ns, call, (uint32_t)place}) ?: 1;
}

static int add_roots(struct builder *builder)
{
    vector_for_each (of_call, &builder->blamer.sums) {
        const struct part *part = &of_call->part;

        if (part->type != PART_LOST && part->type != PART_LATE)
            continue;
        struct part *sum = map_insert(&builder->roots, &(struct root_key){part->root, part->type});

        if (!sum)
            return -ENOMEM;
        *sum = (struct part){part->root, sum->ns + part->ns, part->late_rank, part->type};
    }
    return 0;
}

static int add_outliers(struct builder *builder)
{
    const struct job_log *log = builder->lateness.log;
    struct outlier outlier = {0};
    int outcome = 0;

    vector_for_each (call, &builder->lateness.calls) {
        if (outcome < 0 || !late_call_leads(&builder->lateness, call->step))
            continue;
        const struct job_site *site =
            job_log_site(log, call->step.rank, job_log_step(log, call->step)->site);

        outcome = late_call_blame(&builder->blamer, call->step, &outlier)
                      ?: add_outlier(builder, site, &outlier, call->step);
        outcome = outcome > 0 ? add_roots(builder) : outcome;
    }
    outlier_free(&outlier);
    for (uint32_t i = 0; i < builder->open.count && outcome >= 0; i++)
        outcome = add_outlier(builder, builder->open.items[i].site, &builder->open.items[i].outlier,
                              (struct step_ref){JOB_NONE, i});
    return MIN(outcome, 0);
}

static int longest_first(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;

    return COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(a->call.rank, b->call.rank) ?: COMPARE(a->call.index, b->call.index);
}

static int list_outliers(struct builder *builder)
{
    vector_sort(&builder->entries, longest_first);
    vector_for_each (entry, &builder->entries) {
        struct result *result = &builder->report->results.items[entry->result];
        struct outlier outlier = {0};
        int error = 0;

        if (result->outliers.count >= MAX(builder->options->top, builder->options->listed))
            continue;
        if (is_step(entry->call)) {
            error = late_call_blame(&builder->blamer, entry->call, &outlier);
        } else {
            outlier = builder->open.items[entry->call.index].outlier;
            builder->open.items[entry->call.index].outlier = (struct outlier){0};
        }
        if (error || vector_push(&result->outliers, outlier)) {
            outlier_free(&outlier);
            return -ENOMEM;
        }
    }
    return 0;
}

static int costliest_first(const void *left, const void *right)
{
    const struct job_delay *a = left;
    const struct job_delay *b = right;

    return COMPARE(b->cost_ns, a->cost_ns) ?: COMPARE(a->start_ns, b->start_ns) ?: culprit_compare(&a->culprit, &b->culprit);
}

static int list_delays(struct builder *builder, struct job *job)
{
    size_t cursor = 0;

    for (const struct part *sum; (sum = map_next(&builder->roots, &cursor, NULL));) {
        const struct cause cause = late_call_root(&builder->blamer, sum);

        if (vector_push(&job->delays,
                        (struct job_delay){cause.culprit, cause.start_ns, cause.ns, sum->ns}))
            return -ENOMEM;
    }
    vector_sort(&job->delays, costliest_first);
    job->delays.count = MIN(job->delays.count, MOST_DELAYS);
    return 0;
}

static int by_cost(const void *left, const void *right)
{
    const struct result *a = left;
    const struct result *b = right;

    return COMPARE(b->excess_ns, a->excess_ns) ?: COMPARE(b->latency.count, a->latency.count) ?: text_compare(a->series.name, b->series.name);
}

static int close_results(struct builder *builder, struct job *job)
{
    int error = cause_totals_close(&builder->overall, &job->overall);

    vector_for_each (result, &builder->report->results) {
        struct series *series = &result->series;

        result->start_ns = job->overall.start_ns;
        result->end_ns = job->overall.end_ns;
        if (!error && series->id < builder->totals.count)
            error = cause_totals_close(&builder->totals.items[series->id], result);
        result->latency = latency_of(result->histogram);
        result->latency.count = MAX(result->latency.count, result->outlier_count);
        series->median_ns = result->latency.p50;
        series->threshold_ns =
            MAX(series->threshold_ns ?: result->latency.max, builder->options->threshold_ns);
        job->overall.latency.count += result->latency.count;
    }
    job->overall.series.threshold_ns = builder->options->threshold_ns;
    vector_sort(&builder->report->results, by_cost);
    vector_for_each (result, &builder->report->results)
        result->series.id = (uint32_t)(result - builder->report->results.items);
    return error;
}

static int describe_job(const struct job_log *log, struct names *names, struct report *report)
{
    struct job *job = report->job;
    const struct facts *facts = report_facts(report, PARTICIPANT_LOCAL);

    *job =
        (struct job){.rank_count = log->rank_count, .is_finished = true, .floor_ns = log->floor_ns};
    job->overall.start_ns = job->overall.end_ns = log->nodes.items->origin_ns;
    vector_for_each (node, &log->nodes) {
        job->host_count++;
        job->is_finished &= node->is_finished;
        job->overall.end_ns =
            MAX(job->overall.end_ns,
                job->overall.start_ns +
                    (node->origin_ns ? SATURATING_SUB(node->now_ns, node->origin_ns) : 0));
    }
    vector_for_each (rank, &log->ranks)
        job->recorded_count += rank->is_known;
    losses_add(&report->losses, LOSS_PROCESSES, job->rank_count - job->recorded_count);
    const char *headline =
        names_format(names, "%s  %s rank%s on %s host%s  %s",
                     facts_get(facts, FACT_JOB_PROGRAM) ?: "?", format_count(job->rank_count).text,
                     text_plural(job->rank_count), format_count(job->host_count).text,
                     text_plural(job->host_count), facts_get(facts, FACT_JOB_LIBRARY) ?: "MPI");

    return members_add(
        &report->participants,
        &(struct event){EVENT_FACT, .fact = {names_intern(names, FACT_HEADLINE), headline}});
}

static void free_builder(struct builder *builder)
{
    lateness_free(&builder->lateness);
    blamer_free(&builder->blamer);
    map_free(&builder->results.by_name);
    vector_for_each (call, &builder->open)
        outlier_free(&call->outlier);
    vector_free(&builder->open);
    vector_for_each (totals, &builder->totals)
        cause_totals_free(totals);
    vector_free(&builder->totals);
    cause_totals_free(&builder->overall);
    vector_free(&builder->entries);
    map_free(&builder->roots);
}

int job_report_fill(struct job_log *log, const struct analysis_options *options,
                    struct names *names, struct report *report)
{
    struct builder builder = {
        options, report,
        .blamer = {&builder.lateness, report, names, .places = MAP_OF(uintptr_t, const char *)},
        .results = {report, names, MAP_OF(const char *, int)},
        .roots = MAP_OF(struct root_key, struct part)};
    struct job *job = report->job = calloc(1, sizeof(*job));

    if (!job)
        return -ENOMEM;
    init_totals(&builder.overall, names);
    int error = describe_job(log, names, report) ?: site_results_fill(&builder.results, log);

    error = error ?: lateness_follow(&builder.lateness, log);
    if (!error && !job->is_finished)
        error = hang_explain(log, names, job, &builder.open);
    error = error ?: add_outliers(&builder) ?: list_outliers(&builder);
    error = error ?: list_delays(&builder, job) ?: close_results(&builder, job);
    free_builder(&builder);
    return error;
}
