#include "model/scope.h"

#include <inttypes.h>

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

struct covered scope_clip(const struct scope *scope, uint64_t start_ns, uint64_t end_ns)
{
    start_ns = MAX(start_ns, scope->from_ns);
    end_ns = scope->to_ns ? MIN(end_ns, scope->to_ns) : end_ns;
    return (struct covered){start_ns, SATURATING_SUB(end_ns, start_ns)};
}

struct covered scope_of_result(const struct report *report, const struct result *result)
{
    struct scope scope = scope_of(report);

    return scope_clip(&scope, result->start_ns, result->end_ns);
}
