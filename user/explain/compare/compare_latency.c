#include <errno.h>

#include "base/format.h"
#include "base/text.h"
#include "explain/compare/compare.h"
#include "explain/compare/noise.h"

static const struct {
    const char *label;
    const char *key;
} percentile_names[SPREAD_PERCENTILES] = {
    {"p50", "p50"}, {"p99", "p99"}, {"p99.9", "p99_9"}, {"p99.99", "p99_99"}, {"max", "max"},
};

struct pair {
    const struct result *results[RUN_COUNT];
    const struct result_spread *spreads[RUN_COUNT];
};

/* Two runs of one result each are compared whatever their sizes and names. */
static struct result_spread *partner_of(const struct spread spreads[RUN_COUNT], enum run run,
                                        const struct result_spread *own)
{
    const struct spread *other = &spreads[!run];
    const struct series *series = &own->extent.series;

    if (spreads[run].results.count == 1 && other->results.count == 1)
        return other->results.items;
    vector_for_each (result, &other->results)
        if (text_equal(result->extent.series.name, series->name) &&
            result->extent.series.message_bytes == series->message_bytes)
            return result;
    return NULL;
}

void compare_agree_on_thresholds(struct spread spreads[RUN_COUNT], uint64_t at_least_ns)
{
    vector_for_each (before, &spreads[RUN_BEFORE].results) {
        struct result_spread *after = partner_of(spreads, RUN_BEFORE, before);

        if (after) {
            uint64_t higher_ns = MAX(before->threshold_ns, after->threshold_ns);

            before->threshold_ns = after->threshold_ns = MAX(higher_ns, at_least_ns);
        }
    }
}

static int add_figures(struct compared_result *compared, const struct pair *pair)
{
    struct compared_row mean = {.label = "mean", .name = "mean"};
    int error = 0;

    for (int run = 0; run < RUN_COUNT; run++)
        mean.runs[run] = noise_of_mean(pair->results[run]->histogram, pair->spreads[run]);
    for (int i = 0; i < SPREAD_PERCENTILES && !error; i++) {
        struct compared_row row = {percentile_names[i].label, .name = percentile_names[i].key};

        for (int run = 0; run < RUN_COUNT; run++)
            row.runs[run] = noise_of_percentile(pair->results[run]->histogram, pair->spreads[run],
                                                i, &pair->spreads[!run]->extent);
        error = vector_push(&compared->figures, row);
        if (!error && i == 0)
            error = vector_push(&compared->figures, mean);
    }
    return error;
}

static struct compared_row loss_row(const struct pair *pair, const char *label, const char *name,
                                    const struct time_slices *before,
                                    const struct time_slices *after)
{
    return (struct compared_row){
        .label = label,
        .name = name,
        .unit = UNIT_NS_PER_SECOND,
        .runs = {noise_of_loss(before, &pair->spreads[RUN_BEFORE]->extent),
                 noise_of_loss(after, &pair->spreads[RUN_AFTER]->extent)},
    };
}

static int add_cause(struct compared_result *compared, const struct pair *pair,
                     const struct culprit_key *key, struct names *names)
{
    struct culprit culprit = cause_key_culprit(key);
    char label[512];
    struct compared_row row =
        loss_row(pair, names_intern(names, culprit_describe(&culprit, label, sizeof(label))),
                 key->name, map_find(&pair->spreads[RUN_BEFORE]->causes, key),
                 map_find(&pair->spreads[RUN_AFTER]->causes, key));

    row.kind = kind_name(key->kind);
    row.detail = key->detail;
    row.source = key->source;
    row.side = side_name(key->participant);
    return vector_push(&compared->causes, row);
}

static int add_causes(struct compared_result *compared, const struct pair *pair,
                      struct names *names)
{
    const struct result_spread *before = pair->spreads[RUN_BEFORE];
    struct compared_row rest =
        loss_row(pair, "", NULL, &before->unexplained, &pair->spreads[RUN_AFTER]->unexplained);
    const void *key = NULL;

    for (int run = 0; run < RUN_COUNT; run++)
        for (size_t cursor = 0; map_next(&pair->spreads[run]->causes, &cursor, &key);)
            if ((run == RUN_BEFORE || !map_find(&before->causes, key)) &&
                add_cause(compared, pair, key, names))
                return -ENOMEM;
    rest.kind = "unexplained";
    if (rest.runs[RUN_BEFORE].value > 0 || rest.runs[RUN_AFTER].value > 0)
        return vector_push(&compared->causes, rest);
    return 0;
}

static int add_pair(struct comparison *comparison, const struct pair *pair, bool with_causes)
{
    const struct result_spread *after = pair->spreads[RUN_AFTER];
    struct compared_result compared = {
        .name = names_intern(comparison->names, after->extent.series.name),
        .message_bytes = after->extent.series.message_bytes,
        .threshold_ns = after->threshold_ns,
        .counted = "iterations",
        .counts = {pair->results[RUN_BEFORE]->latency.count,
                   pair->results[RUN_AFTER]->latency.count},
        .causes_title = "time lost in a second",
    };
    const char *lost = names_format(comparison->names, "lost in a second, above %s",
                                    format_duration(after->threshold_ns).text);

    if (add_figures(&compared, pair) ||
        vector_push(&compared.figures,
                    loss_row(pair, lost, "lost", &pair->spreads[RUN_BEFORE]->lost, &after->lost)) ||
        (with_causes && add_causes(&compared, pair, comparison->names))) {
        compared_result_free(&compared);
        return -ENOMEM;
    }
    return comparison_add(comparison, &compared);
}

static const struct result *result_of(const struct report *report,
                                      const struct result_spread *spread)
{
    vector_for_each (result, &report->results)
        if (spread && result->series.id == spread->extent.series.id && result->latency.count &&
            result->histogram)
            return result;
    return NULL;
}

static int note_unpaired(struct comparison *comparison, enum run run, const struct series *series)
{
    struct formatted size = format_bytes(series->message_bytes);

    return comparison_note(comparison, "only %s has a result for %s", comparison->files[run],
                           series->name ? series->name : size.text);
}

/* A cause that one run could not see would read as cured. */
static bool saw_alike(const struct report *const reports[RUN_COUNT])
{
    for (unsigned participant = 0; participant < reports[RUN_AFTER]->participants.count;
         participant++)
        if (!facts_get(report_facts(reports[RUN_BEFORE], participant), FACT_TRACED) !=
            !facts_get(report_facts(reports[RUN_AFTER], participant), FACT_TRACED))
            return false;
    return true;
}

int compare_latency(struct comparison *comparison, const struct report *const reports[RUN_COUNT],
                    const struct spread spreads[RUN_COUNT])
{
    bool with_causes = saw_alike(reports);
    int error = with_causes ? 0
                            : comparison_note(comparison, "the causes are not compared: an end "
                                                          "was traced in only one of the runs");

    for (int run = 0; run < RUN_COUNT; run++) {
        vector_for_each (own, &spreads[run].results) {
            struct pair pair = {0};

            pair.spreads[run] = own;
            pair.spreads[!run] = partner_of(spreads, run, own);
            for (int each = 0; each < RUN_COUNT; each++)
                pair.results[each] = result_of(reports[each], pair.spreads[each]);
            if (error || !pair.results[run])
                continue;
            if (!pair.results[!run])
                error = note_unpaired(comparison, run, &own->extent.series);
            else if (run == RUN_BEFORE)
                error = add_pair(comparison, &pair, with_causes);
        }
    }
    return error;
}
