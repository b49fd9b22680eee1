#include "model/scope.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

#define FACT_WORDS "view.outliers"
#define FACT_FROM "view.from_ns"
#define FACT_TO "view.to_ns"

int scope_send(const struct feed *feed, const struct scope *scope)
{
    if (!scope->words)
        return 0;
    return feed_fact(feed, PARTICIPANT_LOCAL, FACT_WORDS, "%s", scope->words)
               ?: feed_fact(feed, PARTICIPANT_LOCAL, FACT_FROM, "%" PRIu64, scope->from_ns)
               ?: feed_fact(feed, PARTICIPANT_LOCAL, FACT_TO, "%" PRIu64, scope->to_ns);
}

struct scope scope_of(const struct report *report)
{
    const struct facts *facts = report_facts(report, PARTICIPANT_LOCAL);
    bool is_excerpt = report->results.count && report->results.items->series.flags & SERIES_EXCERPT;

    return (struct scope){facts_get(facts, FACT_WORDS) ?: (is_excerpt ? "in this excerpt" : NULL),
                          (uint64_t)facts_get_number(facts, FACT_FROM, 0),
                          (uint64_t)facts_get_number(facts, FACT_TO, 0)};
}

static struct covered clip(const struct scope *scope, uint64_t start_ns, uint64_t end_ns)
{
    start_ns = MAX(start_ns, scope->from_ns);
    end_ns = MAX(scope->to_ns ? MIN(end_ns, scope->to_ns) : end_ns, start_ns);
    return (struct covered){start_ns, end_ns, end_ns - start_ns};
}

/* A result lists its first pauses only. The others count as evenly spread over the rest of it. */
static uint64_t paused_in(const struct scope *scope, const struct result *result)
{
    uint64_t unlisted_ns = result->paused_ns;
    uint64_t rest_from_ns = result->start_ns;
    uint64_t ns = 0;

    vector_for_each (pause, &result->pauses) {
        ns +=
            clip(scope, MAX(pause->start_ns, result->start_ns), MIN(pause->end_ns, result->end_ns))
                .ns;
        unlisted_ns = SATURATING_SUB(unlisted_ns, pause->end_ns - pause->start_ns);
        rest_from_ns = MAX(rest_from_ns, pause->end_ns);
    }
    if (rest_from_ns >= result->end_ns)
        return ns;
    return ns + (uint64_t)((unsigned __int128)unlisted_ns *
                           clip(scope, rest_from_ns, result->end_ns).ns /
                           (result->end_ns - rest_from_ns));
}

struct covered scope_of_result(const struct report *report, const struct result *result)
{
    struct scope scope = scope_of(report);
    struct covered covered = clip(&scope, result->start_ns, result->end_ns);

    covered.ns = SATURATING_SUB(covered.ns, paused_in(&scope, result));
    return covered;
}

struct covered scope_of_results(const struct report *report)
{
    struct scope scope = scope_of(report);
    uint64_t start_ns = UINT64_MAX;
    uint64_t end_ns = 0;
    uint64_t paused_ns = 0;

    vector_for_each (result, &report->results) {
        if (result->end_ns) {
            start_ns = MIN(start_ns, result->start_ns);
            end_ns = MAX(end_ns, result->end_ns);
            paused_ns += paused_in(&scope, result);
        }
    }
    struct covered covered = clip(&scope, start_ns, end_ns);
    covered.ns = SATURATING_SUB(covered.ns, paused_ns);
    return covered;
}

const char *scope_of_test(const struct report *report, const struct result *result, char *out,
                          size_t size)
{
    const struct facts *facts = report_facts(report, PARTICIPANT_LOCAL);
    const char *headline = facts_get(facts, FACT_HEADLINE);
    const char *peer = facts_get(report_facts(report, PARTICIPANT_PEER), FACT_HOSTNAME);
    char connection[16] = "";
    char operation[16] = "";

    if (result->series.shape > SHAPE_ONE_SIDED || !result->latency.count ||
        !scope_of_result(report, result).ns || scope_of(report).words)
        return NULL;
    /* Only the headline has these two, as in "mlx5_0:1  RC write". */
    if (headline && result->series.flags & SERIES_VERBS)
        sscanf(headline, "%*s %15s %15s", connection, operation);
    snprintf(out, size, "%.32s %s %s %llu %d %d", facts_get(facts, FACT_TRANSPORT) ?: "",
             connection, operation, (unsigned long long)result->series.message_bytes,
             result->series.flags & SERIES_SLEEPS,
             text_equal(peer, facts_get(facts, FACT_HOSTNAME)));
    return out;
}
