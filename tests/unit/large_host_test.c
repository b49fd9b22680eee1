/* A simulated host of 512 CPUs: 8 nodes of 32 cores, where cpu N and N+256 share a core. */
#include <errno.h>
#include <stdio.h>

#include "bpfload/rings.h"
#include "loop/settings.h"
#include "measure/placement.h"
#include "simulated_host.h"
#include "unit.h"

#define CPUS 512
#define CORES (CPUS / 2)
#define CORES_PER_NODE 32
#define CPU_FOLDER "/sys/devices/system/cpu"

static struct placement large_host(int device_node)
{
    const char *root = simulated_host_start();
    struct placement placement = {.node = device_node};
    char list[32];

    simulated_file("0-511", CPU_FOLDER "/online");
    for (int cpu = 0; cpu < CPUS; cpu++) {
        snprintf(list, sizeof(list), "%d,%d", cpu % CORES, cpu % CORES + CORES);
        simulated_file(list, CPU_FOLDER "/cpu%d/topology/thread_siblings_list", cpu);
    }
    for (int first = 0; first < CORES; first += CORES_PER_NODE) {
        int last = first + CORES_PER_NODE - 1;

        snprintf(list, sizeof(list), "%d-%d,%d-%d", first, last, first + CORES, last + CORES);
        simulated_file(list, "/sys/devices/system/node/node%d/cpulist", first / CORES_PER_NODE);
    }
    ck_assert_int_eq(topology_read(root, &placement.topology), 0);
    return placement;
}

START_TEST(the_loops_get_two_cores_beside_the_device_and_the_collector_a_third)
{
    struct placement placement = large_host(5);
    struct failure failure = {0};
    int loop = placement_take(&placement, RUN_ANY_CPU, "--cpu", &failure);
    int peer = placement_take(&placement, RUN_ANY_CPU, "--peer-cpu", &failure);
    int collector = topology_choose_collector(&placement.topology, &placement.loops);

    ck_assert_int_eq(loop % CORES / CORES_PER_NODE, 5);
    ck_assert_int_eq(peer % CORES / CORES_PER_NODE, 5);
    ck_assert_int_ne(loop % CORES, peer % CORES);
    ck_assert(collector >= 0 && collector % CORES != loop % CORES &&
              collector % CORES != peer % CORES);
    ck_assert_int_eq(cpu_mask_count(&placement.loops), 2);
    ck_assert_int_eq(placement_take(&placement, CPUS, "--cpu", &failure), -EINVAL);
    ck_assert_str_eq(failure.text, "--cpu: CPU 512 is not online; choose from 0-511");
}
END_TEST

START_TEST(the_rings_of_any_number_of_cpus_stay_within_65_mib)
{
    ck_assert_uint_eq(3 * rings_default_bytes(3), 12 << 20);
    for (size_t rings = 1; rings <= CPUS + 1; rings++)
        ck_assert_uint_le(rings * rings_default_bytes(rings), 65 << 20);
}
END_TEST

UNIT_SUITE(large_host, the_loops_get_two_cores_beside_the_device_and_the_collector_a_third,
           the_rings_of_any_number_of_cpus_stay_within_65_mib)
