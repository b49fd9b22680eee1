#include "advice/advice.h"

#include "base/random.h"
#include "model/host_keys.h"
#include "unit.h"

static struct report report;
static struct names *names;

static void set_fact(unsigned participant, const char *key, const char *value)
{
    ck_assert_int_eq(facts_set(&members_need(&(&report)->participants, participant)->facts,
                               (struct fact){key, value}),
                     0);
}

/* A run between cpu 3 of node1 and cpu 5 of node2, neither of them tuned. */
static void start_report(void)
{
    report_free(&report);
    names_free(names);
    names = names_new(NAMES_DEFAULT_LIMIT);
    ck_assert_int_eq(vector_push(&report.results, (struct result){0}), 0);
    set_fact(PARTICIPANT_LOCAL, FACT_COMMAND, "run");
    for (unsigned participant = 0; participant < ROLE_COUNT; participant++) {
        set_fact(participant, FACT_HOSTNAME, participant ? "node2" : "node1");
        set_fact(participant, HOST_BOOT_ID, participant ? "2" : "1");
        set_fact(participant, HOST_CPUS, participant ? "5" : "3");
        set_fact(participant, HOST_ONLINE, "0-7");
        set_fact(participant, HOST_ISOLATED, HOST_NONE);
        set_fact(participant, HOST_NOHZ_FULL, HOST_NONE);
    }
}

static struct cause_total *add_cause(unsigned participant, enum kind kind, const char *name,
                                     uint64_t ns)
{
    struct result *result = report.results.items;
    struct cause_total total = {.culprit = {.name = name,
                                            .cpu = participant ? 5 : 3,
                                            .kind = kind,
                                            .participant = participant},
                                .ns = ns,
                                .worst_ns = 1};

    result->excess_ns += ns;
    ck_assert_int_eq(vector_push(&result->causes, total), 0);
    return &result->causes.items[result->causes.count - 1];
}

static void expect_advice(size_t place, const char *words, const char *command, uint64_t ns)
{
    ck_assert_int_eq(advice_fill(&report, names), 0);
    ck_assert_uint_gt(report.advice.count, place);
    const struct advice *advice = &report.advice.items[place];
    ck_assert_msg(strstr(advice->text, words), "%s", advice->text);
    ck_assert_pstr_eq(advice->command, command);
    ck_assert_uint_eq(advice->ns, ns);
}

START_TEST(the_advice_for_the_tick_follows_the_state_of_its_host)
{
    start_report();
    add_cause(PARTICIPANT_PEER, KIND_TIMER, NAME_SCHEDULER_TICK, 610);
    expect_advice(0, "on node2, cpu 5 still takes the tick: boot with nohz_full=5", NULL, 610);
    set_fact(PARTICIPANT_PEER, HOST_NOHZ_FULL_BUILT, "0");
    expect_advice(0, "CONFIG_NO_HZ_FULL", NULL, 610);
    set_fact(PARTICIPANT_PEER, HOST_NOHZ_FULL, "5");
    expect_advice(0, "is nohz_full, yet ticks", NULL, 610);
}
END_TEST

START_TEST(two_ends_on_one_host_share_one_advice_and_its_win)
{
    start_report();
    set_fact(PARTICIPANT_PEER, HOST_BOOT_ID, "1");
    add_cause(PARTICIPANT_LOCAL, KIND_TIMER, NAME_SCHEDULER_TICK, 300);
    add_cause(PARTICIPANT_PEER, KIND_TIMER, NAME_SCHEDULER_TICK, 310);
    add_cause(PARTICIPANT_LOCAL, KIND_IRQ, "eth0", 390)->address = 24;
    expect_advice(0, "boot with nohz_full=3,5", NULL, 610);
    expect_advice(1, "IRQ 24 (eth0)", "echo 0-2,4,6-7 | sudo tee /proc/irq/24/smp_affinity_list",
                  390);
}
END_TEST

START_TEST(an_irq_is_moved_only_if_it_can_be)
{
    start_report();
    add_cause(PARTICIPANT_LOCAL, KIND_PREEMPT, "irq/24-eth0", 100);
    set_fact(PARTICIPANT_LOCAL, HOST_IRQBALANCE, "1");
    expect_advice(0, "IRQ 24 (eth0)",
                  "sudo systemctl stop irqbalance; "
                  "echo 0-2,4-7 | sudo tee /proc/irq/24/smp_affinity_list",
                  100);
    set_fact(PARTICIPANT_LOCAL, HOST_IRQS_FIXED, "2,24");
    expect_advice(0, "boot with isolcpus=managed_irq,domain,3", NULL, 100);
}
END_TEST

START_TEST(small_causes_count_together_or_as_the_worst_delay)
{
    start_report();
    add_cause(PARTICIPANT_LOCAL, KIND_PREEMPT, "backupd", 9000)->culprit.pid = 4411;
    for (int i = 0; i < 8; i++)
        add_cause(PARTICIPANT_LOCAL, KIND_PREEMPT, "cron", 100)->culprit.pid = 100 + i;
    add_cause(PARTICIPANT_LOCAL, KIND_NMI, "nmi", 150);
    add_cause(PARTICIPANT_LOCAL, KIND_STOPPED, "SIGSTOP", 50)->worst_ns = 50;
    expect_advice(0, "backupd (pid 4411)", "sudo taskset -a -cp 0-2,4-7 4411", 9000);
    expect_advice(1, "boot with isolcpus=", NULL, 800);
    expect_advice(2, "stopped the thread", NULL, 50);
    ck_assert_uint_eq(report.advice.count, 3);
}
END_TEST

START_TEST(a_task_is_moved_only_if_that_leaves_the_loop_in_place_and_a_cpu_is_spare)
{
    start_report();
    add_cause(PARTICIPANT_LOCAL, KIND_PREEMPT, "logger", 100)->culprit.pid = 4411;
    set_fact(PARTICIPANT_LOCAL, HOST_ONLINE, "3");
    expect_advice(0, "no spare CPU", NULL, 100);
    set_fact(PARTICIPANT_LOCAL, HOST_ONLINE, "0-7");
    set_fact(PARTICIPANT_LOCAL, HOST_PID, "4411");
    expect_advice(0, "threads of the program share cpu 3", NULL, 100);
}
END_TEST

START_TEST(faults_quotas_and_sleep_states_get_their_settings)
{
    start_report();
    set_fact(PARTICIPANT_LOCAL, FACT_COMMAND, "trace");
    set_fact(PARTICIPANT_LOCAL, HOST_MEMLOCK_BYTES, "65536");
    set_fact(PARTICIPANT_LOCAL, HOST_QUOTA_PERCENT, "50");
    set_fact(PARTICIPANT_LOCAL, HOST_QUOTA_FILE, "/sys/fs/cgroup/job/cpu.max");
    set_fact(PARTICIPANT_LOCAL, HOST_IDLE_EXIT_US, "133");
    add_cause(PARTICIPANT_LOCAL, KIND_FAULT, "[heap]", 300);
    add_cause(PARTICIPANT_LOCAL, KIND_THROTTLED, "/job", 200);
    add_cause(PARTICIPANT_LOCAL, KIND_BLOCKED, NAME_IDLE_EXIT, 100);
    expect_advice(0, "mlockall", "sudo prlimit --memlock=unlimited --pid $$", 300);
    expect_advice(1, "50% of a CPU", "echo max | sudo tee '/sys/fs/cgroup/job/cpu.max'", 200);
    expect_advice(2, "133 us", "sudo cpupower -c 3 idle-set -D 6", 100);
}
END_TEST

START_TEST(a_stall_and_the_fabric_are_advised_from_their_counters)
{
    start_report();
    add_cause(PARTICIPANT_LOCAL, KIND_STALL, NAME_STALL, 200);
    add_cause(PARTICIPANT_LOCAL, KIND_FABRIC, "NIC or wire", 100);
    set_fact(PARTICIPANT_LOCAL, HOST_HYPERVISOR, "KVM");
    expect_advice(0, "this is a guest (KVM)", NULL, 200);
    expect_advice(1, "NIC or on the wire", "rdma statistic show", 100);
    ck_assert_int_eq(vector_push(&report.counters,
                                 (struct counter_total){"smi", 7, COUNTER_SMI, PARTICIPANT_LOCAL}) |
                         vector_push(&report.counters, (struct counter_total){"rnr", 1, COUNTER_RNR,
                                                                              PARTICIPANT_PEER}),
                     0);
    expect_advice(0, "7 SMIs", NULL, 200);
    expect_advice(1, "no receive posted", "rdma statistic show", 100);
}
END_TEST

/* Facts and names can come from a peer or a recording, and commands get pasted into a root shell.
 */
START_TEST(no_outside_text_reaches_a_command)
{
    static const char *const keys[] = {
        HOST_BOOT_TOOL,      HOST_CPUS,     HOST_ONLINE,       HOST_ISOLATED,      HOST_NOHZ_FULL,
        HOST_RCU_NOCBS,      HOST_SIBLINGS, HOST_IRQS,         HOST_IRQS_FIXED,    HOST_IRQ_DEVICES,
        HOST_WORKQUEUE_CPUS, HOST_GOVERNOR, HOST_IDLE_EXIT_US, HOST_QUOTA_PERCENT, HOST_QUOTA_FILE,
        HOST_WATCHDOG_CPUS,  HOST_THP,      FACT_HOSTNAME,     FACT_COMMAND};
    static const char *const texts[] = {"0-7",
                                        "50",
                                        "grubby",
                                        "24,ODD",
                                        "3 ODD",
                                        "/sys/fs/cgroup/'ODD'/cpu.max",
                                        "irq/24-ODD",
                                        "kworker/u8 ODD",
                                        "net_ODD",
                                        "rcu ODD",
                                        NAME_SCHEDULER_TICK,
                                        NAME_IDLE_EXIT,
                                        "ODD"};
    uint64_t seed = 1;
    size_t commands = 0;

    for (int round = 0; round < 300; round++) {
        start_report();
        for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
            if (random_next(&seed) % 2)
                set_fact(PARTICIPANT_LOCAL, keys[i], texts[random_next(&seed) % ARRAY_SIZE(texts)]);
        for (int kind = 0; kind < KIND_COUNT; kind++)
            add_cause(PARTICIPANT_LOCAL, kind, texts[random_next(&seed) % ARRAY_SIZE(texts)], 100)
                ->culprit.pid = 7;
        ck_assert_int_eq(advice_fill(&report, names), 0);
        uint64_t won_ns = 0;
        vector_for_each (advice, &report.advice) {
            won_ns += advice->ns;
            commands += advice->command != NULL;
            ck_assert_msg(!advice->command || !strstr(advice->command, "ODD"), "%s",
                          advice->command);
        }
        ck_assert_uint_le(won_ns, report.results.items->excess_ns);
    }
    ck_assert_uint_gt(commands, 400);
}
END_TEST

UNIT_SUITE(advice, the_advice_for_the_tick_follows_the_state_of_its_host,
           two_ends_on_one_host_share_one_advice_and_its_win, an_irq_is_moved_only_if_it_can_be,
           small_causes_count_together_or_as_the_worst_delay,
           a_task_is_moved_only_if_that_leaves_the_loop_in_place_and_a_cpu_is_spare,
           faults_quotas_and_sleep_states_get_their_settings,
           a_stall_and_the_fabric_are_advised_from_their_counters,
           no_outside_text_reaches_a_command)
