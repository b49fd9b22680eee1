#include "measure/placement.h"

#include <errno.h>

#include "loop/settings.h"

int placement_open(struct placement *placement, int numa_node, struct run_failure *failure)
{
    *placement = (struct placement){.node = numa_node < 0 ? TOPOLOGY_ANY : numa_node};
    return run_check(failure, topology_read(NULL, &placement->topology), "list this host's CPUs");
}

int placement_take(struct placement *placement, int wanted, const char *flag,
                   struct run_failure *failure)
{
    const struct topology *topology = &placement->topology;
    int cpu = wanted;
    char list[256];

    if (wanted == RUN_ANY_CPU)
        cpu = topology_choose_measured(topology, &placement->loops, placement->node);
    else if (!cpu_mask_has(&topology->reachable, wanted))
        return run_fail(failure, -EINVAL, "%s: CPU %d is %s; choose from %s", flag, wanted,
                        cpu_mask_has(&topology->online, wanted) ? "outside this process's cpuset"
                                                                : "not online",
                        cpu_mask_format(&topology->reachable, list, sizeof(list)));
    cpu_mask_add(&placement->loops, cpu);
    if (placement->node == TOPOLOGY_ANY)
        placement->node = topology_node_of(topology, cpu);
    return cpu;
}

bool placement_move_collector(struct placement *placement, int fallback_cpu)
{
    int spare = topology_choose_collector(&placement->topology, &placement->loops);
    struct cpu_mask cpus = {0};

    placement->moved =
        !cpu_mask_get_affinity(0, &placement->affinity) && !sched_getparam(0, &placement->priority);
    /* Under chrt the loops have our priority, and would never let us run beside them. */
    if (spare < 0 && placement->priority.sched_priority)
        sched_setparam(0, &(struct sched_param){placement->priority.sched_priority + 1});
    cpu_mask_add(&cpus, spare < 0 ? fallback_cpu : spare);
    return cpu_mask_set_affinity(0, &cpus) == 0 && spare >= 0;
}

void placement_restore(struct placement *placement)
{
    if (!placement->moved)
        return;
    cpu_mask_set_affinity(0, &placement->affinity);
    sched_setparam(0, &placement->priority);
    placement->moved = false;
}
