#include <math.h>
#include <stdlib.h>

#include "base/cpu_mask.h"
#include "base/format.h"
#include "base/histogram.h"
#include "base/map.h"
#include "base/random.h"
#include "base/text.h"
#include "model/names.h"
#include "unit.h"

static int ascending(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

START_TEST(the_histogram_agrees_with_the_sorted_values)
{
    enum {
        COUNT = 2000
    };
    static const double percents[] = {1, 50, 90, 99, 99.9};
    static struct histogram histogram;
    static uint64_t values[COUNT];

    for (uint64_t round = 0; round < 20; round++) {
        uint64_t seed = round;
        double mean = 0;
        double variance = 0;

        histogram = (struct histogram){0};
        for (size_t i = 0; i < COUNT; i++) {
            values[i] = random_next(&seed) >> random_between(&seed, 20 + round, 60);
            histogram_add(&histogram, values[i]);
            mean += (double)values[i] / COUNT;
        }
        for (size_t i = 0; i < COUNT; i++)
            variance += pow((double)values[i] - mean, 2) / COUNT;
        qsort(values, COUNT, sizeof(values[0]), ascending);
        for (size_t i = 0; i < ARRAY_SIZE(percents); i++) {
            double exact = (double)values[lround(percents[i] * COUNT / 100) - 1];

            ck_assert_double_eq_tol(histogram_percentile(&histogram, percents[i]), exact,
                                    exact / 250 + 0.5);
        }
        ck_assert_uint_eq(histogram.min, values[0]);
        ck_assert_uint_eq(histogram_percentile(&histogram, 100), values[COUNT - 1]);
        ck_assert_double_eq_tol(histogram_mean(&histogram) / mean, 1, 1e-9);
        ck_assert_double_eq_tol(histogram_stddev(&histogram) / sqrt(variance), 1, 1e-9);
    }
}

static bool has_bit(UNUSED const void *key, void *value, const void *bit)
{
    return *(uint64_t *)value & *(const uint64_t *)bit;
}

START_TEST(the_map_agrees_with_an_array)
{
    struct map map = MAP_OF(uint32_t, uint64_t);
    uint64_t expected[300] = {0};
    uint64_t seed = 1;
    size_t wrong = 0;

    for (int step = 0; step < 50000; step++) {
        uint32_t key = random_next(&seed) % ARRAY_SIZE(expected);
        const uint64_t *found = map_find(&map, &key);

        wrong += (found ? *found : 0) != expected[key];
        expected[key] = random_next(&seed) % 2 ? seed | 1 : 0;
        if (expected[key])
            *(uint64_t *)map_insert(&map, &key) = expected[key];
        else
            map_remove(&map, &key);
        if (step % 1000)
            continue;
        const uint64_t bit = 2ULL << step / 1000;

        map_remove_if(&map, has_bit, &bit);
        for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
            expected[i] = expected[i] & bit ? 0 : expected[i];
    }
    ck_assert_uint_eq(wrong, 0);
    map_free(&map);
}

START_TEST(cpu_lists_read_back_as_written)
{
    static const char *const bad[] = {"3-1", "0 3", "1,,2", "a", "8192", "-1"};
    struct cpu_mask mask = {0};
    char text[64];

    ck_assert_int_eq(cpu_mask_parse(" 0-3, 8,63 - 64,8191\r", &mask), 0);
    ck_assert_int_eq(cpu_mask_count(&mask), 8);
    ck_assert_str_eq(cpu_mask_format(&mask, text, sizeof(text)), "0-3,8,63-64,8191");
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        ck_assert_msg(cpu_mask_parse(bad[i], &mask), "took '%s'", bad[i]);
}

static void assert_reads(struct formatted formatted, const char *expected)
{
    ck_assert_str_eq(formatted.text, expected);
}

START_TEST(numbers_read_well_at_their_edges)
{
    assert_reads(format_duration(999), "999 ns");
    assert_reads(format_duration(9996), "10.0 us");
    assert_reads(format_duration(999960), "1.00 ms");
    assert_reads(format_count(UINT64_MAX), "18,446,744,073,709,551,615");
    assert_reads(format_bytes(1536), "1.5 KiB");
    assert_reads(format_share(1, 1000), "<1%");
    assert_reads(format_share(999, 1000), ">99%");
}

START_TEST(printable_text_holds_no_control_character)
{
    uint64_t seed = 1;
    size_t controls = 0;

    ck_assert_str_eq(PRINTABLE("caf\xc3\xa9"), "caf\xc3\xa9");
    ck_assert_str_eq(PRINTABLE("\xc2\x9b"), "\\xc2\\x9b");
    for (int round = 0; round < 2000; round++) {
        const uint64_t raw[] = {random_next(&seed), random_next(&seed), 0};
        char out[24];

        for (const char *next = text_printable((const char *)raw, out, sizeof(out)); *next; next++)
            controls += (unsigned char)*next < ' ' || *next == 0x7f;
    }
    ck_assert_uint_eq(controls, 0);
}

START_TEST(equal_names_share_a_pointer_and_the_table_is_bounded)
{
    struct names *names = names_new(4096);
    const char *first = names_intern(names, "kworker");

    for (int i = 0; i < 1000; i++)
        names_format(names, "task %d", i);
    ck_assert_ptr_eq(names_intern_bytes(names, "kworker/0:1", 7), first);
    ck_assert_str_eq(names_intern(names, "one name too many"), NAMES_OVERFLOW);
    ck_assert_uint_le(names_bytes(names), 4096);
    names_free(names);
}

UNIT_SUITE(base, the_histogram_agrees_with_the_sorted_values, the_map_agrees_with_an_array,
           cpu_lists_read_back_as_written, numbers_read_well_at_their_edges,
           printable_text_holds_no_control_character,
           equal_names_share_a_pointer_and_the_table_is_bounded)
