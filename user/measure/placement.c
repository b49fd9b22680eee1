#include "measure/placement.h"

#include <errno.h>
#include <string.h>

#include "loop/settings.h"

int placement_open(struct placement *placement, int numa_node, struct failure *failure)
{
    *placement = (struct placement){.node = numa_node < 0 ? TOPOLOGY_ANY : numa_node};
    return failure_check(failure, topology_read(NULL, &placement->topology),
                         "list this host's CPUs");
}

int placement_take(struct placement *placement, int wanted, const char *flag,
                   struct failure *failure)
{
    const struct topology *topology = &placement->topology;
    int cpu = wanted;
    char list[256];

    if (wanted == RUN_ANY_CPU)
        cpu = topology_choose_measured(topology, &placement->loops, placement->node);
    else if (!cpu_mask_has(&topology->reachable, wanted))
        return failure_set(failure, -EINVAL, "%s: CPU %d is %s; choose from %s", flag, wanted,
                           cpu_mask_has(&topology->online, wanted) ? "outside this process's cpuset"
                                                                   : "not online",
                           cpu_mask_format(&topology->reachable, list, sizeof(list)));
    cpu_mask_add(&placement->loops, cpu);
    if (placement->node == TOPOLOGY_ANY)
        placement->node = topology_node_of(topology, cpu);
    return cpu;
}

static void remember_place(struct placement *placement)
{
    placement->moved = placement->moved || (!cpu_mask_get_affinity(0, &placement->affinity) &&
                                            !sched_getparam(0, &placement->priority));
}

void placement_move_collector(struct placement *placement, int fallback_cpu)
{
    int spare = topology_choose_collector(&placement->topology, &placement->loops);
    struct cpu_mask cpus = {0};

    remember_place(placement);
    /* Under chrt the loops have our priority, and would never let us run beside them. */
    if (spare < 0 && placement->priority.sched_priority)
        sched_setparam(0, &(struct sched_param){placement->priority.sched_priority + 1});
    cpu_mask_add(&cpus, spare < 0 ? fallback_cpu : spare);
    placement->has_own_cpu = cpu_mask_set_affinity(0, &cpus) == 0 && spare >= 0;
}

int placement_take_spare(struct placement *placement)
{
    struct cpu_mask taken = placement->loops;

    cpu_mask_add(&taken, sched_getcpu());
    cpu_mask_for_each (cpu, &placement->spares)
        cpu_mask_add(&taken, cpu);
    int cpu = topology_choose_collector(&placement->topology, &taken);

    if (cpu < 0)
        return topology_choose_collector(&placement->topology, &placement->loops);
    cpu_mask_add(&placement->spares, cpu);
    return cpu;
}

/* The allowed CPUs that share no core with a loop. */
static struct cpu_mask other_cores(const struct placement *placement)
{
    struct cpu_mask cpus = placement->topology.allowed;
    struct cpu_mask siblings;

    cpu_mask_for_each (loop, &placement->loops) {
        topology_siblings(&placement->topology, loop, &siblings);
        cpu_mask_remove(&cpus, loop);
        cpu_mask_for_each (sibling, &siblings)
            cpu_mask_remove(&cpus, sibling);
    }
    return cpus;
}

void placement_keep_off(struct placement *placement, const struct cpu_mask *cpus)
{
    const struct topology *topology = &placement->topology;
    int before = cpu_mask_count(&placement->loops);

    cpu_mask_for_each (cpu, cpus)
        cpu_mask_add(&placement->loops, cpu);
    if (!cpu_mask_count(&placement->loops))
        placement->has_own_cpu = cpu_mask_count(&topology->reachable) > 1;
    if (cpu_mask_count(&placement->loops) == before)
        return;
    struct cpu_mask spare = other_cores(placement);
    int best = topology_choose_collector(topology, &placement->loops);

    if (best >= 0)
        cpu_mask_add(&spare, best);
    remember_place(placement);
    placement->has_own_cpu = best >= 0;
    cpu_mask_set_affinity(0, best >= 0 ? &spare : &topology->allowed);
}

void placement_avoid_busy(struct placement *placement, const uint32_t *use_by_cpu)
{
    uint32_t least = UINT32_MAX;
    struct cpu_mask quiet = {0};

    if (cpu_mask_count(&placement->loops))
        return;
    cpu_mask_for_each (cpu, &placement->topology.allowed)
        least = MIN(least, use_by_cpu[cpu]);
    cpu_mask_for_each (cpu, &placement->topology.allowed)
        if (use_by_cpu[cpu] <= 2 * least)
            cpu_mask_add(&quiet, cpu);
    if (memcmp(&quiet, &placement->quiet, sizeof(quiet)) == 0)
        return;
    remember_place(placement);
    placement->quiet = quiet;
    cpu_mask_set_affinity(0, &quiet);
}

void placement_restore(struct placement *placement)
{
    if (!placement->moved)
        return;
    cpu_mask_set_affinity(0, &placement->affinity);
    sched_setparam(0, &placement->priority);
    placement->moved = false;
}
