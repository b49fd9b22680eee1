#include "host/topology.h"

#include <stdio.h>

#include "host/host_counters.h"
#include "simulated_host.h"
#include "unit.h"

static struct topology topology_with(const char *isolated, const char *nohz_full)
{
    const char *root = simulated_host_start();
    struct topology topology;

    simulated_file(isolated, "/sys/devices/system/cpu/isolated");
    simulated_file(nohz_full, "/sys/devices/system/cpu/nohz_full");
    ck_assert_int_eq(topology_read(root, &topology), 0);
    return topology;
}

static int measured(const struct topology *topology, const char *taken, int node)
{
    struct cpu_mask cpus = cpus_of(taken);

    return topology_choose_measured(topology, &cpus, node);
}

static int collector(const struct topology *topology, const char *measured_cpus)
{
    struct cpu_mask cpus = cpus_of(measured_cpus);

    return topology_choose_collector(topology, &cpus);
}

START_TEST(the_two_ends_get_separate_cores_on_the_node_of_the_device)
{
    struct topology topology = topology_with("", "(null)");

    ck_assert_int_eq(measured(&topology, "", TOPOLOGY_ANY), 7);
    ck_assert_int_eq(measured(&topology, "", 0), 5);
    ck_assert_int_eq(measured(&topology, "7", 1), 6);
    ck_assert_int_eq(measured(&topology, "5", 0), 4);
    ck_assert_int_eq(measured(&topology, "1-7", TOPOLOGY_ANY), 0);
}
END_TEST

START_TEST(loops_go_to_isolated_cpus_and_the_collector_stays_off_them)
{
    struct topology topology = topology_with("1-2,6", "2");

    ck_assert_int_eq(measured(&topology, "", TOPOLOGY_ANY), 2);
    ck_assert_int_eq(measured(&topology, "2", TOPOLOGY_ANY), 1);
    ck_assert_int_eq(collector(&topology, "2"), 3);
    ck_assert_int_eq(collector(&topology, "0-7"), -1);
}
END_TEST

START_TEST(a_narrowed_affinity_holds_but_isolation_alone_does_not_narrow)
{
    struct topology topology = topology_with("3", "3");

    topology.allowed = cpus_of("0-2,4-7");
    ck_assert_int_eq(measured(&topology, "", TOPOLOGY_ANY), 3);
    topology.allowed = cpus_of("0-1");
    ck_assert_int_eq(measured(&topology, "", TOPOLOGY_ANY), 1);
    ck_assert_int_eq(collector(&topology, "1"), 0);
}
END_TEST

static int keep_counter(void *kept, const struct event *event)
{
    *(struct counter *)kept = event->counter;
    return 0;
}

static void write_steal(int first, int second)
{
    char text[256];

    snprintf(
        text, sizeof(text),
        "cpu  1 2 3 4 5 6 7 %d 0 0\ncpu0 1 2 3 4 5 6 7 %d 0 0\ncpu1 1 2 3 4 5 6 7 %d 0 0\nintr 9",
        first + second, first, second);
    simulated_file(text, "/proc/stat");
}

START_TEST(steal_time_is_that_of_the_measured_cpus_and_absent_on_bare_metal)
{
    const struct host_counters_options options = {simulated_host_start(), cpus_of("1"),
                                                  PARTICIPANT_LOCAL};
    struct counter last = {0};
    const struct feed feed = {{keep_counter, &last}, names_new(NAMES_DEFAULT_LIMIT)};

    write_steal(0, 0);
    struct host_counters *counters = host_counters_open(&options);
    ck_assert_int_eq(host_counters_finish(counters, &feed), 0);
    ck_assert_ptr_null(last.name);
    host_counters_close(counters);

    write_steal(5, 10);
    counters = host_counters_open(&options);
    write_steal(900, 13);
    ck_assert_int_eq(host_counters_finish(counters, &feed), 0);
    ck_assert_int_eq(last.role, COUNTER_STEAL_NS);
    ck_assert_uint_eq(last.increase, 30000000);
    host_counters_close(counters);
    names_free(feed.names);
}
END_TEST

UNIT_SUITE(topology, the_two_ends_get_separate_cores_on_the_node_of_the_device,
           loops_go_to_isolated_cpus_and_the_collector_stays_off_them,
           a_narrowed_affinity_holds_but_isolation_alone_does_not_narrow,
           steal_time_is_that_of_the_measured_cpus_and_absent_on_bare_metal)
