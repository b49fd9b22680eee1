#include "explain/history.h"

#include <malloc.h>

#include "base/macros.h"
#include "base/random.h"
#include "unit.h"

#define TID 7
#define ROUNDS 200
#define SPANS_PER_ROUND 300
#define ROUND_NS 100000ULL
#define KEPT_ROUNDS 5

static struct span spans[ROUNDS * SPANS_PER_ROUND];

static size_t count_overlapping(size_t count, struct window window)
{
    size_t found = 0;

    for (size_t i = 0; i < count; i++)
        found += spans[i].end_ns > window.start_ns && spans[i].start_ns < window.end_ns;
    return found;
}

/* A thread that changes CPUs comes as several sorted runs, which may reach into the last round. */
START_TEST(a_window_finds_its_spans_in_whatever_order_they_came)
{
    struct history history;
    uint64_t dice = 1;
    size_t count = 0;

    history_init(&history, 0);
    for (uint64_t round = KEPT_ROUNDS; round < ROUNDS; round++) {
        uint64_t run_length = SPANS_PER_ROUND / random_between(&dice, 1, 4);
        uint64_t kept_ns = (round - KEPT_ROUNDS) * ROUND_NS;

        for (uint64_t i = 0; i < SPANS_PER_ROUND; i++) {
            uint64_t end_ns = round * ROUND_NS + i % run_length * 3 * ROUND_NS / 2 / run_length;

            spans[count] =
                (struct span){.start_ns = end_ns - random_between(&dice, 1, ROUND_NS / 9),
                              .end_ns = end_ns,
                              .tid = TID,
                              .kind = KIND_SYSCALL};
            ck_assert_int_eq(history_add_span(&history, &spans[count++]), 0);
        }
        history_forget(&history, kept_ns);
        ck_assert_uint_le(history.count, 2ULL * (KEPT_ROUNDS + 2) * SPANS_PER_ROUND);
        for (int query = 0; query < 5; query++) {
            uint64_t start_ns = random_between(&dice, kept_ns, (round + 1) * ROUND_NS);
            struct window window = {start_ns, start_ns + random_between(&dice, 1, ROUND_NS),
                                    .tid = TID};
            struct timeline found = {0};

            ck_assert_int_eq(history_gather(&history, window, &found), 0);
            ck_assert_uint_eq(found.count, count_overlapping(count, window));
            ck_assert(!history_misses(&history, window));
            vector_free(&found);
        }
    }
    history_free(&history);
}
END_TEST

START_TEST(what_is_still_needed_stays_while_it_fits)
{
    const uint64_t kept = HISTORY_LIMIT * 7 / 10;
    struct history history;

    history_init(&history, 0);
    for (uint64_t ns = 1; ns < 3ULL * HISTORY_LIMIT; ns++) {
        const struct span span = {.start_ns = ns - 1, .end_ns = ns, .tid = TID};

        if (history_add_span(&history, &span) || history.forgotten_ns > SATURATING_SUB(ns, kept))
            ck_abort_msg("a needed span was lost at %llu", (unsigned long long)ns);
        if (ns % 1000 == 0)
            history_forget(&history, SATURATING_SUB(ns, kept));
    }
    history_free(&history);
}
END_TEST

static size_t heap_bytes(void)
{
    return mallinfo2().uordblks + mallinfo2().hblkhd;
}

START_TEST(the_memory_of_a_storm_goes_back)
{
    struct history history;
    size_t before = heap_bytes();
    uint64_t now_ns = 1;
    int error = 0;

    history_init(&history, 0);
    for (int round = 0; round < 1000; round++) {
        history_forget(&history, SATURATING_SUB(now_ns, 10));
        for (int i = 0; i < (round ? 10 : 100000); i++, now_ns++)
            error |= history_add_span(&history, &(struct span){now_ns, now_ns + 1, .tid = TID});
    }
    ck_assert_int_eq(error, 0);
    ck_assert_uint_lt(heap_bytes(), before + (256 << 10));
    history_free(&history);
}

UNIT_SUITE(history, the_memory_of_a_storm_goes_back,
           a_window_finds_its_spans_in_whatever_order_they_came,
           what_is_still_needed_stays_while_it_fits)
