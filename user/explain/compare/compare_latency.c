#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/format.h"
#include "base/text.h"
#include "explain/compare/cause_key.h"
#include "explain/compare/compare.h"
#include "explain/compare/noise.h"
#include "model/host_keys.h"

static const struct {
    const char *label;
    const char *key;
} percentile_names[SPREAD_PERCENTILES] = {
    {"p50", "p50"}, {"p99", "p99"}, {"p99.9", "p99_9"}, {"p99.99", "p99_99"}, {"max", FIGURE_MAX},
};

struct pair {
    const struct result *results[RUN_COUNT];
    const struct result_spread *spreads[RUN_COUNT];
    struct noise_input noise[RUN_COUNT];
    /* In a second: how much more than it shows any cause may have lost, for all that is known. */
    double hidden_ns[RUN_COUNT];
};

/* Two runs of one result each are compared whatever their sizes and names. */
static const struct result_spread *
partner_of(const struct spread *all, const struct result_spread *own, const struct spread *other)
{
    const struct series *series = &own->extent.series;

    if (all->results.count == 1 && other->results.count == 1)
        return other->results.items;
    vector_for_each (result, &other->results)
        if (text_equal(result->extent.series.name, series->name) &&
            result->extent.series.message_bytes == series->message_bytes)
            return result;
    return NULL;
}

void compare_raise_thresholds(struct spread *own, const struct spread *other, uint64_t at_least_ns)
{
    vector_for_each (result, &own->results) {
        const struct result_spread *partner = partner_of(own, result, other);
        uint64_t least_ns = MAX(partner ? partner->threshold_ns : 0, at_least_ns);

        result->threshold_ns = MAX(result->threshold_ns, least_ns);
    }
}

static int add_figures(struct compared_result *compared, const struct pair *pair)
{
    struct compared_row mean = {.label = "mean", .name = "mean"};
    int error = 0;

    for (int run = 0; run < RUN_COUNT; run++)
        mean.runs[run] = noise_of_mean(&pair->noise[run]);
    for (int i = 0; i < SPREAD_PERCENTILES && !error; i++) {
        struct compared_row row = {percentile_names[i].label, .name = percentile_names[i].key};

        for (int run = 0; run < RUN_COUNT; run++)
            row.runs[run] = noise_of_percentile(&pair->noise[run], i);
        error = vector_push(&compared->figures, row);
        if (!error && i == 0)
            error = vector_push(&compared->figures, mean);
    }
    return error;
}

/* Slow iterations that left no record count in all that was lost, and may be any cause's. */
static int add_all_lost(struct comparison *comparison, struct compared_result *compared,
                        struct pair *pair)
{
    struct compared_row row = {
        .label = names_format(comparison->names, "lost in a second, above %s",
                              format_duration(compared->threshold_ns).text),
        .name = FIGURE_LOST,
        .unit = UNIT_NS_PER_SECOND,
    };

    for (int run = 0; run < RUN_COUNT; run++) {
        const struct result_spread *spread = pair->spreads[run];
        double per_second = 1 / fmax(extent_seconds(&spread->extent), 1e-9);
        double unrecorded_ns = spread_unrecorded_ns(spread, pair->results[run]->histogram);
        double unknown_ns = unrecorded_ns + spread->incomplete_ns;

        row.runs[run] = noise_of_all_lost(&pair->noise[run]);
        row.runs[run].value += unrecorded_ns * per_second;
        row.runs[run].high += unrecorded_ns * per_second;
        pair->hidden_ns[run] = unknown_ns * per_second;
        if (unknown_ns > 0 &&
            comparison_note(comparison, "%s has no evidence for %s of its lost time",
                            comparison->files[run], format_duration((uint64_t)unknown_ns).text))
            return -ENOMEM;
    }
    double floor_ns = noise_floor(row.runs);
    for (int run = 0; run < RUN_COUNT; run++)
        pair->hidden_ns[run] += floor_ns;
    return vector_push(&compared->figures, row);
}

/* A NULL key stands for the unexplained time. */
static struct compared_row cause_row(const struct pair *pair, const struct culprit_key *key)
{
    struct compared_row row = {.label = "", .kind = "unexplained", .unit = UNIT_NS_PER_SECOND};

    for (int run = 0; run < RUN_COUNT; run++) {
        const struct result_spread *spread = pair->spreads[run];
        const struct lost_time *lost = key ? map_find(&spread->causes, key) : &spread->unexplained;

        if (lost)
            row.runs[run] =
                noise_of_cause(&pair->noise[run], lost, key && cause_key_has_culprit(key));
        row.runs[run].high += pair->hidden_ns[run];
        row.made_worst[run] = key && !memcmp(key, &spread->worst_cause, sizeof(*key));
    }
    return row;
}

static int add_cause(struct compared_result *compared, const struct pair *pair,
                     const struct culprit_key *key, struct names *names)
{
    struct culprit culprit = cause_key_culprit(key);
    char label[512];
    struct compared_row row = cause_row(pair, key);

    row.label = names_intern(names, culprit_describe(&culprit, label, sizeof(label)));
    row.name = key->name;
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
    struct compared_row rest = cause_row(pair, NULL);
    const void *key = NULL;

    for (int run = 0; run < RUN_COUNT; run++)
        for (size_t cursor = 0; map_next(&pair->spreads[run]->causes, &cursor, &key);)
            if ((run == RUN_BEFORE || !map_find(&before->causes, key)) &&
                add_cause(compared, pair, key, names))
                return -ENOMEM;
    if (rest.runs[RUN_BEFORE].value > 0 || rest.runs[RUN_AFTER].value > 0)
        return vector_push(&compared->causes, rest);
    return 0;
}

static int note_moved_thresholds(struct comparison *comparison, const struct pair *pair)
{
    for (int run = 0; run < RUN_COUNT; run++) {
        const struct extent *extent = &pair->spreads[run]->extent;
        uint64_t held_ns = extent_threshold_ns(extent);

        if (held_ns > extent->series.threshold_ns && held_ns == pair->spreads[run]->threshold_ns)
            return comparison_note(
                comparison,
                "the threshold of %s%s%s moved, and only %s held throughout; record with "
                "--threshold to compare shorter outliers",
                extent->series.name ?: "", extent->series.name ? " in " : "",
                comparison->files[run], format_duration(held_ns).text);
    }
    return 0;
}

static uint64_t typical_ns(const struct result *result, const struct culprit_key *key,
                           struct names *names)
{
    uint64_t ns = 0;

    vector_for_each (part, &result->typical) {
        const struct culprit_key own = cause_key_of(&part->culprit, names);

        ns += memcmp(&own, key, sizeof(own)) ? 0 : part->ns;
    }
    return ns;
}

/* The causes of outliers cannot show why the median moved. */
static int note_moved_median(struct comparison *comparison, const struct pair *pair,
                             const struct compared_result *compared)
{
    enum change change = change_of(compared->figures.items);
    const struct result *slower = pair->results[change == CHANGE_HIGHER];
    const struct result *faster = pair->results[change != CHANGE_HIGHER];
    struct culprit_key largest = {0};
    uint64_t most_ns = 0;
    char text[512];

    vector_for_each (part, &slower->typical) {
        const struct culprit_key key = cause_key_of(&part->culprit, comparison->names);
        uint64_t ns = SATURATING_SUB(typical_ns(slower, &key, comparison->names),
                                     typical_ns(faster, &key, comparison->names));

        largest = ns > most_ns ? key : largest;
        most_ns = MAX(most_ns, ns);
    }
    if (change == CHANGE_NOISE || !faster->typical.count || !most_ns)
        return 0;
    const struct culprit culprit = cause_key_culprit(&largest);

    return comparison_note(comparison, "the median%s%s %s by %s, and %s of that is %s%s %s",
                           compared->name ? " of " : "", compared->name ?: "",
                           change == CHANGE_HIGHER ? "rose" : "fell",
                           format_duration(slower->latency.p50 - faster->latency.p50).text,
                           format_duration(most_ns).text, culprit.participant ? "the peer's " : "",
                           kind_name(culprit.kind), culprit_describe(&culprit, text, sizeof(text)));
}

static bool is_vm(const struct report *report)
{
    const char *hypervisor = facts_get(report_facts(report, PARTICIPANT_LOCAL), HOST_HYPERVISOR);

    return hypervisor && !text_equal(hypervisor, HOST_NONE);
}

static int add_pair(struct comparison *comparison, struct pair *pair,
                    const struct report *const reports[RUN_COUNT], bool with_causes)
{
    const struct result_spread *after = pair->spreads[RUN_AFTER];
    struct compared_result compared = {
        .name = names_intern(comparison->names, after->extent.series.name),
        .message_bytes = after->extent.series.message_bytes,
        .threshold_ns = after->threshold_ns,
        .counted = "iterations",
        .counts = {pair->results[RUN_BEFORE]->latency.count,
                   pair->results[RUN_AFTER]->latency.count},
        .histograms = {pair->results[RUN_BEFORE]->histogram, pair->results[RUN_AFTER]->histogram},
        .causes_title = "time lost in a second",
    };

    for (int run = 0; run < RUN_COUNT; run++)
        pair->noise[run] = (struct noise_input){
            pair->results[run]->histogram, pair->spreads[run], &pair->spreads[!run]->extent,
            is_vm(reports[run]),
            report_participant(reports[run], PARTICIPANT_PEER).clock == PARTICIPANT_LOCAL};
    if (add_figures(&compared, pair) || add_all_lost(comparison, &compared, pair) ||
        note_moved_thresholds(comparison, pair) || note_moved_median(comparison, pair, &compared) ||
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
                    const struct spread *const spreads[RUN_COUNT])
{
    bool with_causes = saw_alike(reports);
    int error = with_causes ? 0
                            : comparison_note(comparison, "the causes are not compared: an end "
                                                          "was traced in only one of the runs");

    for (int run = 0; run < RUN_COUNT; run++) {
        vector_for_each (own, &spreads[run]->results) {
            struct pair pair = {0};

            pair.spreads[run] = own;
            pair.spreads[!run] = partner_of(spreads[run], own, spreads[!run]);
            for (int each = 0; each < RUN_COUNT; each++)
                pair.results[each] = result_of(reports[each], pair.spreads[each]);
            if (error || !pair.results[run])
                continue;
            if (!pair.results[!run])
                error = note_unpaired(comparison, run, &own->extent.series);
            else if (run == RUN_BEFORE)
                error = add_pair(comparison, &pair, reports, with_causes);
        }
    }
    return error;
}
