/* What the checks behind tuning.h share. */
#pragma once

#include "advice/tuning.h"

#define NO_SPARE_CPU "no CPU is left that is neither measured nor isolated"

struct cpu_list {
    char text[1024];
};

/* A list that is too long reads as a word that makes finding_command drop the command. */
struct cpu_list cpu_list_of(const struct cpu_mask *cpus);
/* The measured CPUs that are in, or not in, the list of a fact. False if the fact is unknown. */
bool tuning_select(const struct tuning_host *host, const char *key, bool member,
                   struct cpu_mask *selected);
bool tuning_has_housekeeping(const struct tuning_host *host);

void finding_set(struct finding *finding, enum finding_state state, const char *format, ...)
    PRINTF_LIKE(3);
/* A command that does not fit whole is left out. */
void finding_command(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);

/*
 * For a boot parameter that takes a list: says `problem`, and to boot with `parameter` (as in
 * "nohz_full=") naming the measured CPUs as well as those already in the fact `key`.
 */
void tuning_boot_with(const struct tuning_host *host, const char *problem, const char *parameter,
                      const char *key, struct finding *finding);

typedef void tuning_function(const struct tuning_host *host, struct finding *finding);

tuning_function tuning_isolation, tuning_tick, tuning_rcu, tuning_workqueues, tuning_watchdog,
    tuning_timer_migration, tuning_governor, tuning_idle, tuning_smt;
tuning_function tuning_irqs, tuning_managed_irqs;
tuning_function tuning_rt_throttling, tuning_quota, tuning_huge_pages, tuning_memlock,
    tuning_clocksource, tuning_hypervisor;
