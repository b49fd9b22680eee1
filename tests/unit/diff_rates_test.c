/*
 * Both error rates of `diff`, on simulated runs. A host has ticks, stalls with a heavy tail and
 * bursts, and daemons that wake up now and then. Each run draws its own cost of all short events.
 */
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "explain/compare/compare.h"
#include "unit.h"

#define PAIRS 400
#define ORIGIN_NS (1000 * NS_PER_SECOND)
#define THRESHOLD_NS 3000
#define US 1e3
#define MS 1e6
#define CULPRIT "planted"

struct plant {
    unsigned count;
    double ns;
    double within_ns;
};

static const struct plant plants[] = {
    {100, 200 * US, 1900 * MS}, /* steady */
    {60, 900 * US, 500 * MS},   /* a burst */
    {60, 800 * US, 60 * MS},    /* a burst within one slice */
    {8, 10 * MS, 1500 * MS},    /* rare and long */
};

struct simulated {
    struct histogram histogram;
    uint64_t *random;
    double length_ns;
    uint64_t median_ns;
    VECTOR(struct cause) causes; /* one to an outlier */
    struct spread spread;
    struct report report;
};

static double uniform(uint64_t *random)
{
    return (double)random_between(random, 1, 1U << 30) / (1U << 30);
}

static double log_normal(uint64_t *random, double sigma)
{
    double radius = sqrt(-2 * log(uniform(random)));

    return exp(sigma * radius * cos(2 * M_PI * uniform(random)));
}

static double next_arrival(uint64_t *random, double at_ns, double per_second)
{
    return at_ns - log(uniform(random)) * 1e9 / per_second;
}

static void strike(struct simulated *run, enum kind kind, const char *name, double at_ns, double ns)
{
    const struct cause cause = {.culprit = {.name = name, .kind = kind},
                                .start_ns = ORIGIN_NS + (uint64_t)at_ns,
                                .ns = (uint64_t)ns};

    if (at_ns < run->length_ns && run->median_ns + cause.ns > THRESHOLD_NS &&
        vector_push(&run->causes, cause))
        ck_abort_msg("out of memory");
}

static void add_background(struct simulated *run)
{
    static const char *const daemons[] = {"cron", "journald", "sshd", "agent"};
    uint64_t *random = run->random;
    double cost = log_normal(random, 0.25);

    for (unsigned tick = 0; tick * 4 * MS < run->length_ns; tick++)
        strike(run, KIND_TIMER, "tick", tick * 4 * MS, 9 * US * cost * log_normal(random, 0.3));
    for (double at = 0; (at = next_arrival(random, at, 150)) < run->length_ns;)
        strike(run, KIND_STALL, "stall", at, 12 * US * cost * pow(uniform(random), -1 / 1.5));
    for (double at = 0; (at = next_arrival(random, at, 0.3)) < run->length_ns;)
        for (uint64_t i = random_between(random, 5, 40); i > 0; i--)
            strike(run, KIND_STALL, "stall", at + (double)i * MS, 200 * US * uniform(random));
    for (size_t which = 0; which < ARRAY_SIZE(daemons); which++)
        for (double at = 0; (at = next_arrival(random, at, 0.5)) < run->length_ns;)
            for (uint64_t i = random_between(random, 1, 4); i > 0; i--)
                strike(run, KIND_PREEMPT, daemons[which], at + (double)i * 4 * MS,
                       100 * US * log_normal(random, 1));
}

static void add_plant(struct simulated *run, const struct plant *plant)
{
    double start_ns = uniform(run->random) * (run->length_ns - plant->within_ns);

    for (unsigned i = 0; i < plant->count; i++)
        strike(run, KIND_PREEMPT, CULPRIT, start_ns + i * plant->within_ns / plant->count,
               plant->ns * log_normal(run->random, 0.05));
}

static void fill_histogram(struct simulated *run)
{
    struct histogram *histogram = &run->histogram;
    uint64_t usual = (uint64_t)run->length_ns / run->median_ns;

    histogram_add(histogram, run->median_ns);
    histogram->buckets[histogram_bucket_of(run->median_ns)] += usual;
    histogram->count += usual;
    histogram->sum += usual * run->median_ns;
    histogram->sum_of_squares += (unsigned __int128)usual * run->median_ns * run->median_ns;
    vector_for_each (cause, &run->causes)
        histogram_add(histogram, run->median_ns + cause->ns);
}

static void examine(struct simulated *run, struct names *names)
{
    const struct series series = {.threshold_ns = THRESHOLD_NS, .shape = SHAPE_SPIN};
    const struct event outline[] = {
        {.type = EVENT_SERIES, .series = series},
        {.type = EVENT_ITERATION,
         .iteration = {.start_ns = ORIGIN_NS, .end_ns = ORIGIN_NS + (uint64_t)run->length_ns}},
        {.type = EVENT_LATENCY, .latency = {.histogram = &run->histogram}},
    };
    const struct result result = {
        .series = series, .latency = latency_of(&run->histogram), .histogram = &run->histogram};
    struct extents extents = {0};

    for (size_t i = 0; i < ARRAY_SIZE(outline); i++)
        ck_assert_int_eq(extents_add(&extents, &outline[i]), 0);
    ck_assert_int_eq(spread_start(&run->spread, &extents, names), 0);
    vector_free(&extents.list);
    vector_for_each (cause, &run->causes) {
        const struct outlier outlier = {.start_ns = cause->start_ns,
                                        .duration_ns = run->median_ns + cause->ns,
                                        .excess_ns = cause->ns,
                                        .causes = {cause, 1, 1}};
        const struct iteration iteration = {.start_ns = outlier.start_ns,
                                            .end_ns = outlier.start_ns + outlier.duration_ns,
                                            .flags = ITERATION_SLOW};

        spread_add_event(&run->spread,
                         &(struct event){.type = EVENT_ITERATION, .iteration = iteration});
        spread_add_outlier(&run->spread, &series, &outlier);
    }
    ck_assert_int_eq(vector_push(&run->report.results, result), 0);
}

struct outcome {
    unsigned changes;
    enum change of_culprit;
};

static struct outcome outcome_of(const struct compared_result *result)
{
    struct outcome outcome = {0};

    vector_for_each (row, &result->figures)
        outcome.changes += change_of(row) != CHANGE_NOISE;
    vector_for_each (row, &result->causes) {
        outcome.changes += change_of(row) != CHANGE_NOISE;
        if (text_equal(row->name, CULPRIT))
            outcome.of_culprit = change_of(row);
    }
    return outcome;
}

/* A run lasts 2, 4 or 8 s; the two of a pair differ in length only where nothing is planted. */
static struct outcome compare_pair(uint64_t *random, const struct plant *before,
                                   const struct plant *after)
{
    static struct simulated runs[RUN_COUNT];
    struct comparison comparison = {.names = names_new(NAMES_DEFAULT_LIMIT)};
    const struct plant *planted[RUN_COUNT] = {before, after};
    double length_ns = 0;

    for (int i = 0; i < RUN_COUNT; i++) {
        if (i == 0 || (!before && !after))
            length_ns = (double)(NS_PER_SECOND << random_between(random, 1, 3));
        runs[i] = (struct simulated){.random = random, .length_ns = length_ns};
        runs[i].median_ns = (uint64_t)(1500 * log_normal(random, 0.01));
        add_background(&runs[i]);
        if (planted[i])
            add_plant(&runs[i], planted[i]);
        fill_histogram(&runs[i]);
        examine(&runs[i], comparison.names);
    }
    ck_assert_int_eq(compare_latency(&comparison,
                                     (const struct report *[]){&runs[0].report, &runs[1].report},
                                     (const struct spread *[]){&runs[0].spread, &runs[1].spread}),
                     0);
    struct outcome outcome = outcome_of(comparison.results.items);
    for (int i = 0; i < RUN_COUNT; i++) {
        vector_free(&runs[i].causes);
        vector_free(&runs[i].report.results);
        spread_free(&runs[i].spread);
    }
    comparison_free(&comparison);
    names_free(comparison.names);
    return outcome;
}

/* 11 of 400 is the most whose 95% interval lies below 5%. */
#define MOST_ERRORS 11

START_TEST(under_5_percent_of_unchanged_setups_show_any_change)
{
    uint64_t random = 1;
    unsigned wrong = 0;

    for (unsigned pair = 0; pair < PAIRS; pair++) {
        const struct plant *in_both = pair % 2 ? &plants[pair / 2 % ARRAY_SIZE(plants)] : NULL;

        wrong += compare_pair(&random, in_both, in_both).changes > 0;
    }
    printf("diff_rates: %u of %d unchanged set-ups show a change\n", wrong, PAIRS);
    ck_assert_uint_le(wrong, MOST_ERRORS);
}
END_TEST

START_TEST(over_95_percent_of_planted_culprits_are_found)
{
    uint64_t random = 2;
    unsigned missed = 0;

    for (unsigned pair = 0; pair < PAIRS; pair++) {
        const struct plant *plant = &plants[pair / 2 % ARRAY_SIZE(plants)];

        if (pair % 2)
            missed += compare_pair(&random, plant, NULL).of_culprit != CHANGE_LOWER;
        else
            missed += compare_pair(&random, NULL, plant).of_culprit != CHANGE_HIGHER;
    }
    printf("diff_rates: %u of %d planted culprits are missed\n", missed, PAIRS);
    ck_assert_uint_le(missed, MOST_ERRORS);
}
END_TEST

UNIT_SUITE(diff_rates, under_5_percent_of_unchanged_setups_show_any_change,
           over_95_percent_of_planted_culprits_are_found)
