#include "model/report.h"

#include <math.h>
#include <stdio.h>

#include "base/text.h"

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

bool culprit_same(const struct culprit *a, const struct culprit *b)
{
    return a->kind == b->kind && a->side == b->side && a->self == b->self && a->name == b->name &&
           a->detail == b->detail && a->source == b->source;
}

int culprit_compare(const struct culprit *a, const struct culprit *b)
{
    const int orders[] = {COMPARE(a->kind, b->kind),          text_compare(a->name, b->name),
                          text_compare(a->detail, b->detail), text_compare(a->source, b->source),
                          COMPARE(a->self, b->self),          COMPARE(a->side, b->side)};

    for (size_t i = 0; i < ARRAY_SIZE(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static const char *source_verb(enum kind kind)
{
    switch (kind) {
    case KIND_IPI:
        return " sent by ";
    case KIND_STOPPED:
        return " from ";
    case KIND_BLOCKED:
        return ", woken by ";
    default:
        return " for ";
    }
}

char *culprit_describe(const struct culprit *culprit, char *out, size_t size)
{
    const char *name = culprit->name ? culprit->name : kind_name(culprit->kind);
    bool runs_work = culprit->kind == KIND_PREEMPT || culprit->kind == KIND_SOFTIRQ;
    char detail[256] = "";
    char source[128] = "";
    char pid[32] = "";

    if (culprit->detail && !text_equal(name, NAME_SCHEDULER_TICK))
        snprintf(detail, sizeof(detail), runs_work ? " running %s" : " (%s)", culprit->detail);
    if (culprit->source)
        snprintf(source, sizeof(source), "%s%s", source_verb(culprit->kind), culprit->source);
    if (culprit->pid && (culprit->source || !culprit->detail))
        snprintf(pid, sizeof(pid), " (pid %u)", culprit->pid);
    snprintf(out, size, "%s%s%s%s%s", name, detail, source, pid,
             culprit->self ? " [whylat itself]" : "");
    return out;
}

void outlier_free(struct outlier *outlier)
{
    vector_free(&outlier->causes);
    vector_free(&outlier->timeline);
    vector_free(&outlier->samples);
}

void report_free(struct report *report)
{
    vector_for_each (result, &report->results) {
        vector_for_each (outlier, &result->outliers)
            outlier_free(outlier);
        vector_free(&result->outliers);
        vector_free(&result->causes);
        vector_free(&result->samples);
        free(result->histogram);
    }
    for (int side = 0; side < SIDE_COUNT; side++)
        facts_free(&report->facts[side]);
    vector_free(&report->results);
    vector_free(&report->advice);
    vector_free(&report->counters);
    vector_free(&report->notes);
    vector_free(&report->rows);
}
