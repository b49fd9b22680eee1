#include "model/report.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "model/job.h"

struct member *members_need(struct members *members, unsigned id)
{
    while (members->count <= id) {
        const struct member member = {.described = participant_apart((unsigned)members->count)};

        if (vector_push(members, member))
            return NULL;
    }
    return &members->items[id];
}

int members_add(struct members *members, const struct event *event)
{
    struct member *member = members_need(members, event->participant);

    if (!member)
        return -ENOMEM;
    if (event->type == EVENT_PARTICIPANT)
        member->described = event->described;
    return event->type == EVENT_FACT ? facts_set(&member->facts, event->fact) : 0;
}

void members_free(struct members *members)
{
    vector_for_each (member, members)
        facts_free(&member->facts);
    vector_free(members);
}

const struct facts *report_facts(const struct report *report, unsigned participant)
{
    static const struct facts none;

    return participant < report->participants.count ? &report->participants.items[participant].facts
                                                    : &none;
}

struct participant report_participant(const struct report *report, unsigned participant)
{
    return participant < report->participants.count
               ? report->participants.items[participant].described
               : participant_apart(participant);
}

const char *report_host(const struct report *report, unsigned participant)
{
    return facts_get(report_facts(report, report_participant(report, participant).host),
                     FACT_HOSTNAME);
}

const char *outlier_state_name(enum outlier_state state)
{
    static const char *const names[] = {
        [OUTLIER_ENDED] = "ended", [OUTLIER_OPEN] = "open", [OUTLIER_ABANDONED] = "abandoned"};

    return names[state];
}

struct latency latency_of(const struct histogram *histogram)
{
    return (struct latency){
        .count = histogram->count,
        .min = histogram->min,
        .p50 = histogram_percentile(histogram, 50),
        .mean = (uint64_t)llround(histogram_mean(histogram)),
        .stddev = (uint64_t)llround(histogram_stddev(histogram)),
        .p99 = histogram_percentile(histogram, 99),
        .p99_9 = histogram_percentile(histogram, 99.9),
        .max = histogram->max,
    };
}

const struct result *report_result(const struct report *report, uint32_t series)
{
    /* Results are in the order of their ids, of which some may be missing. */
    for (size_t place = MIN((size_t)series + 1, report->results.count); place-- > 0;)
        if (report->results.items[place].series.id <= series)
            return report->results.items[place].series.id == series ? &report->results.items[place]
                                                                    : NULL;
    return NULL;
}

void outlier_free(struct outlier *outlier)
{
    vector_free(&outlier->causes);
    vector_free(&outlier->timeline);
    vector_free(&outlier->samples);
}

void result_free(struct result *result)
{
    vector_for_each (outlier, &result->outliers)
        outlier_free(outlier);
    vector_free(&result->outliers);
    vector_free(&result->pauses);
    vector_free(&result->causes);
    vector_free(&result->typical);
    vector_free(&result->samples);
    free(result->histogram);
}

void report_free(struct report *report)
{
    vector_for_each (result, &report->results)
        result_free(result);
    job_free(report->job);
    chains_free(&report->chains);
    members_free(&report->participants);
    vector_free(&report->results);
    vector_free(&report->advice);
    vector_free(&report->counters);
    vector_free(&report->notes);
    vector_free(&report->rows);
}
