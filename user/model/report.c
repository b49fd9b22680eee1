#include "model/report.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"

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

bool culprit_same(const struct culprit *a, const struct culprit *b)
{
    return a->kind == b->kind && a->participant == b->participant && a->self == b->self &&
           a->name == b->name && a->detail == b->detail && a->source == b->source &&
           a->mechanism == b->mechanism;
}

int culprit_compare(const struct culprit *a, const struct culprit *b)
{
    const int orders[] = {
        COMPARE(a->kind, b->kind),          text_compare(a->name, b->name),
        text_compare(a->detail, b->detail), text_compare(a->source, b->source),
        COMPARE(a->self, b->self),          COMPARE(a->participant, b->participant),
        COMPARE(a->mechanism, b->mechanism)};

    for (size_t i = 0; i < ARRAY_SIZE(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

char *culprit_describe(const struct culprit *culprit, char *out, size_t size)
{
    const char *name = culprit->name ? culprit->name : kind_name(culprit->kind);
    const struct kind_info *kind = kind_info(culprit->kind);
    char detail[256] = "";
    char source[128] = "";
    char pid[32] = "";

    if (culprit->detail && !text_equal(name, NAME_SCHEDULER_TICK))
        snprintf(detail, sizeof(detail), kind->runs_detail ? " running %s" : " (%s)",
                 culprit->detail);
    if (culprit->source)
        snprintf(source, sizeof(source), "%s%s", kind->source_words, culprit->source);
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
        vector_free(&result->pauses);
        vector_free(&result->causes);
        vector_free(&result->samples);
        free(result->histogram);
    }
    members_free(&report->participants);
    vector_free(&report->results);
    vector_free(&report->advice);
    vector_free(&report->counters);
    vector_free(&report->notes);
    vector_free(&report->rows);
}
