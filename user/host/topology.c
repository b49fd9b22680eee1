#include "host/topology.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/thread.h"
#include "host/small_file.h"

#define CPU_DIRECTORY "%s/sys/devices/system/cpu"

static void *widen_affinity(void *reachable)
{
    struct cpu_mask widest;

    memset(&widest, 0xff, sizeof(widest));
    if (cpu_mask_set_affinity(0, &widest) == 0)
        cpu_mask_get_affinity(0, reachable);
    return NULL;
}

/* Only the kernel knows every rule of cpusets. A thread asks it, so that the caller stays put. */
static void probe_reachable(struct cpu_mask *reachable)
{
    pthread_t thread;

    if (thread_start(&thread, &(struct thread_options){0}, widen_affinity, reachable) == 0)
        pthread_join(thread, NULL);
}

int topology_read_lists(const char *root, struct topology *topology)
{
    struct cpu_mask partitions;

    *topology = (struct topology){.root = root ? root : ""};
    small_file_cpus(&topology->online, CPU_DIRECTORY "/online", topology->root);
    small_file_cpus(&topology->nohz_full, CPU_DIRECTORY "/nohz_full", topology->root);
    small_file_cpus(&topology->isolated, CPU_DIRECTORY "/isolated", topology->root);
    small_file_cpus(&partitions, "%s/sys/fs/cgroup/cpuset.cpus.isolated", topology->root);
    cpu_mask_for_each (cpu, &partitions)
        cpu_mask_add(&topology->isolated, cpu);
    topology->allowed = topology->reachable = topology->online;
    return cpu_mask_count(&topology->online) ? 0 : -ENOENT;
}

int topology_read(const char *root, struct topology *topology)
{
    bool listed = topology_read_lists(root, topology) == 0;

    if (root)
        return listed ? 0 : log_failure(-ENOENT, CPU_DIRECTORY "/online lists no CPU", root);
    int error = cpu_mask_get_affinity(0, &topology->allowed);
    if (error)
        return log_failure(error, "cannot read this process's CPU affinity: %s", strerror(-error));
    topology->reachable = topology->allowed;
    if (memcmp(&topology->allowed, &topology->online, sizeof(topology->online)) != 0)
        probe_reachable(&topology->reachable);
    if (!listed)
        topology->online = topology->reachable;
    return 0;
}

void topology_siblings(const struct topology *topology, int cpu, struct cpu_mask *siblings)
{
    small_file_cpus(siblings, CPU_DIRECTORY "/cpu%d/topology/thread_siblings_list", topology->root,
                    cpu);
    cpu_mask_add(siblings, cpu);
}

int topology_node_of(const struct topology *topology, int cpu)
{
    char pattern[PATH_MAX];
    glob_t found;
    int node = TOPOLOGY_ANY;

    snprintf(pattern, sizeof(pattern), CPU_DIRECTORY "/cpu%d/node[0-9]*", topology->root, cpu);
    if (glob(pattern, 0, NULL, &found) == 0)
        node = (int)strtol(strrchr(found.gl_pathv[0], '/') + strlen("/node"), NULL, 10);
    globfree(&found);
    return node;
}

int topology_check(const struct topology *topology, const struct cpu_mask *cpus, const char *flag)
{
    char usable[256];

    cpu_mask_for_each (cpu, cpus) {
        if (cpu_mask_has(&topology->reachable, cpu))
            continue;
        return log_failure(-EINVAL, "%s: cpu %d is %s; choose from %s", flag, cpu,
                           cpu_mask_has(&topology->online, cpu) ? "outside this process's cpuset"
                                                                : "not online",
                           cpu_mask_format(&topology->reachable, usable, sizeof(usable)));
    }
    return 0;
}

/* Under isolcpus= a process starts on the other CPUs: that is not the user's choice. */
static bool affinity_was_narrowed(const struct topology *topology)
{
    cpu_mask_for_each (cpu, &topology->reachable)
        if (!cpu_mask_has(&topology->allowed, cpu) && !cpu_mask_has(&topology->isolated, cpu))
            return true;
    return false;
}

/* What makes a CPU a better or a worse choice. */
struct surroundings {
    struct cpu_mask taken_cores;
    struct cpu_mask node;
};

static void survey(const struct topology *topology, const struct cpu_mask *taken, int node,
                   struct surroundings *around)
{
    struct cpu_mask siblings;

    *around = (struct surroundings){0};
    cpu_mask_for_each (cpu, taken) {
        topology_siblings(topology, cpu, &siblings);
        cpu_mask_for_each (sibling, &siblings)
            cpu_mask_add(&around->taken_cores, sibling);
    }
    if (node != TOPOLOGY_ANY)
        small_file_cpus(&around->node, "%s/sys/devices/system/node/node%d/cpulist", topology->root,
                        node);
}

/* Earlier merits outweigh all later ones. */
static int rank(const bool *merits, size_t count)
{
    int score = 0;

    for (size_t i = 0; i < count; i++)
        score = score * 2 + merits[i];
    return score;
}

int topology_choose_measured(const struct topology *topology, const struct cpu_mask *taken,
                             int node)
{
    static const struct cpu_mask none;
    const struct cpu_mask *candidates =
        affinity_was_narrowed(topology) ? &topology->allowed : &topology->reachable;
    struct surroundings around;
    struct cpu_mask first_core;
    int best = 0;
    int best_score = -1;

    taken = taken ? taken : &none;
    survey(topology, taken, node, &around);
    topology_siblings(topology, 0, &first_core);
    cpu_mask_for_each (cpu, candidates) {
        bool isolated = cpu_mask_has(&topology->isolated, cpu);
        bool tickless = cpu_mask_has(&topology->nohz_full, cpu);
        const bool merits[] = {!cpu_mask_has(taken, cpu), !cpu_mask_has(&around.taken_cores, cpu),
                               isolated || tickless,      cpu_mask_has(&around.node, cpu),
                               isolated && tickless,      !cpu_mask_has(&first_core, cpu)};
        int score = rank(merits, ARRAY_SIZE(merits));

        /* Ties go to the highest number: interrupts and daemons gather on the low ones. */
        if (score >= best_score) {
            best = cpu;
            best_score = score;
        }
    }
    return best;
}

int topology_choose_collector(const struct topology *topology, const struct cpu_mask *measured)
{
    const struct cpu_mask *candidates =
        affinity_was_narrowed(topology) ? &topology->allowed : &topology->reachable;
    struct surroundings around;
    int best = -1;
    int best_score = -1;

    survey(topology, measured, topology_node_of(topology, cpu_mask_next(measured, -1)), &around);
    cpu_mask_for_each (cpu, candidates) {
        /* An isolated CPU may be running someone's production loop. */
        const bool merits[] = {
            !cpu_mask_has(&topology->isolated, cpu) && !cpu_mask_has(&topology->nohz_full, cpu),
            !cpu_mask_has(&around.taken_cores, cpu), cpu_mask_has(&around.node, cpu)};
        int score = rank(merits, ARRAY_SIZE(merits));

        if (!cpu_mask_has(measured, cpu) && score > best_score) {
            best = cpu;
            best_score = score;
        }
    }
    return best;
}
