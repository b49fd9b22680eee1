#include "commands/doctor/doctor.h"

#include <stdio.h>

#include "base/text.h"
#include "output/checkup_formats.h"
#include "simulated_host.h"
#include "unit.h"

#define CPU "/sys/devices/system/cpu"
#define PORT "/sys/class/infiniband/%s/ports/1"

static const char *root;
static struct checkup checkup;

static void examine(const char *cpus)
{
    const struct doctor_options options = {cpus_of(cpus), 42};

    checkup_free(&checkup);
    checkup = (struct checkup){.names = names_new(NAMES_DEFAULT_LIMIT)};
    ck_assert_int_eq(doctor_examine_jitter(root, &options, &checkup), 0);
    ck_assert_int_eq(doctor_examine_ports(root, &checkup), 0);
}

static struct checkup_line line_of(const char *name)
{
    vector_for_each (line, &checkup.jitter)
        if (text_equal(line->name, name))
            return *line;
    ck_abort_msg("no check is named %s", name);
    return (struct checkup_line){0};
}

static void expect_jitter(const char *name, const char *words, const char *command)
{
    struct checkup_line line = line_of(name);

    ck_assert_msg(line.state == FINDING_JITTER && strstr(line.text, words), "%s: %s", name,
                  line.text);
    ck_assert_pstr_eq(line.command, command);
}

static void add_irq(int line, const char *device, const char *allowed, const char *effective)
{
    simulated_file(device, "/sys/kernel/irq/%d/actions", line);
    simulated_file(allowed, "/proc/irq/%d/smp_affinity_list", line);
    simulated_file(effective, "/proc/irq/%d/effective_affinity_list", line);
}

static void add_idle_state(int state, const char *name, const char *latency, const char *disabled)
{
    simulated_file(name, CPU "/cpu3/cpuidle/state%d/name", state);
    simulated_file(latency, CPU "/cpu3/cpuidle/state%d/latency", state);
    simulated_file(disabled, CPU "/cpu3/cpuidle/state%d/disable", state);
}

static void add_port(const char *device, const char *link, const char *state, const char *node)
{
    simulated_file(link, PORT "/link_layer", device);
    simulated_file(state, PORT "/state", device);
    simulated_file(node, "/sys/class/infiniband/%s/device/numa_node", device);
}

/* Each setting as a distribution leaves it, and as it should be for a loop on cpu 3. */
static void start_host(bool tuned)
{
    static const char *const settings[][3] = {
        {CPU "/isolated", "", "3,7"},
        {CPU "/nohz_full", "(null)", "3"},
        {"/proc/cmdline", "ro quiet", "ro isolcpus=managed_irq,domain,3,7 nohz_full=3"},
        {"/sys/devices/virtual/workqueue/cpumask", "ff", "77"},
        {"/proc/sys/vm/stat_interval", "1", "120"},
        {"/proc/sys/kernel/watchdog_cpumask", "0-7", "0-2"},
        {"/proc/sys/kernel/nmi_watchdog", "1", "1"},
        {"/proc/sys/kernel/timer_migration", "1", "1"},
        {CPU "/cpu3/cpufreq/scaling_governor", "schedutil", "performance"},
        {"/proc/sys/kernel/sched_rt_runtime_us", "950000", "-1"},
        {"/proc/sys/kernel/sched_rt_period_us", "1000000", "1000000"},
        {"/proc/42/cgroup", "0::/a.slice/b", "0::/a.slice/b"},
        {"/sys/fs/cgroup/a.slice/cpu.max", "50000 100000", "max 100000"},
        {"/sys/fs/cgroup/a.slice/b/cpu.max", "200000 100000", "max 100000"},
        {"/sys/kernel/mm/transparent_hugepage/enabled", "[always] madvise", "always [madvise]"},
        {"/proc/sys/vm/compaction_proactiveness", "20", "0"},
        {"/proc/sys/kernel/numa_balancing", "1", "0"},
        {"/sys/kernel/mm/ksm/run", "1", "0"},
        {"/proc/42/status", "Name:\tx\nCapEff:\t0", "Name:\tx\nCpus_allowed_list:\t3\nCapEff:\t0"},
        {"/proc/42/limits", "Max locked memory  65536  65536", "Max locked memory  unlimited"},
        {"/sys/devices/system/clocksource/clocksource0/current_clocksource", "hpet", "tsc"},
        {"/sys/devices/system/clocksource/clocksource0/available_clocksource", "tsc hpet", "tsc"},
        {"/run/irqbalance.pid", "7", "7"},
        {"/proc/7/comm", "irqbalance", "bash"},
        {"/sys/module/rcutree/parameters/rcu_nocb_gp_stride", "-1", "-1"},
        {"/usr/sbin/grubby", "", ""},
    };

    root = simulated_host_start();
    for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
        simulated_file(settings[i][1 + tuned], "%s", settings[i][0]);
    add_idle_state(0, "C1", "2", "0");
    add_idle_state(1, "C6", "133", tuned ? "1" : "0");
    add_irq(24, "eth0", tuned ? "0" : "0-7", "3");
    add_irq(25, "eth1", "0-7", "1");
    add_irq(100, "ahci", tuned ? "0" : "3", "");
    add_irq(101, "", "3", "3");
    add_irq(130, "nvme0q4", "3", "3");
    add_port("mlx5_0", "InfiniBand", "4: ACTIVE", tuned ? "1" : "0");
}

START_TEST(an_untuned_host_gets_a_command_for_each_source)
{
    static const char *const expected[][3] = {
        {"isolation", "cpu 3",
         "sudo grubby --update-kernel=ALL --args=isolcpus=managed_irq,domain,3"},
        {"tick", "nohz_full=3", "sudo grubby --update-kernel=ALL --args=nohz_full=3"},
        {"rcu", "rcu_nocbs=3", "sudo grubby --update-kernel=ALL --args=rcu_nocbs=3"},
        {"irqs", "2 device interrupts (eth0,ahci)",
         "for n in 24 100; do echo 0-2,4-7 | sudo tee /proc/irq/$n/smp_affinity_list; done"},
        {"managed_irqs", "IRQ 130",
         "sudo grubby --update-kernel=ALL --args=isolcpus=managed_irq,domain,3"},
        {"irqbalance", "", "sudo systemctl stop irqbalance"},
        {"workqueues", "cpu 3", "echo f7 | sudo tee /sys/devices/virtual/workqueue/cpumask"},
        {"vmstat", "", "sudo sysctl vm.stat_interval=120"},
        {"watchdog", "cpu 3", "sudo sysctl kernel.watchdog_cpumask=0-2,4-7"},
        {"nmi_watchdog", "", "sudo sysctl kernel.nmi_watchdog=0"},
        {"timer_migration", "", "sudo sysctl kernel.timer_migration=0"},
        {"governor", "schedutil", "sudo cpupower -c 3 frequency-set -g performance"},
        {"c_states", "C6, and takes 133 us", "sudo cpupower -c 3 idle-set -D 6"},
        {"smt", "cpu 7", "sudo chcpu --disable 7"},
        {"rt_throttling", "50.0 ms of every 1.00 s", "sudo sysctl kernel.sched_rt_runtime_us=-1"},
        {"cpu_quota", "50%", "echo max | sudo tee '/sys/fs/cgroup/a.slice/cpu.max'"},
        {"numa_balancing", "", "sudo sysctl kernel.numa_balancing=0"},
        {"ksm", "", "echo 0 | sudo tee /sys/kernel/mm/ksm/run"},
        {"memlock", "64 KiB", "sudo prlimit --memlock=unlimited --pid $$"},
        {"rdma_numa", "run the loop on that node, cpu 0-1,4-5", NULL},
    };

    start_host(false);
    examine("3");
    for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
        expect_jitter(expected[i][0], expected[i][1], expected[i][2]);
    vector_for_each (line, &checkup.jitter)
        ck_assert_msg(line->state == FINDING_JITTER || text_equal(line->name, "hypervisor"), "%s",
                      line->name);
}
END_TEST

START_TEST(a_tuned_host_is_fine_on_the_cpus_of_the_process)
{
    start_host(true);
    examine("");
    vector_for_each (line, &checkup.jitter) {
        ck_assert_msg(line->state == FINDING_FINE || text_equal(line->name, "hypervisor"), "%s: %s",
                      line->name, line->text);
        ck_assert_ptr_null(line->command);
    }
}
END_TEST

START_TEST(what_a_host_hides_is_unavailable_and_not_fine)
{
    static const char *const hidden[] = {"irqs",     "rcu",       "workqueues", "governor",
                                         "c_states", "cpu_quota", "memlock",    "rt_throttling",
                                         "vmstat",   "watchdog",  "rdma_numa",  "hypervisor"};

    root = simulated_host_start();
    examine("3");
    for (size_t i = 0; i < ARRAY_SIZE(hidden); i++)
        ck_assert_msg(line_of(hidden[i]).state == FINDING_UNAVAILABLE, "%s", hidden[i]);
}
END_TEST

START_TEST(advice_keeps_what_is_isolated_and_never_takes_the_last_cpu)
{
    start_host(true);
    examine("2");
    expect_jitter("tick", "cpu 2", "sudo grubby --update-kernel=ALL --args=nohz_full=2-3");
    expect_jitter("workqueues", "", "echo 73 | sudo tee /sys/devices/virtual/workqueue/cpumask");
    examine("0");
    expect_jitter("tick", "keep the loop off cpu 0", NULL);
    examine("0-7");
    expect_jitter("isolation", "no CPU is left", NULL);
    expect_jitter("irqs", "no CPU is left", NULL);
    expect_jitter("workqueues", "no CPU is left", NULL);
}
END_TEST

START_TEST(a_mask_of_many_cpus_is_written_in_groups_of_32)
{
    start_host(false);
    simulated_file("0-71", CPU "/online");
    simulated_file("ff,ffffffff,ffffffff", "/sys/devices/virtual/workqueue/cpumask");
    examine("32-63,65");
    expect_jitter("workqueues", "",
                  "echo fd,00000000,ffffffff | sudo tee /sys/devices/virtual/workqueue/cpumask");
}
END_TEST

START_TEST(a_version_1_quota_counts_and_an_odd_path_gets_no_command)
{
    start_host(true);
    simulated_file("4:cpu,cpuacct:/job\n0::/", "/proc/42/cgroup");
    simulated_file("25000", "/sys/fs/cgroup/cpu/job/cpu.cfs_quota_us");
    simulated_file("100000", "/sys/fs/cgroup/cpu/job/cpu.cfs_period_us");
    examine("3");
    expect_jitter("cpu_quota", "25%",
                  "echo -1 | sudo tee '/sys/fs/cgroup/cpu/job/cpu.cfs_quota_us'");
    simulated_file("0::/it's", "/proc/42/cgroup");
    simulated_file("1000 100000", "/sys/fs/cgroup/it's/cpu.max");
    examine("3");
    expect_jitter("cpu_quota", "1%", NULL);
}
END_TEST

START_TEST(inside_a_container_no_quota_is_not_called_fine)
{
    start_host(true);
    simulated_file("0::/", "/proc/42/cgroup");
    simulated_file("domain", "/sys/fs/cgroup/cgroup.type");
    examine("3");
    ck_assert_int_eq(line_of("cpu_quota").state, FINDING_UNAVAILABLE);
    ck_assert_ptr_nonnull(strstr(line_of("cpu_quota").text, "cannot see the parent cgroups"));
    simulated_file("50000 100000", "/sys/fs/cgroup/cpu.max");
    examine("3");
    expect_jitter("cpu_quota", "50%", "echo max | sudo tee '/sys/fs/cgroup/cpu.max'");
}
END_TEST

START_TEST(timers_must_migrate_where_a_cpu_is_nohz_full)
{
    start_host(true);
    examine("2");
    expect_jitter("timer_migration", "make it nohz_full", NULL);
    simulated_file("0", "/proc/sys/kernel/timer_migration");
    examine("2-3");
    expect_jitter("timer_migration", "cpu 3 stay", "sudo sysctl kernel.timer_migration=1");
    examine("2");
    ck_assert_int_eq(line_of("timer_migration").state, FINDING_FINE);
}
END_TEST

START_TEST(each_port_says_what_keeps_it_from_use)
{
    const struct checkup_port *ports = NULL;

    start_host(true);
    add_port("mlx5_1", "InfiniBand", "2: INIT", "1");
    add_port("mlx5_2", "Ethernet", "1: DOWN", "1");
    simulated_file("0000:0000:0000:0000:0000:ffff:c000:0201", PORT "/gids/3", "mlx5_2");
    simulated_file("RoCE v2", PORT "/gid_attrs/types/3", "mlx5_2");
    simulated_file("ens1", PORT "/gid_attrs/ndevs/3", "mlx5_2");
    examine("3");
    ports = checkup.ports.items;
    ck_assert_uint_eq(checkup.ports.count, 3);
    ck_assert_str_eq(ports[0].command, "sudo modprobe ib_uverbs");
    ck_assert_ptr_nonnull(strstr(ports[1].problem, "subnet manager"));
    ck_assert_str_eq(ports[2].command, "sudo ip link set ens1 up");
    ck_assert_str_eq(ports[2].gids.items[0].address, "192.0.2.1");

    simulated_file("a;b", PORT "/gid_attrs/ndevs/3", "mlx5_2");
    simulated_file("mlx5_0", "/sys/class/infiniband_verbs/uverbs4/ibdev");
    examine("3");
    ck_assert_ptr_nonnull(strstr(checkup.ports.items[0].problem, "uverbs4 is missing"));
    ck_assert_ptr_null(checkup.ports.items[2].command);
    simulated_file("", "/dev/infiniband/uverbs4");
    examine("3");
    ck_assert_ptr_null(checkup.ports.items[0].problem);
}
END_TEST

START_TEST(a_device_name_cannot_steer_the_terminal)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);

    start_host(false);
    add_irq(24, "eth\033[2J", "3", "3");
    examine("3");
    checkup_text_write(out, &checkup, true);
    fclose(out);
    ck_assert_ptr_nonnull(strstr(text, "eth\\x1b[2J"));
    ck_assert_ptr_null(strchr(text, '\033'));
    free(text);
}
END_TEST

UNIT_SUITE(doctor, an_untuned_host_gets_a_command_for_each_source,
           a_tuned_host_is_fine_on_the_cpus_of_the_process,
           what_a_host_hides_is_unavailable_and_not_fine,
           advice_keeps_what_is_isolated_and_never_takes_the_last_cpu,
           a_mask_of_many_cpus_is_written_in_groups_of_32,
           a_version_1_quota_counts_and_an_odd_path_gets_no_command,
           inside_a_container_no_quota_is_not_called_fine,
           timers_must_migrate_where_a_cpu_is_nohz_full, each_port_says_what_keeps_it_from_use,
           a_device_name_cannot_steer_the_terminal)
