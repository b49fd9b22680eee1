#include "base/parse.h"

#include <inttypes.h>

#include "base/format.h"
#include "base/macros.h"
#include "base/random.h"
#include "unit.h"

struct example {
    const char *text;
    uint64_t value;
};

static int parse_seconds(const char *text, uint64_t *ns)
{
    return parse_duration(text, 1000000000, ns);
}

static void assert_parses(int (*parse)(const char *, uint64_t *), const struct example *examples)
{
    for (uint64_t value = 0; examples->text; examples++)
        ck_assert_msg(!parse(examples->text, &value) && value == examples->value,
                      "'%s' gave %" PRIu64, examples->text, value);
}

START_TEST(counts_are_taken_as_people_type_them)
{
    assert_parses(parse_count, (const struct example[]){{"10K", 10000},
                                                        {"10 k", 10000},
                                                        {"1,000", 1000},
                                                        {"1_000_000", 1000000},
                                                        {"12\u202f345", 12345},
                                                        {"1.5M", 1500000},
                                                        {"1.1k", 1100},
                                                        {"1e9", 1000000000},
                                                        {"2.5E3", 2500},
                                                        {" 7\r\n", 7},
                                                        {"010", 10},
                                                        {"0x1b", 27},
                                                        {"18,446,744,073,709,551,615", UINT64_MAX},
                                                        {0}});
}

START_TEST(sizes_are_powers_of_1024)
{
    assert_parses(parse_bytes, (const struct example[]){{"64K", 65536},
                                                        {"64 kib", 65536},
                                                        {"64kB", 65536},
                                                        {"4,096", 4096},
                                                        {"8 B", 8},
                                                        {"1.5M", 1572864},
                                                        {"1T", 1ULL << 40},
                                                        {0}});
}

START_TEST(times_take_either_mu)
{
    assert_parses(parse_seconds, (const struct example[]){{"5\u00b5s", 5000},
                                                          {"5\u03bcs", 5000},
                                                          {"5 US", 5000},
                                                          {"5\u00a0usec", 5000},
                                                          {"1.5ms", 1500000},
                                                          {"1,000us", 1000000},
                                                          {".5", 500000000},
                                                          {"1e-3", 1000000},
                                                          {"2 min\r", 120000000000},
                                                          {0}});
    ck_assert(parse_duration("2", 0, &(uint64_t){0}));
}

START_TEST(what_could_mean_two_things_is_refused)
{
    static const char *const bad[] = {
        "",      " ",     "-1",     "nan",   "5parsecs", "1e99",
        "1,5",   "1,00",  "1,0000", "0,500", "1000,000", "1,000,",
        "1 2",   "1 k m", "1s s",   ".",     "1..",      "99999999999999999999",
        "1,5ms", "1,5K"};
    uint64_t value = 0;

    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        ck_assert_msg(parse_count(bad[i], &value) && parse_bytes(bad[i], &value) &&
                          parse_seconds(bad[i], &value),
                      "took '%s'", bad[i]);
    ck_assert(parse_count("1.000", &value) && parse_count("1.2345k", &value));
    ck_assert(parse_unsigned("1,000", &value) && parse_unsigned(" 1", &value));
}

START_TEST(a_printed_count_reads_back)
{
    uint64_t state = 1;

    for (int i = 0; i < 2000; i++) {
        uint64_t count = random_next(&state) >> i % 64;
        uint64_t value = 0;

        ck_assert(!parse_count(format_count(count).text, &value));
        ck_assert_uint_eq(value, count);
    }
}

UNIT_SUITE(parse, counts_are_taken_as_people_type_them, sizes_are_powers_of_1024,
           times_take_either_mu, what_could_mean_two_things_is_refused, a_printed_count_reads_back)
