#include "explain/budget.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/format.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"

static const struct budget named_figures[] = {
    {"min", BUDGET_PERCENTILE, 0, 0},   {"median", BUDGET_PERCENTILE, 50, 0},
    {"max", BUDGET_PERCENTILE, 100, 0}, {"mean", BUDGET_MEAN, 0, 0},
    {"stddev", BUDGET_STDDEV, 0, 0},
};

static int parse_figure(char *label, struct budget *budget)
{
    char *rest = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(named_figures); i++) {
        if (strcasecmp(label, named_figures[i].label) == 0) {
            *budget = named_figures[i];
            return 0;
        }
    }
    /* The JSON key is p99_9. */
    char *underscore = strchr(label, '_');
    if (underscore)
        *underscore = '.';
    if (label[0] == 'P')
        label[0] = 'p';
    if (label[0] != 'p' || strlen(label) >= sizeof(budget->label) ||
        label[1 + strspn(label + 1, "0123456789.")])
        return -EINVAL;
    *budget = (struct budget){.figure = BUDGET_PERCENTILE, .percent = strtod(label + 1, &rest)};
    text_copy(budget->label, sizeof(budget->label), label);
    return rest == label + 1 || *rest || budget->percent > 100 ? -EINVAL : 0;
}

int budgets_parse(struct budgets *budgets, const char *text)
{
    do {
        size_t length = strcspn(text, ",");
        char item[64];
        char label[PARSE_TEXT_LIMIT];

        /* The comma of "1,000us" separates no budgets. */
        while (text[length] && parse_group_length(text + length))
            length += 1 + strcspn(text + length + 1, ",");
        if (length >= sizeof(item))
            return -EINVAL;
        if (budgets->count == BUDGETS_MAX)
            return -E2BIG;
        text_copy(item, length + 1, text);
        text += length;

        struct budget *budget = &budgets->items[budgets->count];
        char *limit = item;
        if (parse_word(strsep(&limit, "="), label) || parse_figure(label, budget) || !limit ||
            parse_duration(limit, 0, &budget->limit_ns))
            return -EINVAL;
        budgets->count++;
    } while (*text++);
    return 0;
}

uint64_t budget_figure_ns(const struct budget *budget, const struct latency *latency,
                          uint64_t percentile_ns)
{
    if (budget->figure == BUDGET_MEAN)
        return latency->mean;
    return budget->figure == BUDGET_STDDEV ? latency->stddev : percentile_ns;
}

static bool budget_met(const struct budget *budget, const struct result *result, const char *whose)
{
    uint64_t ns = budget_figure_ns(budget, &result->latency,
                                   histogram_percentile(result->histogram, budget->percent));

    if (ns > budget->limit_ns)
        log_error("over budget: %s%s is %s, %s above the limit of %s", whose, budget->label,
                  format_duration(ns).text, format_duration(ns - budget->limit_ns).text,
                  format_duration(budget->limit_ns).text);
    return ns <= budget->limit_ns;
}

bool budgets_met(const struct budgets *budgets, const struct report *report)
{
    const char *host = facts_get(report_facts(report, PARTICIPANT_LOCAL), FACT_HOSTNAME);
    bool measured = false;
    bool met = true;

    vector_for_each (result, &report->results) {
        const char *name = result->series.name;
        bool named = name || report->results.count > 1;
        char whose[256];

        if (!result->latency.count || !result->histogram)
            continue;
        measured = true;
        struct formatted size = format_bytes(result->series.message_bytes);
        snprintf(whose, sizeof(whose), "%.80s%s%.80s%s", host ? host : "", host ? ": " : "",
                 named ? (name ? name : size.text) : "", named ? ": " : "");
        for (size_t i = 0; i < budgets->count; i++)
            met &= budget_met(&budgets->items[i], result, whose);
    }
    struct losses missing = losses_against_budget(&report->losses);

    if (budgets->count && losses_total(&missing))
        return log_failure(false, "over budget: %.80s%sevidence is missing (%s)", host ?: "",
                           host ? ": " : "", losses_describe(&missing).text);
    if (budgets->count && !measured)
        return log_failure(false,
                           "over budget: no latency was measured, so none can be vouched for");
    return met;
}
