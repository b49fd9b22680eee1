/* A loop of 2 us, and counters that are read every 100 ms. Times are in milliseconds. */
#include "explain/port_troubles.h"

#include "base/clock.h"
#include "unit.h"

#define RETRY (1U << COUNTER_RETRY)

static const struct series series = {.median_ns = 2000};
static struct port_troubles troubles;

static struct evidence iteration(uint64_t start, uint64_t end)
{
    return (struct evidence){
        .iteration = {.start_ns = start * NS_PER_MS, .end_ns = end * NS_PER_MS + series.median_ns}};
}

static struct troubles legs_of(uint64_t start, uint64_t end)
{
    const struct evidence evidence = iteration(start, end);

    return port_troubles_of(&troubles, &series, &evidence, 1);
}

static unsigned judge(uint64_t start, uint64_t end)
{
    const struct troubles legs = legs_of(start, end);

    return legs.out | legs.back;
}

static void rise_of(unsigned participant, const char *name, enum counter_role role, uint64_t start)
{
    const struct counter counter = {name, start * NS_PER_MS, (start + 100) * NS_PER_MS, 1, role};

    ck_assert_int_eq(port_troubles_add(&troubles, participant, &counter), 0);
}

static void rise(enum counter_role role, uint64_t start)
{
    rise_of(0, role == COUNTER_RETRY ? "completer_retry_err" : "other", role, start);
}

static void begin_series(void)
{
    port_troubles_free(&troubles);
    troubles = (struct port_troubles){0};
    judge(1000, 1000);
}

START_TEST(a_rise_names_the_longest_wait_of_its_interval)
{
    const struct evidence known[] = {iteration(2001, 2002), iteration(2010, 2077)};

    begin_series();
    rise(COUNTER_RETRY, 2000);
    ck_assert_uint_eq(judge(2000, 2000), 0);
    ck_assert_uint_eq(port_troubles_of(&troubles, &series, known, 2).out, 0);
    ck_assert_uint_eq(judge(2010, 2077), RETRY);
    ck_assert_uint_eq(judge(2200, 2267), 0);
    rise(COUNTER_RETRY, 2300);
    ck_assert_uint_eq(judge(2310, 2377), RETRY);
}

START_TEST(a_counter_that_rises_without_us_names_nothing_for_a_while)
{
    begin_series();
    rise(COUNTER_RETRY, 2000);
    rise(COUNTER_RETRY, 5000);
    rise(COUNTER_RNR, 5000);
    ck_assert_uint_eq(judge(5010, 5077), 1U << COUNTER_RNR);
    rise(COUNTER_RETRY, 13000);
    ck_assert_uint_eq(judge(13010, 13077), RETRY);
}

START_TEST(a_needless_retry_of_the_peer_hides_no_loss_of_ours)
{
    begin_series();
    rise_of(1, "completer_retry_err", COUNTER_RETRY, 2000);
    rise_of(0, "duplicate_request", COUNTER_RETRY, 2000);
    rise_of(0, "completer_retry_err", COUNTER_RETRY, 3000);
    ck_assert_uint_eq(judge(3010, 3077), RETRY);
    rise_of(1, "completer_retry_err", COUNTER_RETRY, 4000);
    ck_assert_uint_eq(judge(4010, 4077), 0);
}

START_TEST(a_counter_names_only_the_leg_that_it_counts)
{
    static const struct {
        const char *name;
        unsigned participant;
        bool one_host, out, back;
    } cases[] = {
        {"local_ack_timeout_err", 0, false, true, false},
        {"local_ack_timeout_err", 1, false, false, true},
        {"local_ack_timeout_err", 0, true, true, true},
        {"out_of_sequence", 0, false, false, true},
        {"out_of_sequence", 1, false, true, false},
        {"retransmissions", 0, false, true, true},
        {"duplicate_request", 0, false, false, false},
        {"duplicate_request", 1, false, false, false},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        begin_series();
        troubles.one_host = cases[i].one_host;
        rise_of(cases[i].participant, cases[i].name, COUNTER_RETRY, 2000);
        const struct troubles legs = legs_of(2010, 2077);

        ck_assert_uint_eq(legs.out, cases[i].out ? RETRY : 0);
        ck_assert_uint_eq(legs.back, cases[i].back ? RETRY : 0);
    }
}

START_TEST(a_resent_message_that_had_arrived_was_not_lost)
{
    const struct series reads = {.median_ns = series.median_ns, .shape = SHAPE_ONE_SIDED};
    const struct evidence read = iteration(2010, 2077);

    for (unsigned one_host = 0; one_host <= 1; one_host++) {
        begin_series();
        troubles.one_host = one_host;
        rise(COUNTER_RETRY, 2000);
        rise_of(!one_host, "duplicate_request", COUNTER_RETRY, 2005);
        ck_assert_uint_eq(judge(2010, 2077), 0);
        ck_assert_uint_eq(port_troubles_of(&troubles, &reads, &read, 1).out, RETRY);
    }
    begin_series();
    rise(COUNTER_RETRY, 2000);
    rise_of(0, "duplicate_request", COUNTER_RETRY, 2000);
    ck_assert_uint_eq(legs_of(2010, 2077).out, RETRY);
}

START_TEST(an_iteration_that_lost_its_cpu_is_no_wait)
{
    struct evidence preempted = iteration(2010, 2020);
    const struct timeline_span gap = {
        .span = {.start_ns = 2010 * NS_PER_MS, .end_ns = 2020 * NS_PER_MS}, .role = TIMELINE_GAP};

    begin_series();
    rise(COUNTER_RETRY, 2000);
    ck_assert_int_eq(vector_push(&preempted.spans, gap), 0);
    ck_assert_uint_eq(port_troubles_of(&troubles, &series, &preempted, 1).out, 0);
    evidence_free(&preempted);
    rise(COUNTER_RETRY, 3000);
    ck_assert_uint_eq(judge(3010, 3077), 0);
}

START_TEST(a_late_rise_does_not_move_to_a_lesser_wait)
{
    begin_series();
    ck_assert_uint_eq(judge(1940, 2007), 0);
    rise(COUNTER_RETRY, 2000);
    ck_assert_uint_eq(judge(2050, 2051), 0);
    rise(COUNTER_RETRY, 3000);
    ck_assert_uint_eq(judge(3010, 3077), RETRY);
}

START_TEST(losses_in_the_warm_up_do_not_hide_later_ones)
{
    begin_series();
    rise(COUNTER_RETRY, 890);
    rise(COUNTER_RETRY, 1500);
    ck_assert_uint_eq(judge(1510, 1577), RETRY);
}

START_TEST(pauses_and_congestion_name_no_iteration)
{
    begin_series();
    rise(COUNTER_PAUSE, 2000);
    rise(COUNTER_CONGESTION, 2000);
    ck_assert_uint_eq(judge(2010, 2077), 0);
}

UNIT_SUITE(port_troubles, a_rise_names_the_longest_wait_of_its_interval,
           a_counter_that_rises_without_us_names_nothing_for_a_while,
           a_needless_retry_of_the_peer_hides_no_loss_of_ours,
           a_counter_names_only_the_leg_that_it_counts,
           a_resent_message_that_had_arrived_was_not_lost,
           an_iteration_that_lost_its_cpu_is_no_wait, a_late_rise_does_not_move_to_a_lesser_wait,
           losses_in_the_warm_up_do_not_hide_later_ones, pauses_and_congestion_name_no_iteration)
