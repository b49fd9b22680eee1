/* What holds for the advice on any report: it needs evidence, and no display text sways it. */
#include "advice_scene.h"
#include "base/random.h"
#include "base/text.h"

#define ROUNDS 1500
#define MOST_CAUSES 6
#define BY(name) (1ULL << MECHANISM_##name)
#define BY_ANOTHER_PROGRAM (BY(TASK) | BY(PINNED_TASK) | BY(TASK_TIMER))
#define PICK(array, seed) ((array)[random_next(seed) % ARRAY_SIZE(array)])

/* For each remedy: the mechanisms that are evidence for it, and the setting once it is followed. */
static const struct evidence {
    const char *remedy;
    uint64_t mechanisms;
    const char *key;
    const char *mended;
} evidence[] = {
    {"stop_tick", BY(TICK), HOST_NOHZ_FULL, "1-7"},
    {"isolate_cpu", BY(TASK), HOST_ISOLATED, "1-7"},
    {"slow_vmstat", BY(VMSTAT), HOST_STAT_INTERVAL, "120"},
    {"move_watchdog", BY(WATCHDOG), HOST_WATCHDOG_CPUS, "0"},
    {"move_workqueues", BY(UNBOUND_WORK), HOST_WORKQUEUE_CPUS, "0"},
    {"migrate_timers", BY(SOCKET_TIMER), HOST_TIMER_MIGRATION, "1"},
    {"lift_rt_limit", BY(RT_LIMIT), HOST_RT_RUNTIME_US, "-1"},
    {"stop_numa_balancing", BY(NUMA_HINT), HOST_NUMA_BALANCING, "0"},
    {"move_irq", .mechanisms = BY(DEVICE_IRQ)},
    {"move_task", .mechanisms = BY_ANOTHER_PROGRAM | BY(MOVABLE_TASK)},
    {"pin_apart", .mechanisms = BY_ANOTHER_PROGRAM},
    {"stop_task", .mechanisms = BY_ANOTHER_PROGRAM},
    {"spread_threads", .mechanisms = BY(TRACED_TASK)},
    {"lift_quota", .mechanisms = BY(CPU_QUOTA)},
    {"touch_first", .mechanisms = BY(FIRST_TOUCH)},
    {"avoid_fork", .mechanisms = BY(COPY_AFTER_FORK)},
    {"keep_mappings", .mechanisms = BY(TLB_SHOOTDOWN)},
    {"lower_slack", .mechanisms = BY(TIMER_SLACK)},
    {"set_nodelay", .mechanisms = BY(NAGLE)},
    {"raise_memory_high", .mechanisms = BY(MEMORY_HIGH)},
    {"separate_io", .mechanisms = BY(SHARED_DISK)},
};

/* Facts and names can come from a peer or a recording. "ODD" must never reach a command. */
static const char *const settings[][4] = {
    {FACT_COMMAND, "run", "trace", "trace"},
    {FACT_HOSTNAME, "node1", "node2", "ODD"},
    {HOST_BOOT_ID, "1", "1", "2"},
    {HOST_BOOT_TOOL, "grubby", "update-grub", "ODD"},
    {HOST_CPUS, "3", "0-7", "3 ODD"},
    {HOST_AFFINITY, "3", "3", "0-7"},
    {HOST_ISOLATED, HOST_NONE, "3,5", "ODD"},
    {HOST_NOHZ_FULL, HOST_NONE, "3,5", "3,ODD"},
    {HOST_IRQS_FIXED, HOST_NONE, "24", "25,ODD"},
    {HOST_WORKQUEUE_CPUS, "0-7", "0-7", "ODD"},
    {HOST_WATCHDOG_CPUS, "0-7", "0-7", "ODD"},
    {HOST_STAT_INTERVAL, "1", "120", "1 ODD"},
    {HOST_TIMER_MIGRATION, "0", "0", "1"},
    {HOST_TIMERS_ARE_PULLED, "0", "0", "1"},
    {HOST_NUMA_BALANCING, "1", "0", "ODD"},
    {HOST_PROACTIVE_COMPACTION, "20", "20", "0"},
    {HOST_RT_RUNTIME_US, "950000", "950000", "-1"},
    {HOST_RT_PERIOD_US, "1000000", "1000000", "ODD"},
    {HOST_PID, "7", "8", "9"},
    {HOST_LOCKED_KB, "0", "4096", "4096"},
    {HOST_QUOTA_PERCENT, "50", "50", "0"},
    {HOST_QUOTA_CGROUP, "24", "25", "ODD"},
    {HOST_QUOTA_FILE, "/sys/fs/cgroup/a/cpu.max", "/sys/fs/cgroup/'ODD'/cpu.max", "ODD"},
};

static void rename_causes(uint64_t *seed)
{
    static const char *const texts[] = {NULL,           "scheduler tick", "TLB shootdown",
                                        "kworker/u8:1", "vmstat_update",  "compaction",
                                        "irq/24-ODD",   "kcompactd0",     "; ODD"};

    vector_for_each (cause, &report.results.items->causes) {
        cause->culprit.name = PICK(texts, seed);
        cause->culprit.detail = PICK(texts, seed);
        cause->culprit.source = PICK(texts, seed);
    }
}

static void make_up_report(uint64_t *seed)
{
    start_report();
    struct result *result = report.results.items;

    for (unsigned participant = 0; participant <= PARTICIPANT_PEER; participant++)
        for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
            set_fact(participant, settings[i][0], settings[i][1 + random_next(seed) % 3]);
    for (uint64_t count = 1 + random_next(seed) % MOST_CAUSES; count; count--) {
        unsigned participant = random_next(seed) % 2;
        enum mechanism mechanism = random_next(seed) % MECHANISM_COUNT;
        struct cause_total *cause =
            add_cause(participant, mechanism, NULL, 1 + random_next(seed) % 100000);

        cause->worst_ns = 1 + random_next(seed) % 1000;
        cause->address = 24 + random_next(seed) % 2;
        cause->several_pids = random_next(seed) % 4 == 0;
        cause->culprit.kind = random_next(seed) % KIND_COUNT;
        cause->culprit.pid = 7 + random_next(seed) % 3;
        cause->culprit.self = random_next(seed) % 10 == 0;
    }
    result->unexplained_ns = random_next(seed) % 3 ? 0 : random_next(seed) % 10000000;
    result->excess_ns += result->unexplained_ns;
    rename_causes(seed);
    ck_assert_int_eq(advice_fill(&report, names), 0);
}

static const struct evidence *evidence_for(const struct advice *advice)
{
    for (size_t i = 0; i < ARRAY_SIZE(evidence); i++)
        if (text_equal(evidence[i].remedy, advice->remedy))
            return &evidence[i];
    ck_abort_msg("no evidence is known for %s", advice->remedy);
    return evidence;
}

static uint64_t time_of(uint64_t mechanisms)
{
    uint64_t ns = 0;

    vector_for_each (cause, &report.results.items->causes)
        if (mechanisms >> cause->culprit.mechanism & 1 && !cause->culprit.self)
            ns += cause->ns;
    return ns;
}

START_TEST(advice_wins_no_more_than_its_mechanism_cost_and_at_least_a_hundredth)
{
    uint64_t seed = 1;
    uint64_t given = 0;

    for (int round = 0; round < ROUNDS; round++) {
        uint64_t won_ns = 0;

        make_up_report(&seed);
        vector_for_each (advice, &report.advice) {
            ck_assert_uint_le(advice->ns, time_of(evidence_for(advice)->mechanisms));
            ck_assert_uint_ge(advice->ns * 100, report.results.items->excess_ns);
            ck_assert(!advice->command || !strstr(advice->command, "ODD"));
            won_ns += advice->ns;
            given |= 1ULL << (evidence_for(advice) - evidence);
        }
        ck_assert_uint_le(won_ns, time_of(~BY(NONE)));
    }
    ck_assert_uint_eq(given, (1ULL << ARRAY_SIZE(evidence)) - 1);
}
END_TEST

/* Of all but the text, which quotes names, and in any order. */
static uint64_t digest_of_advice(void)
{
    uint64_t digest = 0;

    vector_for_each (advice, &report.advice)
        digest +=
            random_mix((uintptr_t)advice->remedy ^ (uintptr_t)advice->command << 8 ^ advice->ns);
    return digest;
}

START_TEST(other_names_give_the_same_advice)
{
    uint64_t seed = 2;

    for (int round = 0; round < ROUNDS; round++) {
        make_up_report(&seed);
        uint64_t before = digest_of_advice();

        rename_causes(&seed);
        ck_assert_int_eq(advice_fill(&report, names), 0);
        ck_assert_uint_eq(digest_of_advice(), before);
    }
}
END_TEST

START_TEST(a_setting_that_is_mended_is_not_advised_again)
{
    uint64_t seed = 3;
    int followed = 0;

    for (int round = 0; round < ROUNDS; round++) {
        make_up_report(&seed);
        const struct evidence *first =
            report.advice.count ? evidence_for(report.advice.items) : NULL;

        if (!first || !first->key)
            continue;
        followed++;
        set_fact(PARTICIPANT_LOCAL, first->key, first->mended);
        set_fact(PARTICIPANT_PEER, first->key, first->mended);
        ck_assert_int_eq(advice_fill(&report, names), 0);
        vector_for_each (advice, &report.advice)
            ck_assert_str_ne(advice->remedy, first->remedy);
    }
    ck_assert_int_gt(followed, ROUNDS / 20);
}
END_TEST

UNIT_SUITE(advice_rules, advice_wins_no_more_than_its_mechanism_cost_and_at_least_a_hundredth,
           other_names_give_the_same_advice, a_setting_that_is_mended_is_not_advised_again)
