/* Checks of what else the kernel runs on the measured CPUs, and of how fast they respond. */
#include <inttypes.h>
#include <stdio.h>

#include "advice/tuning_parts.h"
#include "base/text.h"
#include "model/host_keys.h"

/* Leaves polling and C1. */
#define HARMLESS_IDLE_EXIT_US 5

void tuning_isolation(const struct tuning_host *host, struct finding *finding)
{
    struct cpu_mask shared;
    char problem[1100];

    if (!tuning_select(host, HOST_ISOLATED, false, &shared))
        return;
    if (cpu_mask_count(&shared) == 0) {
        finding_set(finding, FINDING_FINE, "cpu %s is isolated", cpu_list_of(&host->cpus).text);
        return;
    }
    snprintf(problem, sizeof(problem), "any task may run on cpu %s", cpu_list_of(&shared).text);
    tuning_boot_with(host, problem, "isolcpus=managed_irq,domain,", HOST_ISOLATED, finding);
}

void tuning_tick(const struct tuning_host *host, struct finding *finding)
{
    int64_t hz = facts_get_number(host->facts, HOST_HZ, 0);
    struct cpu_mask ticking;
    char rate[32] = "";
    char problem[1100];

    if (!tuning_select(host, HOST_NOHZ_FULL, false, &ticking))
        return;
    if (hz > 0)
        snprintf(rate, sizeof(rate), " (%" PRId64 " Hz)", hz);
    snprintf(problem, sizeof(problem), "cpu %s still takes the tick%s", cpu_list_of(&ticking).text,
             rate);
    if (cpu_mask_count(&ticking) == 0)
        finding_set(finding, FINDING_FINE, "cpu %s is nohz_full", cpu_list_of(&host->cpus).text);
    else if (cpu_mask_has(&ticking, 0) && tuning_has_housekeeping(host))
        finding_set(finding, FINDING_JITTER,
                    "%s, and the boot CPU cannot stop it: keep the loop off cpu 0", problem);
    else if (facts_get_number(host->facts, HOST_NOHZ_FULL_BUILT, 1) == 0)
        finding_set(finding, FINDING_JITTER,
                    "%s: only a kernel built with CONFIG_NO_HZ_FULL can stop it", problem);
    else
        tuning_boot_with(host, problem, "nohz_full=", HOST_NOHZ_FULL, finding);
}

void tuning_rcu(const struct tuning_host *host, struct finding *finding)
{
    struct cpu_mask burdened;
    char problem[1100];

    if (!tuning_select(host, HOST_RCU_NOCBS, false, &burdened))
        return;
    if (facts_get_number(host->facts, HOST_RCU_NOCBS_BUILT, 1) == 0) {
        finding_set(finding, FINDING_JITTER,
                    "cpu %s runs RCU callbacks: only a kernel built with CONFIG_RCU_NOCB_CPU can "
                    "offload them",
                    cpu_list_of(&host->cpus).text);
        return;
    }
    if (cpu_mask_count(&burdened) == 0) {
        finding_set(finding, FINDING_FINE, "RCU callbacks are offloaded");
        return;
    }
    snprintf(problem, sizeof(problem), "cpu %s runs RCU callbacks", cpu_list_of(&burdened).text);
    tuning_boot_with(host, problem, "rcu_nocbs=", HOST_RCU_NOCBS, finding);
}

/*
 * Checks a mask of the CPUs that do some `chore`. Returns true, with the mask that it should be,
 * if there is something to set.
 */
static bool check_mask(const struct tuning_host *host, const char *key, const char *chore,
                       struct finding *finding, struct cpu_mask *better)
{
    struct cpu_mask exposed;

    if (!tuning_select(host, key, true, &exposed))
        return false;
    if (cpu_mask_count(&exposed) == 0) {
        finding_set(finding, FINDING_FINE, "%s on other CPUs", chore);
        return false;
    }
    tuning_cpus(host->facts, key, better);
    cpu_mask_for_each (cpu, better)
        if (!cpu_mask_has(&host->housekeeping, cpu))
            cpu_mask_remove(better, cpu);
    if (cpu_mask_count(better) == 0)
        *better = host->housekeeping;
    bool possible = tuning_has_housekeeping(host);
    finding_set(finding, FINDING_JITTER, "%s on cpu %s%s", chore, cpu_list_of(&exposed).text,
                possible ? ": leave that to the other CPUs" : ", and " NO_SPARE_CPU);
    return possible;
}

void tuning_workqueues(const struct tuning_host *host, struct finding *finding)
{
    struct cpu_mask better;
    char hex[CPU_MASK_LIMIT / 32 * 9 + 1];
    size_t used = 0;

    if (!check_mask(host, HOST_WORKQUEUE_CPUS, "unbound kworkers run", finding, &better))
        return;
    for (int group = CPU_MASK_LIMIT / 32 - 1; group >= 0; group--) {
        uint32_t bits = (uint32_t)(better.words[group / 2] >> group % 2 * 32);

        if (bits || used)
            used += (size_t)snprintf(hex + used, sizeof(hex) - used, used ? ",%08x" : "%x", bits);
    }
    finding_command(finding, "echo %s | sudo tee /sys/devices/virtual/workqueue/cpumask", hex);
}

void tuning_watchdog(const struct tuning_host *host, struct finding *finding)
{
    struct cpu_mask better;

    if (facts_get_number(host->facts, HOST_WATCHDOG, 1) == 0)
        finding_set(finding, FINDING_FINE, "the lockup watchdog is off");
    else if (check_mask(host, HOST_WATCHDOG_CPUS, "the lockup watchdog runs", finding, &better))
        finding_command(finding, "sudo sysctl kernel.watchdog_cpumask=%s",
                        cpu_list_of(&better).text);
}

/*
 * Migration moves new timers off a nohz_full CPU, and from an idle CPU to any busy one that ticks.
 * The setting is for the whole host, so it is never turned off where a CPU is nohz_full.
 */
void tuning_timer_migration(const struct tuning_host *host, struct finding *finding)
{
    int64_t migrates = facts_get_number(host->facts, HOST_TIMER_MIGRATION, -1);
    struct cpu_mask tickless;
    struct cpu_mask ticking;

    if (migrates < 0)
        return;
    tuning_select(host, HOST_NOHZ_FULL, true, &tickless);
    tuning_select(host, HOST_NOHZ_FULL, false, &ticking);
    if (!migrates && cpu_mask_count(&tickless)) {
        finding_set(finding, FINDING_JITTER,
                    "timers that are set on the nohz_full cpu %s stay there: let them migrate",
                    cpu_list_of(&tickless).text);
        finding_command(finding, "sudo sysctl kernel.timer_migration=1");
    } else if (!migrates) {
        finding_set(finding, FINDING_FINE, "no other CPU hands its timers to cpu %s",
                    cpu_list_of(&ticking).text);
    } else if (cpu_mask_count(&ticking) == 0) {
        finding_set(finding, FINDING_FINE, "timers move off cpu %s", cpu_list_of(&tickless).text);
    } else if (tuning_cpus(host->facts, HOST_NOHZ_FULL, &tickless) && cpu_mask_count(&tickless)) {
        finding_set(finding, FINDING_JITTER,
                    "cpu %s takes the timers of other CPUs: make it nohz_full too",
                    cpu_list_of(&ticking).text);
    } else {
        finding_set(finding, FINDING_JITTER,
                    "idle CPUs hand their timers to busy ones: turn that off, but on again if you "
                    "boot with nohz_full=");
        finding_command(finding, "sudo sysctl kernel.timer_migration=0");
    }
}

void tuning_governor(const struct tuning_host *host, struct finding *finding)
{
    const char *governor = facts_get(host->facts, HOST_GOVERNOR);

    if (text_equal(governor, "performance")) {
        finding_set(finding, FINDING_FINE, "the governor is performance");
    } else if (governor) {
        finding_set(finding, FINDING_JITTER,
                    "the %.32s governor changes the clock rate of cpu %s: use performance",
                    governor, cpu_list_of(&host->cpus).text);
        finding_command(finding, "sudo cpupower -c %s frequency-set -g performance",
                        cpu_list_of(&host->cpus).text);
    }
}

void tuning_idle(const struct tuning_host *host, struct finding *finding)
{
    int64_t exit_us = facts_get_number(host->facts, HOST_IDLE_EXIT_US, -1);
    const char *state = facts_get(host->facts, HOST_IDLE_STATE);

    if (exit_us > HARMLESS_IDLE_EXIT_US) {
        finding_set(finding, FINDING_JITTER,
                    "cpu %s may sleep in %.32s, and takes %" PRId64
                    " us to wake: allow only shallow states",
                    cpu_list_of(&host->cpus).text, state ? state : "a deep state", exit_us);
        /* cpupower disables the states from this latency up. */
        finding_command(finding, "sudo cpupower -c %s idle-set -D %d",
                        cpu_list_of(&host->cpus).text, HARMLESS_IDLE_EXIT_US + 1);
    } else if (exit_us >= 0) {
        finding_set(finding, FINDING_FINE, "waking from idle takes at most %" PRId64 " us",
                    exit_us);
    }
}

void tuning_smt(const struct tuning_host *host, struct finding *finding)
{
    struct cpu_mask siblings;
    struct cpu_mask isolated;

    if (!tuning_cpus(host->facts, HOST_SIBLINGS, &siblings))
        return;
    tuning_cpus(host->facts, HOST_ISOLATED, &isolated);
    cpu_mask_for_each (cpu, &isolated)
        cpu_mask_remove(&siblings, cpu);
    int count = cpu_mask_count(&siblings);
    int first = cpu_mask_next(&siblings, -1);
    if (count == 0) {
        finding_set(finding, FINDING_FINE, "no ordinary CPU shares a measured core");
        return;
    }
    finding_set(finding, FINDING_JITTER, "work on cpu %s slows the same core: keep it idle%s",
                cpu_list_of(&siblings).text, first == 0 ? "" : ", or take it offline");
    if (first != 0 && count < cpu_mask_count(&host->housekeeping))
        finding_command(finding, "sudo chcpu --disable %s", cpu_list_of(&siblings).text);
}
