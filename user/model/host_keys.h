/*
 * The facts about a host's tuning: host/host_facts writes them and advice/tuning reads them. An
 * absent key is unknown. Lists are in the kernel's form, "0-3,8"; an empty one reads HOST_NONE.
 */
#pragma once

#define HOST_NONE "none"

#define HOST_BOOT_ID "host.boot_id"     /* a hash; equal on two participants that share a kernel */
#define HOST_BOOT_TOOL "host.boot_tool" /* "grubby" or "update-grub" */
#define HOST_MACHINE "host.machine"     /* "x86_64" */
#define HOST_HYPERVISOR "host.hypervisor"
#define HOST_PREEMPT_RT "host.preempt_rt"
#define HOST_CLOCKSOURCE "host.clocksource"
#define HOST_CLOCKSOURCES "host.clocksources" /* those available */
#define HOST_HZ "host.hz"

#define HOST_CPUS "host.cpus" /* the measured ones */
#define HOST_ONLINE "host.online"
#define HOST_ISOLATED "host.isolated"
#define HOST_MANAGED_IRQ_ISOLATED "host.managed_irq_isolated" /* by isolcpus=managed_irq,... */
#define HOST_NOHZ_FULL "host.nohz_full"
#define HOST_NOHZ_FULL_BUILT "host.nohz_full_built" /* 1 with CONFIG_NO_HZ_FULL */
#define HOST_RCU_NOCBS "host.rcu_nocbs"
#define HOST_RCU_NOCBS_BUILT "host.rcu_nocbs_built" /* 1 with CONFIG_RCU_NOCB_CPU */
#define HOST_SIBLINGS "host.siblings" /* other hardware threads of the measured cores */
#define HOST_NUMA_NODE "host.numa_node"
#define HOST_WORKQUEUE_CPUS "host.workqueue_cpus" /* where unbound work may run */
#define HOST_WATCHDOG_CPUS "host.watchdog_cpus"

#define HOST_GOVERNOR "host.governor"     /* "performance" only if every measured CPU has it */
#define HOST_IDLE_STATE "host.idle_state" /* the deepest that a measured CPU may enter */
#define HOST_IDLE_EXIT_US "host.idle_exit_us"

#define HOST_IRQS "host.irqs"             /* movable lines routed to a measured CPU: "24,26" */
#define HOST_IRQS_FIXED "host.irqs_fixed" /* those that the kernel keeps there */
#define HOST_IRQ_DEVICES "host.irq_devices"
#define HOST_IRQS_PARTIAL "host.irqs_partial" /* 1 if time ran out before the last line */
#define HOST_IRQBALANCE "host.irqbalance"

#define HOST_RT_RUNTIME_US "host.rt_runtime_us"
#define HOST_RT_PERIOD_US "host.rt_period_us"
#define HOST_WATCHDOG "host.watchdog"
#define HOST_NMI_WATCHDOG "host.nmi_watchdog"
#define HOST_STAT_INTERVAL "host.stat_interval"
#define HOST_TIMER_MIGRATION "host.timer_migration"
#define HOST_TIMERS_ARE_PULLED "host.timers_are_pulled" /* 1: the timer wheel ignores that */
#define HOST_NUMA_BALANCING "host.numa_balancing"
#define HOST_PROACTIVE_COMPACTION "host.proactive_compaction"
#define HOST_KSM "host.ksm"
#define HOST_THP "host.thp" /* "always", "madvise" or "never" */
#define HOST_SWAP_KB "host.swap_kb"

/* Of the measured process. */
#define HOST_PID "process.pid"
#define HOST_AFFINITY "process.affinity"
#define HOST_RT_PRIORITY "process.rt_priority" /* 0 unless SCHED_FIFO or SCHED_RR */
#define HOST_LOCKED_KB "process.locked_kb"
#define HOST_MEMLOCK_BYTES "process.memlock_bytes" /* -1: no limit applies */
#define HOST_QUOTA_PERCENT "process.quota_percent" /* of one CPU, the tightest; 0: none */
#define HOST_QUOTA_FILE "process.quota_file"     /* the cpu.max or cpu.cfs_quota_us that sets it */
#define HOST_QUOTA_CGROUP "process.quota_cgroup" /* the id of that file's cgroup */
#define HOST_QUOTA_PARTIAL "process.quota_partial" /* 1 if parent cgroups are out of sight */
