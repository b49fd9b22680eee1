#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/random.h"
#include "output/prometheus/metrics.h"
#include "unit.h"

#define START_S 1000
#define ABSENT (-1)

static long scrape_value(struct metrics *metrics, struct scrape scrape, const char *prefix)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    metrics_write(metrics, &scrape, out);
    fclose(out);
    const char *line = strstr(text, prefix);
    long value = line ? strtol(line + strlen(prefix), NULL, 10) : ABSENT;

    free(text);
    return value;
}

static const char *const prefixes[] = {"whylat_page_faults_total{comm=\"new\"} ",
                                       "whylat_latency_seconds_count{series=\"new\"} "};

static void strike(struct metrics *metrics)
{
    metrics_add(metrics, METRIC_FAULTS, LABELS("new"), 7);
    metrics_observe(metrics, METRIC_LATENCY, LABELS("new"), &(struct durations){0},
                    &(struct durations){.buckets = {7}});
}

struct model {
    uint64_t period_s;
    uint64_t phase_s;
    bool reconnects;
    long last;
    long rise;
};

/* With room for one row, so that an idle one is dropped as early as is allowed. */
static void check_scrapers(uint64_t seed, size_t count)
{
    struct metrics *metrics = metrics_new(1);
    struct model *models = calloc(count, sizeof(*models));
    uint64_t strike_s = START_S + random_between(&seed, 0, 300);
    const char *prefix = prefixes[random_next(&seed) % ARRAY_SIZE(prefixes)];

    for (size_t i = 0; i < count; i++)
        models[i] = (struct model){random_between(&seed, 10, 120), random_between(&seed, 0, 119),
                                   random_next(&seed) % 8 == 0, ABSENT, 0};
    strike_s += count > 1 ? 120 : 0; /* by then each has scraped once */
    for (uint64_t now_s = START_S; now_s < strike_s + 400; now_s++) {
        metrics_tick(metrics, now_s * NS_PER_SECOND);
        if (now_s == strike_s)
            strike(metrics);
        for (size_t i = 0; i < count; i++) {
            struct model *model = &models[i];
            struct scrape scrape = {i + 1 + (model->reconnects ? now_s << 16 : 0),
                                    now_s * NS_PER_SECOND + i, true};

            if ((now_s + model->phase_s) % model->period_s)
                continue;
            long value = scrape_value(metrics, scrape, prefix);

            ck_assert(value == ABSENT || value >= model->last);
            if (value != ABSENT && model->last != ABSENT)
                model->rise += value - model->last;
            model->last = value;
        }
    }
    for (size_t i = 0; i < count; i++)
        ck_assert_int_eq(models[i].rise, 7);
    free(models);
    metrics_free(metrics);
}

START_TEST(every_scraper_sees_the_whole_first_rise_and_no_reset)
{
    for (uint64_t seed = 0; seed < 200; seed++)
        check_scrapers(seed, 1 + seed % 5);
    check_scrapers(1, (size_t)3 * SCRAPERS_MAX);
}

START_TEST(one_look_shows_true_values_and_delays_nobody)
{
    struct metrics *metrics = metrics_new(8);
    uint64_t now_ns = START_S * NS_PER_SECOND;

    metrics_tick(metrics, now_ns);
    metrics_add(metrics, METRIC_FAULTS, LABELS("old"), 3);
    ck_assert_int_eq(scrape_value(metrics, (struct scrape){1, ++now_ns, false}, "\"old\"} "), 3);
    scrape_value(metrics, (struct scrape){2, ++now_ns, true}, "");
    strike(metrics);
    ck_assert_int_eq(scrape_value(metrics, (struct scrape){2, ++now_ns, true}, prefixes[0]), 0);
    ck_assert_int_eq(scrape_value(metrics, (struct scrape){2, ++now_ns, true}, prefixes[0]), 7);
    metrics_free(metrics);
}

START_TEST(a_late_first_scrape_makes_no_rise_out_of_history)
{
    struct metrics *metrics = metrics_new(8);

    metrics_tick(metrics, START_S * NS_PER_SECOND);
    strike(metrics);
    const struct scrape late = {1, (START_S + 3600) * NS_PER_SECOND, true};

    ck_assert_int_eq(scrape_value(metrics, late, prefixes[0]), 7);
    metrics_free(metrics);
}

UNIT_SUITE(scrapers, every_scraper_sees_the_whole_first_rise_and_no_reset,
           one_look_shows_true_values_and_delays_nobody,
           a_late_first_scrape_makes_no_rise_out_of_history)
