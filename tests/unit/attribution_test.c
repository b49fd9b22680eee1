/* The attribution rules on one thread, each with an answer that was worked out beforehand. */
#include "scene.h"
#include "unit.h"

#define T SCENE_START

static const struct series spin = {
    .threshold_ns = 2 * US, .median_ns = 100, .gap_floor_ns = 400, .shape = SHAPE_SPIN};
static const struct series marked = {
    .threshold_ns = 40 * US, .median_ns = 20 * US, .shape = SHAPE_MARKED};

static struct scene scene;

static void open_scene(struct series series)
{
    scene_open(&scene, series, (struct analysis_options){0});
}

static const struct outlier *judge(uint64_t start_ns, uint64_t end_ns)
{
    scene_iteration(&scene, PARTICIPANT_LOCAL, 1000, start_ns, start_ns, end_ns, ITERATION_SLOW);
    const struct result *result = scene_finish(&scene);
    ck_assert_uint_eq(result->outliers.count, 1);
    return result->outliers.items;
}

static uint64_t local_ns(const struct outlier *outlier, enum kind kind, const char *name)
{
    return blamed_ns(outlier, PARTICIPANT_LOCAL, kind, name);
}

/* Ticks of 2 us between their tracepoints, that cost 10 us. */
static void teach_ticks(void)
{
    for (uint64_t at = T - 100 * MS; at < T; at += 4 * MS) {
        scene_gap(&scene, PARTICIPANT_LOCAL, at, at + 10 * US);
        scene_span(&scene, PARTICIPANT_LOCAL, KIND_TIMER, "tick", at + 5 * US, at + 7 * US);
    }
}

START_TEST(nested_time_counts_once_for_the_innermost)
{
    open_scene(marked);
    scene_span(&scene, PARTICIPANT_LOCAL, KIND_NMI, "nmi", T + 32 * US, T + 33 * US);
    scene_span(&scene, PARTICIPANT_LOCAL, KIND_IRQ, "eth0", T + 30 * US, T + 35 * US);
    scene_span(&scene, PARTICIPANT_LOCAL, KIND_SOFTIRQ, "NET_RX", T + 25 * US, T + 45 * US);
    scene_span(&scene, PARTICIPANT_LOCAL, KIND_FAULT, "[anon]", T + 20 * US, T + 60 * US);
    scene_span(&scene, PARTICIPANT_LOCAL, KIND_SYSCALL, "read", T + 10 * US, T + 110 * US);
    const struct outlier *outlier = judge(T, T + 123 * US);

    ck_assert_uint_eq(local_ns(outlier, KIND_NMI, "nmi"), 1 * US);
    ck_assert_uint_eq(local_ns(outlier, KIND_IRQ, "eth0"), 4 * US);
    ck_assert_uint_eq(local_ns(outlier, KIND_SOFTIRQ, "NET_RX"), 15 * US);
    ck_assert_uint_eq(local_ns(outlier, KIND_FAULT, "[anon]"), 20 * US);
    ck_assert_uint_eq(local_ns(outlier, KIND_SYSCALL, "read"), 60 * US);
    ck_assert_uint_eq(outlier->unexplained_ns, 3 * US);
    scene_close(&scene);
}

START_TEST(a_gap_belongs_to_its_event_up_to_the_usual_cost)
{
    open_scene(spin);
    teach_ticks();
    scene_gap(&scene, PARTICIPANT_LOCAL, T, T + 12 * US + 100);
    scene_span(&scene, PARTICIPANT_LOCAL, KIND_TIMER, "tick", T + 5 * US, T + 7 * US);
    const struct outlier *outlier = judge(T, T + 12 * US + 100);

    ck_assert_uint_eq(outlier->causes.count, 1);
    ck_assert_uint_eq(local_ns(outlier, KIND_TIMER, "tick"), 12 * US);
    ck_assert_double_eq_tol(outlier->causes.items->traced_ns, 2 * US, 20);
    scene_close(&scene);
}

START_TEST(a_short_tick_never_explains_a_long_spike)
{
    for (int taught = 0; taught <= 1; taught++) {
        open_scene(spin);
        if (taught)
            teach_ticks();
        scene_gap(&scene, PARTICIPANT_LOCAL, T, T + 300 * US);
        scene_span(&scene, PARTICIPANT_LOCAL, KIND_TIMER, "tick", T + 200 * US, T + 202 * US);
        const struct outlier *outlier = judge(T, T + 300 * US);

        ck_assert_double_eq_tol(local_ns(outlier, KIND_TIMER, NULL), 10 * US, 100);
        ck_assert_double_eq_tol(local_ns(outlier, KIND_STALL, NULL), 290 * US, 200);
        scene_close(&scene);
    }
}

START_TEST(a_stall_needs_a_gap_and_a_tracer_that_saw_everything)
{
    enum {
        WHOLE,
        NO_GAP,
        NO_IRQ_SOURCE,
        LOST_EVENTS,
        CASES
    };

    for (int which = 0; which < CASES; which++) {
        open_scene(spin);
        if (which != NO_GAP)
            scene_gap(&scene, PARTICIPANT_LOCAL, T, T + 50 * US);
        if (which == NO_IRQ_SOURCE)
            scene_fact(&scene, PARTICIPANT_LOCAL, FACT_SOURCES, "sched,fault,syscall");
        if (which == LOST_EVENTS)
            scene_send(&scene, (struct event){.type = EVENT_LOSS,
                                              .loss = {T + US, T + 2 * US, 3, LOSS_RING_FULL}});
        const struct outlier *outlier = judge(T, T + 50 * US);

        ck_assert_uint_eq(outlier->unexplained_ns, which == WHOLE ? 0 : outlier->excess_ns);
        ck_assert_uint_eq(outlier->incomplete, which == LOST_EVENTS);
        ck_assert_uint_eq(losses_total(&scene.report.losses), which == LOST_EVENTS ? 3 : 0);
        scene_close(&scene);
    }
}

START_TEST(a_loss_at_another_time_leaves_an_outlier_whole)
{
    open_scene(spin);
    scene_send(&scene,
               (struct event){.type = EVENT_LOSS, .loss = {T - 2 * MS, T - MS, 1, LOSS_RING_FULL}});
    scene_gap(&scene, PARTICIPANT_LOCAL, T, T + 50 * US);
    ck_assert(!judge(T, T + 50 * US)->incomplete);
    scene_close(&scene);
}

START_TEST(work_that_every_iteration_does_is_baseline)
{
    open_scene(marked);
    for (int64_t index = 0; index < 10; index++) {
        uint64_t at = T - (20 - index) * MS;

        scene_span(&scene, PARTICIPANT_LOCAL, KIND_SYSCALL, "write", at + US, at + 16 * US);
        scene_iteration(&scene, PARTICIPANT_LOCAL, index, at, at, at + 20 * US,
                        ITERATION_REFERENCE);
    }
    scene_span(&scene, PARTICIPANT_LOCAL, KIND_SYSCALL, "write", T + US, T + 18 * US);
    scene_span(&scene, PARTICIPANT_LOCAL, KIND_FAULT, "[heap]", T + 20 * US, T + 50 * US);
    const struct outlier *outlier = judge(T, T + 100 * US);

    ck_assert_uint_eq(local_ns(outlier, KIND_SYSCALL, "write"), 2 * US);
    ck_assert_uint_eq(local_ns(outlier, KIND_FAULT, "[heap]"), 30 * US);
    ck_assert_uint_eq(outlier->unexplained_ns, 48 * US);
    scene_close(&scene);
}

START_TEST(only_the_cpu_that_the_thread_waited_for_is_blamed)
{
    const struct span hog = {T, T + 900 * US, "hog", .flags = SPAN_OCCUPANT, .kind = KIND_PREEMPT};
    struct span elsewhere = hog;

    open_scene(marked);
    elsewhere.name = "elsewhere";
    elsewhere.cpu = 7;
    scene_add(&scene, PARTICIPANT_LOCAL, hog);
    scene_add(&scene, PARTICIPANT_LOCAL, elsewhere);
    scene_add(&scene, PARTICIPANT_LOCAL,
              (struct span){T, T + MS, "other thread", .tid = 7, .kind = KIND_FAULT});
    scene_add(&scene, PARTICIPANT_LOCAL,
              (struct span){T + 100 * US, T + 400 * US, "run queue", .flags = SPAN_WAIT,
                            .kind = KIND_PREEMPT});
    const struct outlier *outlier = judge(T, T + MS);

    ck_assert_uint_eq(outlier->causes.count, 1);
    ck_assert_uint_eq(local_ns(outlier, KIND_PREEMPT, "hog"), 300 * US);
    scene_close(&scene);
}

START_TEST(the_idle_task_preempts_nobody)
{
    static const struct {
        uint16_t wait_flags;
        enum kind kind;
    } cases[] = {{SPAN_WOKEN, KIND_BLOCKED}, {SPAN_MIGRATED, KIND_PREEMPT}, {0, KIND_THROTTLED}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        open_scene(marked);
        scene_add(&scene, PARTICIPANT_LOCAL,
                  (struct span){T, T + 90 * US, "swapper/0", .flags = SPAN_OCCUPANT | SPAN_IDLE,
                                .kind = KIND_PREEMPT});
        scene_add(&scene, PARTICIPANT_LOCAL,
                  (struct span){T, T + 90 * US, NAME_MIGRATION,
                                .flags = SPAN_WAIT | cases[i].wait_flags, .kind = KIND_PREEMPT});
        const struct outlier *outlier = judge(T, T + 110 * US);

        ck_assert_uint_eq(local_ns(outlier, cases[i].kind, NULL), 90 * US);
        ck_assert_uint_eq(local_ns(outlier, cases[i].kind, "swapper/0"), 0);
        scene_close(&scene);
    }
}

START_TEST(samples_inside_outliers_are_set_against_the_rest)
{
    open_scene(marked);
    for (uint64_t i = 0; i < 30; i++) {
        bool inside = i >= 10 && i < 14;
        const struct sample sample = {T - MS + i * 100 * US, inside && i > 10 ? 0xbad : 0x600d,
                                      .tid = 100};

        scene_send(&scene, (struct event){.type = EVENT_SAMPLE, .sample = sample});
    }
    ck_assert_uint_eq(judge(T, T + 350 * US)->samples.count, 4);

    const struct result *result = scene.report.results.items;
    ck_assert_uint_eq(result->samples_elsewhere, 26);
    ck_assert_uint_eq(result->samples.items[0].sample.ip, 0xbad);
    ck_assert_uint_eq(result->samples.items[0].in_outliers, 3);
    ck_assert_uint_eq(result->samples.items[1].elsewhere, 26);
    scene_close(&scene);
}

START_TEST(an_outlier_that_sampling_made_is_owned_up_to)
{
    open_scene(spin);
    scene_span(&scene, PARTICIPANT_LOCAL, KIND_TIMER, "perf_swevent_hrtimer", T, T + 5 * US);
    scene_send(&scene, (struct event){.type = EVENT_SAMPLE, .sample = {T + US, .tid = 100}});
    const struct outlier *outlier = judge(T, T + 5 * US + 100);

    ck_assert_uint_eq(local_ns(outlier, KIND_TIMER, "--sample"), 5 * US);
    ck_assert(outlier->causes.items->culprit.self);
    ck_assert_uint_eq(scene.report.results.items->samples_in_outliers, 0);
    scene_close(&scene);
}

START_TEST(a_storm_gets_the_time_between_its_events_only_within_their_cost)
{
    static const struct {
        uint64_t faults;
        uint64_t traced_ns;
        uint64_t between_ns;
        uint64_t blamed_ns;
    } cases[] = {{100, 5 * US, 2 * US, 700 * US},
                 {100, 5 * US, 6 * US, 500 * US},
                 {7, 5 * US, 2 * US, 35 * US},
                 {100, 2 * US, 3 * US, 500 * US},
                 {100, US, 3 * US, 100 * US}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint64_t at = T;

        open_scene(marked);
        for (uint64_t fault = 0; fault < cases[i].faults;
             fault++, at += cases[i].traced_ns + cases[i].between_ns)
            scene_span(&scene, PARTICIPANT_LOCAL, KIND_FAULT, "[anon]", at,
                       at + cases[i].traced_ns);
        ck_assert_uint_eq(local_ns(judge(T, at + 20 * US), KIND_FAULT, NULL), cases[i].blamed_ns);
        scene_close(&scene);
    }
}

START_TEST(frequent_stalls_do_not_become_an_events_usual_cost)
{
    open_scene(spin);
    for (uint64_t at = T - 600 * MS; at <= T; at += 30 * MS) {
        scene_gap(&scene, PARTICIPANT_LOCAL, at, at + 20 * MS);
        scene_span(&scene, PARTICIPANT_LOCAL, KIND_IPI, "reschedule", at + US, at + 5 * US);
    }
    ck_assert_uint_gt(local_ns(judge(T, T + 20 * MS), KIND_STALL, NULL), 18 * MS);
    scene_close(&scene);
}

UNIT_SUITE(attribution, frequent_stalls_do_not_become_an_events_usual_cost,
           a_storm_gets_the_time_between_its_events_only_within_their_cost,
           an_outlier_that_sampling_made_is_owned_up_to, nested_time_counts_once_for_the_innermost,
           a_gap_belongs_to_its_event_up_to_the_usual_cost,
           a_short_tick_never_explains_a_long_spike,
           a_stall_needs_a_gap_and_a_tracer_that_saw_everything,
           a_loss_at_another_time_leaves_an_outlier_whole,
           work_that_every_iteration_does_is_baseline,
           only_the_cpu_that_the_thread_waited_for_is_blamed, the_idle_task_preempts_nobody,
           samples_inside_outliers_are_set_against_the_rest)
