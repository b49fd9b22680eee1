#include <stdio.h>
#include <unistd.h>

#include "base/random.h"
#include "sources/marks/mark_reader.h"
#include "sources/marks/mark_track.h"
#include "sources/probes/function_target.h"
#include "sources/series_table.h"
#include "unit.h"
#include "whylat/mark.h"

struct seen {
    struct names *names;
    struct series_table *table;
    struct series series;
    struct sync sync;
    unsigned counts[EVENT_TYPE_COUNT];
    unsigned slow;
};

static int see(void *context, const struct event *event)
{
    struct seen *seen = context;

    seen->counts[event->type]++;
    if (event->type == EVENT_SERIES)
        seen->series = event->series;
    if (event->type == EVENT_SYNC)
        seen->sync = event->sync;
    if (event->type == EVENT_ITERATION) {
        ck_assert_uint_lt(event->iteration.series, seen->counts[EVENT_SERIES]);
        seen->slow += event->iteration.flags & ITERATION_SLOW;
    }
    return 0;
}

static void open_table(struct seen *seen, size_t max_series)
{
    *seen = (struct seen){.names = names_new(NAMES_DEFAULT_LIMIT)};
    seen->table = series_table_new(&(struct series_table_options){
        .feed = {{see, seen}, seen->names}, .max_series = max_series});
}

static void close_table(struct seen *seen)
{
    series_table_free(seen->table);
    names_free(seen->names);
}

static void offer(struct timed_name *timed, uint64_t start_ns, uint64_t ns)
{
    histogram_add(timed_name_histogram(timed), ns);
    timed_name_offer(timed,
                     &(struct iteration){.start_ns = start_ns, .end_ns = start_ns + ns, .tid = 7});
}

static struct timed_name *open_with_threshold(struct seen *seen)
{
    open_table(seen, 0);
    struct timed_name *timed = series_table_find(seen->table, "order", 5);
    for (int i = 0; i < 1000; i++)
        offer(timed, clock_now_ns(), 10000);
    series_table_flush(seen->table, false, NULL);
    return timed;
}

START_TEST(first_spans_are_held_until_there_is_a_threshold)
{
    struct seen seen;
    uint64_t start_ns = clock_now_ns() - NS_PER_SECOND;

    open_table(&seen, 0);
    struct timed_name *timed = series_table_find(seen.table, "order", 5);
    offer(timed, start_ns, 900000);
    series_table_flush(seen.table, false, NULL);
    series_table_sync(seen.table);
    ck_assert_uint_eq(seen.counts[EVENT_SERIES], 0);
    ck_assert_uint_le(seen.sync.keep_from_ns, start_ns);

    for (int i = 0; i < 1000; i++)
        offer(timed, clock_now_ns(), 10000);
    series_table_flush(seen.table, false, NULL);
    ck_assert_double_eq_tol((double)seen.series.threshold_ns, 20000, 300);
    ck_assert_uint_eq(seen.slow, 1);
    ck_assert_uint_eq(seen.counts[EVENT_LOSS], 0);
    close_table(&seen);
}

START_TEST(a_span_older_than_the_kept_events_is_incomplete)
{
    struct seen seen;
    struct timed_name *timed = open_with_threshold(&seen);

    series_table_sync(seen.table);
    offer(timed, seen.sync.keep_from_ns - 1, 900000);
    series_table_flush(seen.table, true, NULL);
    ck_assert_uint_eq(seen.slow, 1);
    ck_assert_uint_eq(seen.counts[EVENT_LOSS], 1);
    close_table(&seen);
}

START_TEST(a_long_span_that_has_just_ended_waits_for_a_late_tick)
{
    struct seen seen;
    struct timed_name *timed = open_with_threshold(&seen);

    /* As a turn of an event loop does, it ends after the round has begun. */
    uint64_t start_ns = clock_now_ns() - NS_PER_SECOND;

    offer(timed, start_ns, NS_PER_SECOND);
    offer(timed, start_ns, NS_PER_SECOND / 2);
    offer(timed, clock_now_ns() - 50000, 50000);
    clock_sleep_ns(25 * NS_PER_MS);
    series_table_flush(seen.table, false, NULL);
    series_table_sync(seen.table);
    ck_assert_uint_eq(seen.slow, 2);
    ck_assert_uint_le(seen.sync.keep_from_ns, start_ns);

    series_table_flush(seen.table, false, NULL);
    ck_assert_uint_eq(seen.slow, 3);
    offer(timed, clock_now_ns() - NS_PER_MS, NS_PER_MS);
    series_table_flush(seen.table, true, NULL);
    ck_assert_uint_eq(seen.slow, 4);
    ck_assert_uint_eq(seen.counts[EVENT_LOSS], 0);
    close_table(&seen);
}

START_TEST(names_beyond_the_limit_share_one_series)
{
    struct seen seen;
    char name[16];

    open_table(&seen, 4);
    for (int i = 0; i < 50; i++) {
        int length = snprintf(name, sizeof(name), "name %d", i);

        offer(series_table_find(seen.table, name, (size_t)length), clock_now_ns(), 100);
    }
    series_table_flush(seen.table, true, NULL);
    ck_assert_uint_eq(series_table_count(seen.table), 4);
    ck_assert_str_eq(seen.series.name, "(other names)");
    close_table(&seen);
}

START_TEST(a_region_that_comes_again_after_its_last_read_is_not_counted_twice)
{
    struct seen seen;
    struct mark_reader *reader = NULL;

    open_table(&seen, 0);
    whylat_init();
    int region = whylat_process_v2.descriptor;
    struct mark_session session = {.table = seen.table, .invitation.address = 6};
    ck_assert_int_eq(mark_reader_open(&session, region, getpid(), &reader), 0);
    ck_assert_int_eq(mark_reader_read(reader, true), 0);
    mark_reader_close(reader);
    ck_assert_int_eq(mark_reader_open(&session, region, getpid(), &reader), -EALREADY);

    session.invitation.address++;
    ck_assert_int_eq(mark_reader_open(&session, region, getpid(), &reader), 0);
    mark_reader_close(reader);
    close_table(&seen);
}

START_TEST(widely_varying_work_is_no_outlier)
{
    static struct histogram histogram;

    for (uint64_t ns = 1000; ns <= 100000; ns += 10)
        histogram_add(&histogram, ns * ns / 100000);
    ck_assert_uint_gt(series_threshold_of(&histogram), histogram.max);
}

START_TEST(a_track_read_in_pieces_gives_the_histogram_of_its_values)
{
    static struct whylat_track track = {.min_ns = UINT64_MAX};
    static struct track_copy copy;
    static struct histogram read;
    static struct histogram truth;
    uint64_t seed = 7;

    for (int i = 1; i <= 50000; i++) {
        uint64_t ns = random_next(&seed) >> (30 + random_next(&seed) % 30);

        histogram_add(&truth, ns);
        track.buckets[whylat_bucket_of(ns)]++;
        track.count++;
        track.sum_ns += ns;
        track.min_ns = MIN(track.min_ns, ns);
        track.max_ns = MAX(track.max_ns, ns);
        if (i % 1000 == 0)
            mark_track_collect(&track, &copy, &read);
    }
    ck_assert(read.count == truth.count && read.sum == truth.sum);
    ck_assert(read.min == truth.min && read.max == truth.max);
    for (int percent = 1; percent < 100; percent++) {
        double expected = (double)histogram_percentile(&truth, percent);

        ck_assert_double_eq_tol((double)histogram_percentile(&read, percent), expected,
                                0.5 + expected / 100);
    }
}

#define RACED_SPANS 300000

static struct whylat_track raced = {
    .min_ns = UINT64_MAX, .threshold_ns = UINT64_MAX, .next_reference_ns = UINT64_MAX};

static void *end_spans(void *truth)
{
    uint64_t seed = 7;

    for (int i = 0; i < RACED_SPANS; i++) {
        raced.open_ns = whylat_now_ns() - random_next(&seed) % 100000;
        whylat_stop(&raced, raced.open_ns);
        histogram_add(truth, raced.last_ns);
    }
    return NULL;
}

START_TEST(a_track_read_while_it_is_written_has_each_span_once)
{
    static struct track_copy copy;
    static struct histogram read;
    static struct histogram truth;
    pthread_t writer;
    size_t wrong = 0;

    ck_assert_int_eq(pthread_create(&writer, NULL, end_spans, &truth), 0);
    while (copy.count < RACED_SPANS) {
        mark_track_collect(&raced, &copy, &read);
        wrong += read.count < copy.count || read.count > SHARED_READ(raced.count);
    }
    pthread_join(writer, NULL);
    ck_assert_uint_eq(wrong, 0);
    ck_assert(read.count == truth.count && read.sum == truth.sum);
    ck_assert(read.min == truth.min && read.max == truth.max);
    ck_assert_double_eq_tol(histogram_stddev(&read) / histogram_stddev(&truth), 1, 1e-6);
}

START_TEST(only_a_single_colon_ends_the_object)
{
    ck_assert_str_eq(function_target_symbol("fsync"), "fsync");
    ck_assert_str_eq(function_target_symbol("libc:fsync"), "fsync");
    ck_assert_str_eq(function_target_symbol("Book::add"), "Book::add");
    ck_assert_str_eq(function_target_symbol("./a.out:ns::Book::add(int)"), "ns::Book::add(int)");
    ck_assert_str_eq(function_target_symbol("ns::name[abi:cxx11]()"), "ns::name[abi:cxx11]()");
    ck_assert_str_eq(function_target_symbol("ns::"), "ns::");
}

START_TEST(each_bucket_keeps_its_place_in_the_layout)
{
    for (uint64_t bucket = 0; bucket < WHYLAT_BUCKETS; bucket++) {
        uint64_t shift = SATURATING_SUB(bucket >> WHYLAT_SUB_BITS, 1);
        uint64_t least_ns = (bucket - (shift << WHYLAT_SUB_BITS)) << shift;

        ck_assert_uint_eq(whylat_bucket_of(least_ns), bucket);
        ck_assert_uint_eq(whylat_bucket_of(least_ns + (1ULL << shift) - 1), bucket);
    }
    ck_assert_uint_eq(whylat_bucket_of(UINT64_MAX), WHYLAT_BUCKETS - 1);
}
END_TEST

UNIT_SUITE(marks, each_bucket_keeps_its_place_in_the_layout,
           first_spans_are_held_until_there_is_a_threshold,
           a_long_span_that_has_just_ended_waits_for_a_late_tick,
           a_span_older_than_the_kept_events_is_incomplete, names_beyond_the_limit_share_one_series,
           a_region_that_comes_again_after_its_last_read_is_not_counted_twice,
           widely_varying_work_is_no_outlier,
           a_track_read_in_pieces_gives_the_histogram_of_its_values,
           a_track_read_while_it_is_written_has_each_span_once, only_a_single_colon_ends_the_object)
