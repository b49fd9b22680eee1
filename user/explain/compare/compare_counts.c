#include <errno.h>

#include "base/clock.h"
#include "explain/compare/compare.h"
#include "explain/compare/noise.h"
#include "model/count_result.h"

static const struct {
    const char *label;
    const char *key;
    unsigned classes;
} totals[] = {
    {"interrupts", "interrupts", TALLY_INTERRUPTS},
    {"softirqs", "softirqs", TALLY_ONLY(TALLY_SOFTIRQ)},
    {"syscalls", "syscalls", TALLY_ONLY(TALLY_SYSCALL)},
    {"page faults", "page_faults", TALLY_ONLY(TALLY_FAULT)},
    {"context switches", "context_switches", TALLY_ONLY(TALLY_SWITCH)},
};

struct counts {
    struct count_result results[RUN_COUNT];
    bool per_second;
    struct names *names;
};

static struct compared_row row_of(const struct counts *counts, const uint64_t events[RUN_COUNT],
                                  unsigned classes)
{
    bool is_work = classes & (TALLY_ONLY(TALLY_SYSCALL) | TALLY_ONLY(TALLY_FAULT));
    struct compared_row row = {.unit = counts->per_second ? UNIT_EVENTS_PER_SECOND : UNIT_EVENTS};

    for (int run = 0; run < RUN_COUNT; run++) {
        const struct task_counts *task_counts = &counts->results[run].whole;
        uint64_t ns = MAX(SATURATING_SUB(task_counts->end_ns, task_counts->start_ns), 1U);

        row.runs[run] = noise_of_count(
            events[run], counts->per_second ? NS_PER_SECOND / (double)ns : 1, is_work);
    }
    return row;
}

static int add_totals(const struct counts *counts, struct compared_result *compared)
{
    for (size_t i = 0; i < ARRAY_SIZE(totals); i++) {
        uint64_t events[RUN_COUNT];

        for (int run = 0; run < RUN_COUNT; run++)
            events[run] = tally_sum(&counts->results[run].whole.total, totals[i].classes).count;
        struct compared_row row = row_of(counts, events, totals[i].classes);
        row.name = totals[i].key;
        row.label = names_format(counts->names, "%s%s", totals[i].label,
                                 counts->per_second ? " a second" : "");
        if (vector_push(&compared->figures, row))
            return -ENOMEM;
    }
    return 0;
}

static int sum_sources(const struct counts *counts, struct map *sources)
{
    for (int run = 0; run < RUN_COUNT; run++) {
        vector_for_each (entry, &counts->results[run].whole.total.entries) {
            const struct culprit_key key = {.name = names_intern(counts->names, entry->name),
                                            .kind = entry->class};

            if (entry->class == TALLY_METER)
                continue;
            uint64_t *events = map_insert(sources, &key);
            if (!events)
                return -ENOMEM;
            events[run] += entry->count;
        }
    }
    return 0;
}

static int add_sources(const struct counts *counts, struct compared_result *compared)
{
    struct map sources = MAP_OF(struct culprit_key, uint64_t[RUN_COUNT]);
    const uint64_t *events = NULL;
    const void *key = NULL;
    int error = sum_sources(counts, &sources);

    for (size_t cursor = 0; !error && (events = map_next(&sources, &cursor, &key));) {
        const struct culprit_key *source = key;
        struct compared_row row = row_of(counts, events, TALLY_ONLY(source->kind));

        row.kind = tally_class_name(source->kind);
        row.label = row.name = source->name;
        error = vector_push(&compared->causes, row);
    }
    map_free(&sources);
    return error;
}

static int add_counts(struct comparison *comparison, const struct counts *counts)
{
    struct compared_result compared = {
        .causes_title = counts->per_second ? "events a second" : "events",
    };

    if (add_totals(counts, &compared) || add_sources(counts, &compared)) {
        compared_result_free(&compared);
        return -ENOMEM;
    }
    return comparison_add(comparison, &compared);
}

int compare_counts(struct comparison *comparison, const struct report *const reports[RUN_COUNT])
{
    struct counts counts = {.names = comparison->names};
    bool counted = true;
    int error = 0;

    for (int run = 0; run < RUN_COUNT && !error; run++) {
        const struct count_result *result = &counts.results[run];

        /* A command does a set amount of work; anything else was watched for a chosen time. */
        counts.per_second |=
            !facts_get(report_facts(reports[run], PARTICIPANT_LOCAL), FACT_COUNT_COMMAND);
        error = count_result_read(reports[run], &counts.results[run]);
        counted &= result->has_counts;
        if (!error && result->inexact)
            error = comparison_note(comparison, "the counts of %s are not exact: %s",
                                    comparison->files[run], result->inexact);
    }
    if (!error && counted)
        error = add_counts(comparison, &counts);
    for (int run = 0; run < RUN_COUNT; run++)
        count_result_free(&counts.results[run]);
    return error;
}
