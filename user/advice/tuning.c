#include "advice/tuning.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "advice/tuning_parts.h"
#include "base/text.h"
#include "model/host_keys.h"

/* Stands for a list that is too long to print; no command may hold it. */
#define TOO_MANY "(many)"

/* A check is a function, or a number that is fine from `low` to `high`. */
static const struct check {
    const char *name;
    tuning_function *function;
    const char *key;
    int64_t low, high;
    const char *fine, *jitter, *command;
} checks[TUNING_COUNT] = {
    [TUNING_ISOLATION] = {"isolation", .function = tuning_isolation},
    [TUNING_TICK] = {"tick", .function = tuning_tick},
    [TUNING_RCU] = {"rcu", .function = tuning_rcu},
    [TUNING_IRQS] = {"irqs", .function = tuning_irqs},
    [TUNING_MANAGED_IRQS] = {"managed_irqs", .function = tuning_managed_irqs},
    [TUNING_IRQBALANCE] = {"irqbalance", NULL, HOST_IRQBALANCE, 0, 0, "irqbalance is not running",
                           "irqbalance moves interrupts between CPUs: stop it, or list the "
                           "measured ones in IRQBALANCE_BANNED_CPULIST",
                           "sudo systemctl stop irqbalance"},
    [TUNING_WORKQUEUES] = {"workqueues", .function = tuning_workqueues},
    [TUNING_VMSTAT] = {"vmstat", NULL, HOST_STAT_INTERVAL, 60, INT64_MAX,
                       "memory statistics are gathered once a minute or less",
                       "a kworker gathers memory statistics on every CPU: make that rare",
                       "sudo sysctl vm.stat_interval=120"},
    [TUNING_WATCHDOG] = {"watchdog", .function = tuning_watchdog},
    [TUNING_NMI_WATCHDOG] = {"nmi_watchdog", NULL, HOST_NMI_WATCHDOG, 0, 0,
                             "the NMI watchdog is off",
                             "the NMI watchdog interrupts busy CPUs: turn it off",
                             "sudo sysctl kernel.nmi_watchdog=0"},
    [TUNING_TIMER_MIGRATION] = {"timer_migration", .function = tuning_timer_migration},
    [TUNING_GOVERNOR] = {"governor", .function = tuning_governor},
    [TUNING_IDLE] = {"c_states", .function = tuning_idle},
    [TUNING_SMT] = {"smt", .function = tuning_smt},
    [TUNING_RT_THROTTLING] = {"rt_throttling", .function = tuning_rt_throttling},
    [TUNING_QUOTA] = {"cpu_quota", .function = tuning_quota},
    [TUNING_HUGE_PAGES] = {"huge_pages", .function = tuning_huge_pages},
    [TUNING_COMPACTION] = {"compaction", NULL, HOST_PROACTIVE_COMPACTION, 0, 0,
                           "memory is compacted only on demand",
                           "background compaction moves pages under running programs: turn it off",
                           "sudo sysctl vm.compaction_proactiveness=0"},
    [TUNING_NUMA_BALANCING] = {"numa_balancing", NULL, HOST_NUMA_BALANCING, 0, 0,
                               "NUMA balancing is off",
                               "NUMA balancing unmaps pages to see who touches them: turn it off",
                               "sudo sysctl kernel.numa_balancing=0"},
    [TUNING_KSM] = {"ksm", NULL, HOST_KSM, 0, 0, "page merging is off",
                    "page merging write-protects pages: turn it off",
                    "echo 0 | sudo tee /sys/kernel/mm/ksm/run"},
    [TUNING_MEMLOCK] = {"memlock", .function = tuning_memlock},
    [TUNING_CLOCKSOURCE] = {"clocksource", .function = tuning_clocksource},
    [TUNING_HYPERVISOR] = {"hypervisor", .function = tuning_hypervisor},
};

const char *tuning_check_name(enum tuning_check check)
{
    return checks[check].name;
}

static void check_number(const struct tuning_host *host, const struct check *check,
                         struct finding *finding)
{
    int64_t value = facts_get_number(host->facts, check->key, -1);

    if (value >= check->low && value <= check->high) {
        finding_set(finding, FINDING_FINE, "%s", check->fine);
    } else if (value >= 0) {
        finding_set(finding, FINDING_JITTER, "%s", check->jitter);
        finding_command(finding, "%s", check->command);
    }
}

/* The watchdogs leave the CPUs outside their mask alone. */
static bool is_moot(const struct tuning_host *host, enum tuning_check check,
                    struct finding *finding)
{
    struct cpu_mask exposed;

    if (check != TUNING_NMI_WATCHDOG || !tuning_select(host, HOST_WATCHDOG_CPUS, true, &exposed) ||
        cpu_mask_count(&exposed))
        return false;
    finding_set(finding, FINDING_FINE, "the NMI watchdog leaves cpu %s alone",
                cpu_list_of(&host->cpus).text);
    return true;
}

void tuning_check(const struct tuning_host *host, enum tuning_check check, struct finding *finding)
{
    finding_set(finding, FINDING_UNAVAILABLE, FINDING_NO_REASON);
    if (checks[check].function)
        checks[check].function(host, finding);
    else if (!is_moot(host, check, finding))
        check_number(host, &checks[check], finding);
}

bool tuning_cpus(const struct facts *facts, const char *key, struct cpu_mask *cpus)
{
    const char *text = facts_get(facts, key);

    if (text && cpu_mask_parse(text_equal(text, HOST_NONE) ? "" : text, cpus) == 0)
        return true;
    *cpus = (struct cpu_mask){0};
    return false;
}

void tuning_host_init(struct tuning_host *host, const struct facts *facts,
                      const struct cpu_mask *cpus)
{
    struct cpu_mask isolated;
    struct cpu_mask tickless;

    *host = (struct tuning_host){.facts = facts, .cpus = *cpus};
    tuning_cpus(facts, HOST_ONLINE, &host->housekeeping);
    tuning_cpus(facts, HOST_ISOLATED, &isolated);
    tuning_cpus(facts, HOST_NOHZ_FULL, &tickless);
    cpu_mask_for_each (cpu, &host->housekeeping)
        if (cpu_mask_has(cpus, cpu) || cpu_mask_has(&isolated, cpu) || cpu_mask_has(&tickless, cpu))
            cpu_mask_remove(&host->housekeeping, cpu);
}

bool tuning_has_housekeeping(const struct tuning_host *host)
{
    return cpu_mask_next(&host->housekeeping, -1) >= 0;
}

bool tuning_select(const struct tuning_host *host, const char *key, bool member,
                   struct cpu_mask *selected)
{
    struct cpu_mask listed;
    bool known = tuning_cpus(host->facts, key, &listed);

    *selected = (struct cpu_mask){0};
    cpu_mask_for_each (cpu, &host->cpus)
        if (cpu_mask_has(&listed, cpu) == member)
            cpu_mask_add(selected, cpu);
    return known;
}

struct cpu_list cpu_list_of(const struct cpu_mask *cpus)
{
    struct cpu_list list;

    if (strlen(cpu_mask_format(cpus, list.text, sizeof(list.text))) == sizeof(list.text) - 1)
        text_copy(list.text, sizeof(list.text), TOO_MANY);
    return list;
}

void finding_set(struct finding *finding, enum finding_state state, const char *format, ...)
{
    va_list arguments;

    finding->state = state;
    finding->command[0] = '\0';
    va_start(arguments, format);
    vsnprintf(finding->text, sizeof(finding->text), format, arguments);
    va_end(arguments);
}

void finding_command(struct finding *finding, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(finding->command, sizeof(finding->command), format, arguments);
    va_end(arguments);
    if (length >= (int)sizeof(finding->command) || strstr(finding->command, TOO_MANY))
        finding->command[0] = '\0';
}

void tuning_boot_with(const struct tuning_host *host, const char *problem, const char *parameter,
                      const char *key, struct finding *finding)
{
    const char *tool = facts_get(host->facts, HOST_BOOT_TOOL);
    struct cpu_mask wanted;

    tuning_cpus(host->facts, key, &wanted);
    cpu_mask_for_each (cpu, &host->cpus)
        cpu_mask_add(&wanted, cpu);
    struct cpu_list list = cpu_list_of(&wanted);
    if (!tuning_has_housekeeping(host)) {
        finding_set(finding, FINDING_JITTER, "%s, and " NO_SPARE_CPU, problem);
        return;
    }
    finding_set(finding, FINDING_JITTER, "%s: boot with %s%s", problem, parameter, list.text);
    if (text_equal(tool, "grubby"))
        finding_command(finding, "sudo grubby --update-kernel=ALL --args=%s%s", parameter,
                        list.text);
    else if (text_equal(tool, "update-grub"))
        finding_command(finding,
                        "echo 'GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX %s%s\"' | "
                        "sudo tee /etc/default/grub.d/%.*s.cfg && sudo update-grub",
                        parameter, list.text, (int)strcspn(parameter, "="), parameter);
}
