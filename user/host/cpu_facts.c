/* Isolation, power and SMT state of the measured CPUs. */
#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "host/fact_probe.h"
#include "host/small_file.h"
#include "model/host_keys.h"

#define ONE_CPU "%s/sys/devices/system/cpu/cpu%d"
/* Power settings take some twenty files a CPU, and seldom differ between CPUs. */
#define QUICK_CPU_COUNT 4

/* The value of the last `name=` of the kernel's command line, "" for a bare `name`, or NULL. */
static const char *boot_argument(const char *line, const char *name, char *out, size_t size)
{
    const char *found = NULL;
    size_t name_length = strlen(name);

    while (*line && !text_starts_with(line, "-- ")) {
        size_t length = strcspn(line, " ");

        if (text_starts_with(line, name) && (length == name_length || line[name_length] == '=')) {
            size_t skip = MIN(name_length + 1, length);

            snprintf(out, size, "%.*s", (int)(length - skip), line + skip);
            found = out;
        }
        line += length + strspn(line + length, " ");
    }
    return found;
}

/* The command line itself stays here: it may hold secrets. */
static void send_boot_arguments(struct fact_probe *probe)
{
    char line[4096];
    char value[1024];
    struct cpu_mask cpus = {0};
    bool understood = true;

    if (small_file_text(line, sizeof(line), "%s/proc/cmdline", probe->root))
        return;
    if (boot_argument(line, "rcu_nocbs", value, sizeof(value))) {
        if (strcmp(value, "all") == 0)
            cpus = probe->topology.online;
        else
            understood = cpu_mask_parse(value, &cpus) == 0;
    }
    cpu_mask_for_each (cpu, &probe->topology.nohz_full)
        cpu_mask_add(&cpus, cpu);
    if (understood)
        fact_probe_cpus(probe, HOST_RCU_NOCBS, &cpus);

    const char *list = "";
    if (boot_argument(line, "isolcpus", value, sizeof(value)) && strstr(value, "managed_irq"))
        list = value + strcspn(value, "0123456789");
    if (cpu_mask_parse(list, &cpus) == 0)
        fact_probe_cpus(probe, HOST_MANAGED_IRQ_ISOLATED, &cpus);
}

static void send_workqueue_cpus(struct fact_probe *probe)
{
    char hex[CPU_MASK_LIMIT / 32 * 9 + 1];
    struct cpu_mask cpus = {0};
    int first = 0;

    if (small_file_text(hex, sizeof(hex), "%s/sys/devices/virtual/workqueue/cpumask", probe->root))
        return;
    for (size_t i = strlen(hex); i-- > 0;) {
        if (!isxdigit((unsigned char)hex[i]))
            continue;
        unsigned long digit = strtoul((char[]){hex[i], '\0'}, NULL, 16);
        for (int bit = 0; bit < 4; bit++)
            if (digit >> bit & 1)
                cpu_mask_add(&cpus, first + bit);
        first += 4;
    }
    fact_probe_cpus(probe, HOST_WORKQUEUE_CPUS, &cpus);
}

static void send_siblings(struct fact_probe *probe)
{
    struct cpu_mask others = {0};
    struct cpu_mask core;

    if (cpu_mask_count(&probe->cpus) < cpu_mask_count(&probe->topology.online)) {
        cpu_mask_for_each (cpu, &probe->cpus) {
            topology_siblings(&probe->topology, cpu, &core);
            cpu_mask_for_each (sibling, &core)
                if (!cpu_mask_has(&probe->cpus, sibling))
                    cpu_mask_add(&others, sibling);
        }
    }
    fact_probe_cpus(probe, HOST_SIBLINGS, &others);
}

/* The limit that tuned and its like hold through /dev/cpu_dma_latency; only root can read it. */
static int64_t global_idle_limit_us(const struct fact_probe *probe)
{
    int32_t limit = INT32_MAX;
    int fd = *probe->root ? -1 : open("/dev/cpu_dma_latency", O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return INT32_MAX;
    if (read(fd, &limit, sizeof(limit)) != sizeof(limit))
        limit = INT32_MAX;
    close(fd);
    return limit;
}

struct idle_state {
    char name[32];
    int64_t exit_us;
};

static void find_deeper_idle_state(const struct fact_probe *probe, int cpu, int64_t limit_us,
                                   struct idle_state *deepest)
{
    char own_limit[32];
    int64_t exit_us = 0;

    /* "n/a" forbids every state, and 0 none. */
    small_file_text(own_limit, sizeof(own_limit), ONE_CPU "/power/pm_qos_resume_latency_us",
                    probe->root, cpu);
    if (*own_limit && strcmp(own_limit, "0") != 0)
        limit_us = MIN(limit_us, strtoll(own_limit, NULL, 10));
    for (int state = 0; small_file_number(&exit_us, ONE_CPU "/cpuidle/state%d/latency", probe->root,
                                          cpu, state) == 0;
         state++) {
        int64_t disabled = 0;

        if (exit_us <= deepest->exit_us || exit_us > limit_us)
            continue;
        small_file_number(&disabled, ONE_CPU "/cpuidle/state%d/disable", probe->root, cpu, state);
        if (disabled)
            continue;
        deepest->exit_us = exit_us;
        small_file_text(deepest->name, sizeof(deepest->name), ONE_CPU "/cpuidle/state%d/name",
                        probe->root, cpu, state);
    }
}

static void send_power(struct fact_probe *probe)
{
    struct idle_state deepest = {.exit_us = -1};
    char governor[32] = "";
    int64_t limit_us = global_idle_limit_us(probe);
    int seen = 0;

    cpu_mask_for_each (cpu, &probe->cpus) {
        if (seen++ == QUICK_CPU_COUNT && !probe->thorough)
            break;
        if (!*governor || strcmp(governor, "performance") == 0)
            small_file_text(governor, sizeof(governor), ONE_CPU "/cpufreq/scaling_governor",
                            probe->root, cpu);
        find_deeper_idle_state(probe, cpu, limit_us, &deepest);
    }
    fact_probe_text(probe, HOST_GOVERNOR, governor);
    fact_probe_text(probe, HOST_IDLE_STATE, deepest.name);
    if (deepest.exit_us >= 0)
        fact_probe_number(probe, HOST_IDLE_EXIT_US, deepest.exit_us);
}

void cpu_facts_send(struct fact_probe *probe)
{
    const struct topology *topology = &probe->topology;
    int node = topology_node_of(topology, cpu_mask_next(&probe->cpus, -1));
    struct cpu_mask watched;

    fact_probe_cpus(probe, HOST_CPUS, &probe->cpus);
    fact_probe_cpus(probe, HOST_ONLINE, &topology->online);
    fact_probe_cpus(probe, HOST_ISOLATED, &topology->isolated);
    fact_probe_cpus(probe, HOST_NOHZ_FULL, &topology->nohz_full);
    fact_probe_number(probe, HOST_NOHZ_FULL_BUILT,
                      fact_probe_exists(probe, "/sys/devices/system/cpu/nohz_full"));
    fact_probe_number(
        probe, HOST_RCU_NOCBS_BUILT,
        fact_probe_exists(probe, "/sys/module/rcutree/parameters/rcu_nocb_gp_stride"));
    if (node != TOPOLOGY_ANY)
        fact_probe_number(probe, HOST_NUMA_NODE, node);
    if (small_file_cpus(&watched, "%s/proc/sys/kernel/watchdog_cpumask", probe->root) == 0)
        fact_probe_cpus(probe, HOST_WATCHDOG_CPUS, &watched);
    send_boot_arguments(probe);
    send_workqueue_cpus(probe);
    send_siblings(probe);
    send_power(probe);
}
