#include "advice_scene.h"

#define LOCAL PARTICIPANT_LOCAL
#define PEER PARTICIPANT_PEER

static void expect_advice(size_t place, const char *words, const char *command, uint64_t ns)
{
    ck_assert_int_eq(advice_fill(&report, names), 0);
    ck_assert_uint_gt(report.advice.count, place);
    const struct advice *advice = &report.advice.items[place];
    ck_assert_msg(strstr(advice->text, words), "%s", advice->text);
    ck_assert_pstr_eq(advice->command, command);
    ck_assert_uint_eq(advice->ns, ns);
}

static void expect_count(size_t count)
{
    ck_assert_int_eq(advice_fill(&report, names), 0);
    ck_assert_uint_eq(report.advice.count, count);
}

START_TEST(the_advice_for_the_tick_follows_the_state_of_its_host)
{
    start_report();
    add_cause(PEER, MECHANISM_TICK, "tick", 610);
    expect_advice(0, "on node2, cpu 5 still takes the tick: boot with nohz_full=5", NULL, 610);
    set_fact(PEER, HOST_NOHZ_FULL_BUILT, "0");
    expect_advice(0, "CONFIG_NO_HZ_FULL", NULL, 610);
    set_fact(PEER, HOST_NOHZ_FULL, "5");
    expect_count(0);
}
END_TEST

START_TEST(two_ends_on_one_host_share_one_advice_and_its_win)
{
    start_report();
    set_fact(PEER, HOST_BOOT_ID, "1");
    add_cause(LOCAL, MECHANISM_TICK, "tick", 300);
    add_cause(PEER, MECHANISM_TICK, "tick", 310);
    add_cause(LOCAL, MECHANISM_DEVICE_IRQ, "eth0", 390)->address = 24;
    expect_advice(0, "boot with nohz_full=3,5", NULL, 610);
    expect_advice(1, "IRQ 24 (eth0)", "echo 0-2,4,6-7 | sudo tee /proc/irq/24/smp_affinity_list",
                  390);
    set_fact(LOCAL, HOST_IRQS_FIXED, "2,24");
    expect_count(1);
}
END_TEST

START_TEST(small_tasks_count_together_and_a_task_counts_with_its_timers)
{
    start_report();
    add_cause(LOCAL, MECHANISM_TASK, "backupd", 9000)->culprit.pid = 4411;
    add_cause(LOCAL, MECHANISM_TASK_TIMER, "hrtimer_wakeup", 200)->culprit.pid = 4411;
    for (int i = 0; i < 8; i++)
        add_cause(LOCAL, MECHANISM_TASK, "cron", 100)->culprit.pid = 100 + i;
    expect_advice(0, "backupd (pid 4411)", "sudo taskset -a -cp 0-2,4-7 4411", 9200);
    expect_advice(1, "boot with isolcpus=", NULL, 800);
    expect_count(2);
    report.results.items->causes.items->several_pids = true;
    expect_advice(0, "boot with isolcpus=", NULL, 9800);
}
END_TEST

START_TEST(a_small_cause_gets_advice_only_if_it_made_the_worst_delay)
{
    start_report();
    struct cause_total *cause = add_cause(LOCAL, MECHANISM_TICK, "tick", 900);
    report.results.items->excess_ns = 30000;
    cause->worst_ns = 100;
    expect_count(0);
    cause->worst_ns = 900;
    expect_count(1);
    report.results.items->excess_ns = 100000;
    expect_count(0);
}
END_TEST

START_TEST(only_a_thread_that_may_run_anywhere_is_told_to_pin)
{
    start_report();
    set_fact(LOCAL, FACT_COMMAND, "trace");
    set_fact(LOCAL, HOST_CPUS, "0-7");
    set_fact(LOCAL, HOST_AFFINITY, "3");
    add_cause(LOCAL, MECHANISM_TASK, "logger", 200)->culprit.pid = 4411;
    add_cause(LOCAL, MECHANISM_TICK, "tick", 100);
    expect_advice(0, "no spare CPU", NULL, 200);
    expect_count(1);
    set_fact(LOCAL, HOST_CPUS, "3");
    set_fact(LOCAL, HOST_AFFINITY, "0-7");
    expect_advice(0, "pin the two", NULL, 200);
    expect_advice(1, "pin it", NULL, 100);
}
END_TEST

START_TEST(the_command_for_a_quota_is_for_the_cgroup_that_ran_out)
{
    start_report();
    set_fact(LOCAL, HOST_QUOTA_PERCENT, "50");
    set_fact(LOCAL, HOST_QUOTA_FILE, "/sys/fs/cgroup/pod/job/cpu.max");
    set_fact(LOCAL, HOST_QUOTA_CGROUP, "71");
    add_cause(LOCAL, MECHANISM_CPU_QUOTA, "pod", 300)->address = 70;
    add_cause(LOCAL, MECHANISM_CPU_QUOTA, "job", 200)->address = 71;
    expect_advice(0, "the cgroup pod used up", NULL, 300);
    expect_advice(1, "50% of a CPU", "echo max | sudo tee '/sys/fs/cgroup/pod/job/cpu.max'", 200);
}
END_TEST

START_TEST(timers_are_told_to_migrate_only_where_the_setting_moves_them)
{
    start_report();
    add_cause(LOCAL, MECHANISM_SOCKET_TIMER, "TIMER", 100);
    set_fact(LOCAL, HOST_TIMER_MIGRATION, "0");
    set_fact(LOCAL, HOST_TIMERS_ARE_PULLED, "0");
    expect_count(0);
    set_fact(LOCAL, HOST_NOHZ_FULL, "3");
    expect_advice(0, "let them migrate", "sudo sysctl kernel.timer_migration=1", 100);
    set_fact(LOCAL, HOST_TIMERS_ARE_PULLED, "1");
    expect_count(0);
}
END_TEST

UNIT_SUITE(advice, the_advice_for_the_tick_follows_the_state_of_its_host,
           two_ends_on_one_host_share_one_advice_and_its_win,
           small_tasks_count_together_and_a_task_counts_with_its_timers,
           a_small_cause_gets_advice_only_if_it_made_the_worst_delay,
           only_a_thread_that_may_run_anywhere_is_told_to_pin,
           the_command_for_a_quota_is_for_the_cgroup_that_ran_out,
           timers_are_told_to_migrate_only_where_the_setting_moves_them)
