/* Judges a host's settings from its facts. `doctor` shows every check; advice uses some of them. */
#pragma once

#include "base/cpu_mask.h"
#include "model/checkup.h"

enum tuning_check {
    TUNING_ISOLATION,
    TUNING_TICK,
    TUNING_RCU,
    TUNING_IRQS,
    TUNING_MANAGED_IRQS,
    TUNING_IRQBALANCE,
    TUNING_WORKQUEUES,
    TUNING_VMSTAT,
    TUNING_WATCHDOG,
    TUNING_NMI_WATCHDOG,
    TUNING_TIMER_MIGRATION,
    TUNING_GOVERNOR,
    TUNING_IDLE,
    TUNING_SMT,
    TUNING_RT_THROTTLING,
    TUNING_QUOTA,
    TUNING_HUGE_PAGES,
    TUNING_COMPACTION,
    TUNING_NUMA_BALANCING,
    TUNING_KSM,
    TUNING_MEMLOCK,
    TUNING_CLOCKSOURCE,
    TUNING_HYPERVISOR,
    TUNING_COUNT
};

struct finding {
    enum finding_state state;
    char text[512];     /* may hold outside text */
    char command[2048]; /* numbers and vetted words only; "" if there is none */
};

/* A host, and the CPUs of it that are to be quiet. */
struct tuning_host {
    const struct facts *facts;
    struct cpu_mask cpus;
    struct cpu_mask housekeeping; /* those that should take the work instead; may be empty */
};

void tuning_host_init(struct tuning_host *host, const struct facts *facts,
                      const struct cpu_mask *cpus);
/* False, with `cpus` empty, if the fact is absent or no list. */
bool tuning_cpus(const struct facts *facts, const char *key, struct cpu_mask *cpus);

const char *tuning_check_name(enum tuning_check check);
void tuning_check(const struct tuning_host *host, enum tuning_check check, struct finding *finding);
/* False for a line that the kernel ties to its CPU. */
bool tuning_irq_can_move(const struct tuning_host *host, uint64_t line);
