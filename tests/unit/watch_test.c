#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/random.h"
#include "base/rate_limit.h"
#include "commands/watch/fresh_loss.h"
#include "explain/analysis.h"
#include "output/prometheus/metrics.h"
#include "sources/interruptions/interruptions.h"
#include "store/flight_buffer.h"
#include "store/recording.h"
#include "unit.h"

#define THREADS 3
#define TIME_LINE 4000

struct painted {
    bool at[THREADS + 1][TIME_LINE];
};

static int paint_iteration(void *context, const struct event *event)
{
    bool *line = ((struct painted *)context)->at[event->iteration.tid];

    for (uint64_t ns = event->iteration.start_ns; ns < event->iteration.end_ns; ns++) {
        ck_assert(!line[ns]);
        line[ns] = true;
    }
    return 0;
}

static void erase_short_runs(bool *line, uint64_t threshold)
{
    for (size_t start = 0, end = 0; start < TIME_LINE; start = end + 1) {
        for (end = start; end < TIME_LINE && line[end];)
            end++;
        if (end - start <= threshold)
            memset(line + start, 0, end - start);
    }
}

START_TEST(interruptions_are_the_long_runs_of_a_threads_spans)
{
    static struct interruptions interruptions = {.threshold_ns = 40};
    uint64_t seed = 11;

    for (int round = 0; round < 20; round++) {
        struct painted expected = {0};
        struct painted found = {0};
        const struct sink sink = {paint_iteration, &found};

        for (uint64_t now = 100; now < TIME_LINE; now += random_between(&seed, 1, 20)) {
            struct span span = {.start_ns = now - random_between(&seed, 1, 50),
                                .end_ns = now,
                                .tid = (uint32_t)random_between(&seed, 0, THREADS),
                                .kind = (uint8_t)random_between(&seed, 0, KIND_SYSCALL)};

            if (span.tid && span.kind != KIND_SYSCALL && span.kind != KIND_BLOCKED)
                memset(&expected.at[span.tid][span.start_ns], 1, span.end_ns - span.start_ns);
            ck_assert_int_eq(interruptions_add(&interruptions, &span), 0);
            ck_assert_int_eq(interruptions_close(&interruptions, now - 51, &sink), 0);
        }
        ck_assert_int_eq(interruptions_close(&interruptions, UINT64_MAX, &sink), 0);
        for (int tid = 1; tid <= THREADS; tid++)
            erase_short_runs(expected.at[tid], interruptions.threshold_ns);
        ck_assert(memcmp(&expected, &found, sizeof(found)) == 0);
    }
    ck_assert_int_gt(interruptions.next_index, 100);
    interruptions_free(&interruptions);
}

START_TEST(a_rate_limit_lets_much_worse_things_through)
{
    struct rate_limit limit = {.period_ns = 100, .allowance = 2};

    ck_assert(rate_limit_admits(&limit, 0, 10) && rate_limit_admits(&limit, 1, 5));
    ck_assert(!rate_limit_admits(&limit, 2, 10));
    ck_assert(rate_limit_admits(&limit, 3, 1000) && rate_limit_admits(&limit, 4, 900));
    ck_assert(!rate_limit_admits(&limit, 5, 1800));
    ck_assert(rate_limit_admits(&limit, 99, 1802));
    ck_assert(rate_limit_admits(&limit, 100, 1));
}

START_TEST(a_rate_limit_holds_against_things_that_keep_getting_worse)
{
    for (uint64_t allowance = 1; allowance <= 20; allowance++) {
        struct rate_limit limit = {.period_ns = 100, .allowance = allowance};
        uint64_t passed = 0;

        for (uint64_t severity = 1024; severity < 1024 << 6; severity++)
            passed += rate_limit_admits(&limit, 0, severity);
        ck_assert_uint_gt(passed, allowance);
        ck_assert_uint_le(passed, allowance + 5 * MIN(allowance, (uint64_t)RATE_LIMIT_KEPT));
    }
}

static bool metrics_hold(struct metrics *metrics, const char *wanted)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    metrics_write(metrics, &(struct scrape){.scraper = 1}, out);
    fclose(out);
    bool holds = strstr(text, wanted);
    free(text);
    return holds;
}

START_TEST(a_hang_whose_verdict_changes_is_counted_once)
{
    static const char *const names[] = {"first", "second", "third"};

    for (uint64_t seed = 0; seed < 200; seed++) {
        struct outlier outlier = {.tid = 1, .start_ns = 1};
        struct fresh_loss loss;
        uint64_t counted_ns = 0;

        fresh_loss_init(&loss);
        for (uint64_t look = 0; look < 4; look++) {
            uint64_t chance = random_mix(4 * seed + look);
            struct outlier fresh;

            outlier.duration_ns = outlier.excess_ns += 1 + chance % 1000;
            struct cause cause = {.culprit = {.kind = KIND_CODE, .name = names[chance / 1000 % 3]},
                                  .ns = chance / 3000 % outlier.excess_ns};

            outlier.causes = (struct cause_list){.items = &cause, .count = 1};
            outlier.unexplained_ns = outlier.excess_ns - cause.ns;
            outlier.state = look < 3 ? OUTLIER_OPEN : OUTLIER_ENDED;
            ck_assert_int_eq(fresh_loss_of(&loss, 0, &outlier, &fresh), look > 0);
            ck_assert_uint_eq(fresh.causes.items[0].ns + fresh.unexplained_ns, fresh.excess_ns);
            counted_ns += fresh.excess_ns;
            ck_assert_uint_eq(counted_ns, outlier.excess_ns);
        }
        fresh_loss_free(&loss);
    }
}
END_TEST

START_TEST(a_full_metric_makes_room_for_active_rows)
{
    struct metrics *metrics = metrics_new(2);

    metrics_add(metrics, METRIC_FAULTS, LABELS("a\"\\\n\xff"), 1);
    metrics_add(metrics, METRIC_FAULTS, LABELS("busy"), 2);
    metrics_add(metrics, METRIC_FAULTS, LABELS("late"), 3);
    ck_assert(metrics_hold(metrics, "{comm=\"a\\\"\\\\\\\\x0a\\\\xff\"} 1\n"));
    ck_assert(metrics_hold(metrics, "{comm=\"(other)\"} 3\n"));
    ck_assert(metrics_hold(metrics, "\nwhylat_label_overflows_total 1\n"));
    for (uint64_t second = 1; second <= 70; second++) {
        metrics_tick(metrics, second * NS_PER_SECOND);
        metrics_add(metrics, METRIC_FAULTS, LABELS("busy"), 1);
    }
    metrics_add(metrics, METRIC_FAULTS, LABELS("late"), 4);
    ck_assert(metrics_hold(metrics, "{comm=\"busy\"} 72\n"));
    ck_assert(metrics_hold(metrics, "{comm=\"late\"} 4\n"));
    metrics_free(metrics);
}

START_TEST(histogram_buckets_are_cumulative_seconds)
{
    static struct histogram fine;
    struct metrics *metrics = metrics_new(2);

    histogram_add(&fine, 900);
    histogram_add(&fine, 3000);
    histogram_add(&fine, 5 * NS_PER_SECOND);
    struct durations coarse = durations_of(&fine);
    metrics_observe(metrics, METRIC_LATENCY, LABELS("x"), &(struct durations){0}, &coarse);
    ck_assert(metrics_hold(metrics, "le=\"0.000002\"} 1\n"));
    ck_assert(metrics_hold(metrics, "le=\"0.000004\"} 2\n"));
    ck_assert(metrics_hold(metrics, "le=\"1.048576\"} 2\n"));
    ck_assert(metrics_hold(metrics, "le=\"+Inf\"} 3\n"));
    ck_assert(metrics_hold(metrics, "_sum{series=\"x\"} 5.000003900\n"));
    metrics_free(metrics);
}

/* Each second has one iteration, which began in the second before. */
static void add_seconds(struct flight_buffer *buffer, uint64_t seconds)
{
    const struct series series = {.flags = SERIES_INTERRUPTIONS, .shape = SHAPE_MARKED};

    flight_buffer_add(buffer, &(struct event){EVENT_FACT, .fact = {"key", "value"}}, 1);
    flight_buffer_add(buffer, &(struct event){EVENT_SERIES, .series = series}, 1);
    for (uint64_t second = 2; second <= seconds; second++) {
        uint64_t now = second * NS_PER_SECOND;
        uint64_t start = now - NS_PER_SECOND - 1;
        const struct iteration slow = {(int64_t)second,        start, start, now, .tid = 1,
                                       .flags = ITERATION_SLOW};

        flight_buffer_add(buffer, &(struct event){EVENT_ITERATION, .iteration = slow}, now);
        flight_buffer_add(buffer, &(struct event){.type = EVENT_SYNC}, now);
    }
}

static struct report report_on(const struct flight_clip *clip, struct names *names)
{
    struct analysis *analysis = analysis_new(names, &(struct analysis_options){.top = 100});
    struct recording *recording = NULL;
    struct report report = {0};
    int fd = memfd_create("clip", 0);

    ck_assert_int_eq(flight_clip_write(clip, fd), 0);
    ck_assert_int_eq(recording_open_fd(fd, "clip", &(struct recording_options){0}, &recording), 0);
    ck_assert_int_eq(recording_replay(recording, &(struct feed){analysis_sink(analysis), names}),
                     0);
    ck_assert_int_eq(analysis_finish(analysis, &report), 0);
    analysis_free(analysis);
    recording_close(recording);
    close(fd);
    return report;
}

static uint64_t outliers_in_last_20_seconds(size_t limit_bytes)
{
    struct flight_buffer *buffer = flight_buffer_new(limit_bytes);
    struct names *names = names_new(NAMES_DEFAULT_LIMIT);
    struct flight_clip clip = {0};

    add_seconds(buffer, 100);
    ck_assert_int_eq(flight_buffer_clip(buffer, 81 * NS_PER_SECOND, "why", &clip), 0);
    flight_buffer_free(buffer);
    struct report report = report_on(&clip, names);
    const struct result *result = report.results.items;
    uint64_t outliers = result->outlier_count;
    ck_assert_str_eq(facts_get(report_facts(&report, PARTICIPANT_LOCAL), "key"), "value");
    ck_assert_uint_eq(result->incomplete_count, 1);
    ck_assert_uint_eq(result->end_ns, 100 * NS_PER_SECOND);
    report_free(&report);
    flight_clip_free(&clip);
    names_free(names);
    return outliers;
}

START_TEST(a_clip_stands_alone_and_owns_up_to_its_cut)
{
    ck_assert_uint_eq(outliers_in_last_20_seconds(1 << 20), 20);
}

START_TEST(a_small_buffer_keeps_the_newest)
{
    ck_assert_uint_lt(outliers_in_last_20_seconds(200), 20);
}

START_TEST(threads_that_are_gone_are_forgotten_but_a_hang_is_not)
{
    struct outlier hang = {.start_ns = 1,
                           .duration_ns = 9,
                           .excess_ns = 9,
                           .unexplained_ns = 9,
                           .state = OUTLIER_OPEN};
    struct fresh_loss loss;
    struct outlier fresh;

    fresh_loss_init(&loss);
    ck_assert_int_eq(fresh_loss_of(&loss, 0, &hang, &fresh), 0);
    for (uint32_t second = 1; second < 1000; second++) {
        const struct outlier child = {.start_ns = second * 1000000000ULL, .tid = second};

        ck_assert_int_eq(fresh_loss_of(&loss, 0, &child, &fresh), 0);
        ck_assert_uint_le(loss.threads.count, 70);
    }
    ck_assert_int_eq(fresh_loss_of(&loss, 0, &hang, &fresh), 1);
    ck_assert_uint_eq(fresh.excess_ns, 0);
    fresh_loss_free(&loss);
}
END_TEST

UNIT_SUITE(watch, threads_that_are_gone_are_forgotten_but_a_hang_is_not,
           interruptions_are_the_long_runs_of_a_threads_spans,
           a_rate_limit_holds_against_things_that_keep_getting_worse,
           a_rate_limit_lets_much_worse_things_through,
           a_hang_whose_verdict_changes_is_counted_once, a_full_metric_makes_room_for_active_rows,
           histogram_buckets_are_cumulative_seconds, a_clip_stands_alone_and_owns_up_to_its_cut,
           a_small_buffer_keeps_the_newest)
