/* Which end is to blame, in round trips of 20 us between hosts whose clocks are hours apart. */
#include "scene.h"
#include "unit.h"

#define T SCENE_START
#define POST 100
#define INDEX 500

static struct scene scene;

static void open_scene(enum shape shape, unsigned flags)
{
    scene_open(&scene,
               (struct series){.threshold_ns = 40 * US,
                               .median_ns = 20 * US,
                               .gap_floor_ns = 400,
                               .flags = flags,
                               .shape = shape},
               (struct analysis_options){0});
    scene.peer_skew_ns = MS * 3600 * 5000;
    if (shape == SHAPE_ONE_SIDED)
        scene_send(&scene, (struct event){.type = EVENT_CLOCK_OFFSET,
                                          .participant = PARTICIPANT_PEER,
                                          .clock_offset = {-(int64_t)scene.peer_skew_ns, US}});
    for (int64_t index = -5; index < 0; index++) {
        uint64_t at = T + index * MS;

        if (flags & SERIES_SOFT_TRANSPORT)
            scene_span(&scene, PARTICIPANT_LOCAL, KIND_SYSCALL, "write", at, at + 5 * US);
        scene_iteration(&scene, PARTICIPANT_LOCAL, index, at, at + POST, at + 20 * US,
                        ITERATION_REFERENCE);
        if (shape == SHAPE_PING_PONG && flags & SERIES_PEER_REPORTS)
            scene_iteration(&scene, PARTICIPANT_PEER, index, at - 10 * US, at + 10 * US,
                            at + 10 * US + POST, ITERATION_REFERENCE);
    }
}

static void open_ping_pong(void)
{
    open_scene(SHAPE_PING_PONG, SERIES_VERBS | SERIES_PEER_REPORTS);
}

static void peer_turn(uint64_t seen_ns, uint64_t replied_ns)
{
    scene_iteration(&scene, PARTICIPANT_PEER, INDEX, T - 10 * US, seen_ns, replied_ns,
                    ITERATION_SLOW);
}

static const struct outlier *judge(uint64_t posted_ns, uint64_t end_ns)
{
    scene_iteration(&scene, PARTICIPANT_LOCAL, INDEX, T, posted_ns, end_ns, ITERATION_SLOW);
    return scene_finish(&scene)->outliers.items;
}

static void assert_only_cause(const struct outlier *outlier, unsigned participant, enum kind kind,
                              const char *name)
{
    ck_assert_uint_eq(outlier->causes.count, 1);
    ck_assert_uint_eq(blamed_ns(outlier, participant, kind, name), outlier->excess_ns);
    scene_close(&scene);
}

START_TEST(an_interruption_that_ends_before_the_reply_is_due_costs_nothing)
{
    open_ping_pong();
    scene_preemption(&scene, PARTICIPANT_PEER, "hog", T + 5 * US, T + 510 * US);
    peer_turn(T + 510 * US, T + 510 * US + POST);
    scene_preemption(&scene, PARTICIPANT_LOCAL, "decoy", T + 20 * US, T + 515 * US);
    assert_only_cause(judge(T + POST, T + 520 * US), PARTICIPANT_PEER, KIND_PREEMPT, "hog");
}

START_TEST(a_peer_that_was_away_before_the_request_left_is_innocent)
{
    open_ping_pong();
    scene_preemption(&scene, PARTICIPANT_LOCAL, "hog", T, T + 500 * US);
    scene_preemption(&scene, PARTICIPANT_PEER, "decoy", T + 50 * US, T + 480 * US);
    peer_turn(T + 510 * US, T + 510 * US + POST);
    assert_only_cause(judge(T + 500 * US, T + 520 * US), PARTICIPANT_LOCAL, KIND_PREEMPT, "hog");
}

START_TEST(a_peer_that_is_interrupted_after_its_reply_is_innocent)
{
    open_ping_pong();
    scene_preemption(&scene, PARTICIPANT_PEER, "decoy", T + 10 * US, T + 900 * US);
    peer_turn(T + 10 * US, T + 900 * US);
    scene_preemption(&scene, PARTICIPANT_LOCAL, "hog", T + 5 * US, T + 300 * US);
    assert_only_cause(judge(T + POST, T + 300 * US), PARTICIPANT_LOCAL, KIND_PREEMPT, "hog");
}

START_TEST(simultaneous_causes_share_the_time_by_who_held_the_message)
{
    open_ping_pong();
    scene_preemption(&scene, PARTICIPANT_PEER, "first", T, T + 300 * US);
    peer_turn(T + 300 * US, T + 300 * US + POST);
    scene_preemption(&scene, PARTICIPANT_LOCAL, "second", T + 100 * US, T + 1000 * US);
    const struct outlier *outlier = judge(T + POST, T + 1000 * US);

    ck_assert_double_eq_tol(blamed_ns(outlier, PARTICIPANT_PEER, KIND_PREEMPT, "first"), 294 * US,
                            US);
    ck_assert_double_eq_tol(blamed_ns(outlier, PARTICIPANT_LOCAL, KIND_PREEMPT, "second"), 686 * US,
                            US);
    scene_close(&scene);
}

static void count_retry(void)
{
    const struct counter counter = {names_intern(scene.names, "local_ack_timeout_err"), T - MS,
                                    T + 80 * MS, 1, COUNTER_RETRY};

    scene_send(&scene, (struct event){.type = EVENT_COUNTER, .counter = counter});
}

START_TEST(a_resent_request_does_not_explain_a_late_reply)
{
    open_ping_pong();
    peer_turn(T + 5 * US, T + 5 * US + POST);
    count_retry();
    assert_only_cause(judge(T + POST, T + 67 * MS), PARTICIPANT_LOCAL, KIND_FABRIC, "NIC or wire");
}

START_TEST(time_with_both_ends_polling_is_the_fabrics)
{
    for (int retried = 0; retried <= 1; retried++) {
        open_ping_pong();
        scene_preemption(&scene, PARTICIPANT_LOCAL, "decoy", T + MS, T + 2 * MS);
        scene_preemption(&scene, PARTICIPANT_PEER, "decoy", T + 3 * MS, T + 4 * MS);
        peer_turn(T + 67 * MS, T + 67 * MS + POST);
        if (retried)
            count_retry();
        assert_only_cause(judge(T + POST, T + 67 * MS + 10 * US), PARTICIPANT_LOCAL, KIND_FABRIC,
                          retried ? "retransmission" : "NIC or wire");
    }
}

START_TEST(a_spike_in_the_fabric_has_a_direction_unless_both_ways_were_slow)
{
    static const char *const ways[] = {"on the way back", NULL, "on the way out"};

    for (uint64_t way = 0; way < ARRAY_SIZE(ways); way++) {
        uint64_t seen_ns = T + 10 * US + way * MS;

        open_ping_pong();
        peer_turn(seen_ns, seen_ns + POST);
        ck_assert_pstr_eq(judge(T + POST, T + 2 * MS + 20 * US)->causes.items->culprit.detail,
                          ways[way]);
        scene_close(&scene);
    }
}

START_TEST(a_socket_message_is_under_way_only_while_its_receiver_sleeps)
{
    open_scene(SHAPE_PING_PONG, SERIES_SOCKETS | SERIES_SLEEPS | SERIES_PEER_REPORTS);
    scene_span(&scene, PARTICIPANT_PEER, KIND_BLOCKED, "recvfrom", T, T + MS);
    scene_span(&scene, PARTICIPANT_PEER, KIND_PREEMPT, "hog", T + MS, T + 4 * MS);
    scene_span(&scene, PARTICIPANT_LOCAL, KIND_BLOCKED, "recvfrom", T + POST, T + 4060 * US);
    peer_turn(T + 4050 * US, T + 4050 * US + POST);
    const struct outlier *outlier = judge(T + POST, T + 4060 * US);

    ck_assert_uint_eq(blamed_ns(outlier, PARTICIPANT_PEER, KIND_PREEMPT, "hog"), 3 * MS);
    ck_assert_uint_eq((blamed_ns(outlier, PARTICIPANT_LOCAL, KIND_FABRIC, "network") + US) / US,
                      1010);
    scene_close(&scene);
}

START_TEST(the_fabric_is_not_blamed_without_word_from_the_peer)
{
    for (int promised = 0; promised <= 1; promised++) {
        open_scene(SHAPE_PING_PONG, SERIES_VERBS | (promised ? SERIES_PEER_REPORTS : 0));
        scene.peer_silent = true;
        const struct outlier *outlier = judge(T + POST, T + 5 * MS);

        ck_assert_uint_eq(outlier->unexplained_ns, outlier->excess_ns);
        ck_assert_int_eq(outlier->incomplete, promised);
        scene_close(&scene);
    }
}

START_TEST(an_untraced_peers_gap_is_neither_stall_nor_fabric)
{
    open_ping_pong();
    scene_fact(&scene, PARTICIPANT_PEER, FACT_SOURCES, "");
    scene_gap(&scene, PARTICIPANT_PEER, T, T + 510 * US);
    peer_turn(T + 510 * US, T + 510 * US + POST);
    ck_assert_uint_eq(judge(T + POST, T + 520 * US)->causes.count, 0);
    scene_close(&scene);
}

START_TEST(a_passive_peer_is_blamed_only_for_carrying_the_transport)
{
    const struct span carrier = {
        T + 100 * US,        T + 400 * US, "TASKLET", "do_task", .flags = SPAN_TRANSPORT,
        .kind = KIND_SOFTIRQ};

    for (int soft = 0; soft <= 1; soft++) {
        open_scene(SHAPE_ONE_SIDED,
                   SERIES_VERBS | SERIES_PEER_REPORTS | (soft ? SERIES_SOFT_TRANSPORT : 0));
        scene_preemption(&scene, PARTICIPANT_PEER, "decoy", T, T + 500 * US);
        scene_add(&scene, PARTICIPANT_PEER, carrier);
        const struct outlier *outlier = judge(T + POST, T + 500 * US);

        ck_assert_uint_eq(blamed_ns(outlier, PARTICIPANT_PEER, KIND_PREEMPT, NULL), 0);
        ck_assert_uint_eq(blamed_ns(outlier, PARTICIPANT_PEER, KIND_TRANSPORT, NULL),
                          soft * 300 * US);
        ck_assert_uint_eq(blamed_ns(outlier, PARTICIPANT_LOCAL, KIND_FABRIC, NULL),
                          (480 - soft * 300) * US);
        scene_close(&scene);
    }
}

START_TEST(a_software_devices_routine_work_is_transport_beyond_its_usual_cost)
{
    open_scene(SHAPE_PING_PONG, SERIES_VERBS | SERIES_SOFT_TRANSPORT | SERIES_PEER_REPORTS);
    scene_span(&scene, PARTICIPANT_LOCAL, KIND_SYSCALL, "write", T, T + 105 * US);
    peer_turn(T + 110 * US, T + 110 * US + POST);
    assert_only_cause(judge(T + 105 * US, T + 120 * US), PARTICIPANT_LOCAL, KIND_TRANSPORT,
                      "write");
}

START_TEST(with_completion_events_the_wake_up_is_blamed_and_the_sleep_is_not)
{
    open_scene(SHAPE_ONE_SIDED, SERIES_VERBS | SERIES_SLEEPS);
    scene_span(&scene, PARTICIPANT_LOCAL, KIND_BLOCKED, "poll", T + US, T + 215 * US);
    scene_add(&scene, PARTICIPANT_LOCAL,
              (struct span){T + 215 * US, T + 515 * US, "hog", .flags = SPAN_OCCUPANT,
                            .kind = KIND_PREEMPT});
    scene_add(&scene, PARTICIPANT_LOCAL,
              (struct span){T + 215 * US, T + 515 * US, "run queue",
                            .flags = SPAN_WAIT | SPAN_WOKEN, .kind = KIND_PREEMPT});
    scene_span(&scene, PARTICIPANT_LOCAL, KIND_SYSCALL, "poll", T + US, T + 515 * US);
    const struct outlier *outlier = judge(T + POST, T + 520 * US);

    ck_assert_uint_eq(blamed_ns(outlier, PARTICIPANT_LOCAL, KIND_PREEMPT, "hog"), 300 * US);
    ck_assert_uint_eq(
        blamed_ns(outlier, PARTICIPANT_LOCAL, KIND_FABRIC, "NIC, wire or completion interrupt"),
        200 * US);
    scene_close(&scene);
}

START_TEST(the_peers_first_turn_after_a_pause_says_nothing_of_the_turn_before)
{
    open_scene(SHAPE_PING_PONG, SERIES_VERBS | SERIES_PEER_REPORTS | SERIES_SLEEPS);
    scene_span(&scene, PARTICIPANT_LOCAL, KIND_BLOCKED, "poll", T + POST, T + 20 * US);
    scene_preemption(&scene, PARTICIPANT_LOCAL, "hog", T + 20 * US, T + 920 * US);
    scene_iteration(&scene, PARTICIPANT_PEER, INDEX + 1, T + 2 * MS, T + 2 * MS + 20 * US,
                    T + 2 * MS + 20 * US + POST, ITERATION_REFERENCE);
    assert_only_cause(judge(T + POST, T + 920 * US), PARTICIPANT_LOCAL, KIND_PREEMPT, "hog");
}

START_TEST(a_completions_timestamp_splits_the_sleep_and_takes_nothing_after_it)
{
    open_scene(SHAPE_ONE_SIDED, SERIES_VERBS | SERIES_SLEEPS | SERIES_TIMESTAMPS);
    scene_span(&scene, PARTICIPANT_LOCAL, KIND_BLOCKED, NAME_COMPLETION_INTERRUPT, T + 100 * US,
               T + 900 * US);
    scene_span(&scene, PARTICIPANT_LOCAL, KIND_BLOCKED, "poll", T + US, T + 400 * US);
    const struct outlier *outlier = judge(T + POST, T + 900 * US);

    ck_assert_uint_eq(blamed_ns(outlier, PARTICIPANT_LOCAL, KIND_BLOCKED, NULL), 300 * US);
    ck_assert_uint_eq(blamed_ns(outlier, PARTICIPANT_LOCAL, KIND_FABRIC, "NIC or wire"),
                      100 * US - POST);
    scene_close(&scene);
}

START_TEST(a_backlog_goes_to_what_held_the_earlier_message)
{
    open_scene(SHAPE_PING_PONG, SERIES_VERBS | SERIES_PEER_REPORTS | SERIES_PACED);
    scene_preemption(&scene, PARTICIPANT_PEER, "hog", T + 5 * US, T + 510 * US);
    peer_turn(T + 510 * US, T + 510 * US + POST);
    scene_preemption(&scene, PARTICIPANT_LOCAL, "decoy", T + 150 * US, T + 400 * US);
    scene_iteration(&scene, PARTICIPANT_LOCAL, INDEX, T, T + POST, T + 520 * US, ITERATION_SLOW);
    scene_send(&scene, (struct event){EVENT_ITERATION,
                                      .iteration = {INDEX + 1, T + 100 * US, T + 520 * US + POST,
                                                    T + 540 * US, .backlog_ns = 420 * US,
                                                    .flags = ITERATION_SLOW}});
    const struct outlier *behind = &scene_finish(&scene)->outliers.items[1];

    ck_assert_uint_eq(behind->duration_ns, 440 * US);
    assert_only_cause(behind, PARTICIPANT_PEER, KIND_PREEMPT, "hog");
}

START_TEST(ends_that_are_away_by_turns_do_not_take_a_late_message_from_the_device)
{
    open_scene(SHAPE_PING_PONG, SERIES_VERBS | SERIES_SOFT_TRANSPORT | SERIES_PEER_REPORTS);
    for (uint64_t at = T + 100 * US; at < T + 10 * MS; at += 200 * US) {
        scene_preemption(&scene, PARTICIPANT_PEER, "decoy", at, at + 100 * US);
        scene_preemption(&scene, PARTICIPANT_LOCAL, "decoy", at + 100 * US, at + 200 * US);
    }
    peer_turn(T + 10100 * US, T + 10100 * US + POST);
    const struct outlier *outlier = judge(T + POST, T + 10110 * US);

    ck_assert_uint_eq(blamed_ns(outlier, PARTICIPANT_PEER, KIND_PREEMPT, NULL), 0);
    ck_assert_uint_gt(blamed_ns(outlier, PARTICIPANT_LOCAL, KIND_FABRIC, NULL), 9900 * US);
    scene_close(&scene);
}

START_TEST(a_software_device_on_one_host_has_no_wire_to_blame)
{
    scene_open(&scene,
               (struct series){.threshold_ns = 40 * US,
                               .median_ns = 20 * US,
                               .flags = SERIES_VERBS | SERIES_SOFT_TRANSPORT | SERIES_PEER_REPORTS},
               (struct analysis_options){0});
    scene_share_host(&scene, PARTICIPANT_PEER);
    peer_turn(T + 4 * MS, T + 4 * MS + POST);
    assert_only_cause(judge(T + POST, T + 4 * MS + 10 * US), PARTICIPANT_LOCAL, KIND_TRANSPORT,
                      NULL);
}

UNIT_SUITE(critical_path, a_backlog_goes_to_what_held_the_earlier_message,
           a_completions_timestamp_splits_the_sleep_and_takes_nothing_after_it,
           a_socket_message_is_under_way_only_while_its_receiver_sleeps,
           a_spike_in_the_fabric_has_a_direction_unless_both_ways_were_slow,
           a_software_device_on_one_host_has_no_wire_to_blame,
           ends_that_are_away_by_turns_do_not_take_a_late_message_from_the_device,
           an_interruption_that_ends_before_the_reply_is_due_costs_nothing,
           a_peer_that_was_away_before_the_request_left_is_innocent,
           a_peer_that_is_interrupted_after_its_reply_is_innocent,
           simultaneous_causes_share_the_time_by_who_held_the_message,
           the_peers_first_turn_after_a_pause_says_nothing_of_the_turn_before,
           a_resent_request_does_not_explain_a_late_reply,
           time_with_both_ends_polling_is_the_fabrics,
           the_fabric_is_not_blamed_without_word_from_the_peer,
           an_untraced_peers_gap_is_neither_stall_nor_fabric,
           a_passive_peer_is_blamed_only_for_carrying_the_transport,
           a_software_devices_routine_work_is_transport_beyond_its_usual_cost,
           with_completion_events_the_wake_up_is_blamed_and_the_sleep_is_not)
