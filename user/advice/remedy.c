#include "advice/remedy.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "advice/tuning_parts.h"
#include "base/format.h"
#include "base/text.h"
#include "model/host_keys.h"

#define KIND(name) (1U << KIND_##name)
#define CHECK(name) (1U << TUNING_##name)
#define KERNEL_WORK (KIND(TIMER) | KIND(IPI) | KIND(SOFTIRQ) | KIND(PREEMPT))

/*
 * The first rule whose word is in the culprit's name or detail holds. Its advice is the first of
 * its checks that finds something to change, or else its own text, if it has one.
 */
static const struct rule {
    uint64_t kinds;
    const char *word;
    uint64_t checks;
    const char *text;
} rules[] = {
    {KERNEL_WORK, "vmstat", CHECK(VMSTAT) | CHECK(TICK), NULL},
    {KERNEL_WORK, "clocksource_watchdog", 0,
     "the kernel checks the TSC twice a second: boot with tsc=nowatchdog"},
    {KIND(TIMER), "watchdog_timer_fn", CHECK(WATCHDOG), NULL},
    {KERNEL_WORK, "mce_timer", 0, "the CPU polls for machine checks: boot with mce=ignore_ce"},
    {KERNEL_WORK, "perf_", 0, "a profiler or a counter reader is active: stop it"},
    {KIND(TIMER), "cfs_period", CHECK(QUOTA), NULL},
    {KIND(TIMER), "rt_period", CHECK(RT_THROTTLING), NULL},
    {KIND(TIMER), "it_real_fn", 0, "an interval timer fires here: arm it from another CPU"},
    {KIND(TIMER), "posix_timer", 0, "a POSIX timer fires here: arm it from another CPU"},
    {KIND(TIMER), "hrtimer_wakeup", CHECK(ISOLATION) | CHECK(TIMER_MIGRATION),
     "another task sleeps on a timer of this CPU: move it off"},
    {KIND(TIMER), NULL, CHECK(ISOLATION) | CHECK(TIMER_MIGRATION), NULL},
    {KIND(NMI), NULL, CHECK(NMI_WATCHDOG),
     "NMIs come from a profiler or from firmware: stop perf and its like"},
    {KIND(IPI), "resched", CHECK(ISOLATION), "another task is woken on this CPU: move it off"},
    {KIND(IPI) | KIND(SOFTIRQ), "rcu", CHECK(RCU) | CHECK(TICK), NULL},
    {KIND(SOFTIRQ), "sched", CHECK(ISOLATION) | CHECK(TICK), NULL},
    {KIND(SOFTIRQ), "timer", CHECK(TICK) | CHECK(TIMER_MIGRATION), NULL},
    {KIND(SOFTIRQ), "net_", CHECK(IRQS),
     "network packets are handled on this CPU: take it out of the queues' rps_cpus, and keep "
     "other senders off it"},
    {KIND(SOFTIRQ), NULL, CHECK(IRQS) | CHECK(MANAGED_IRQS), NULL},
    {KIND(PREEMPT), "khugepaged", CHECK(HUGE_PAGES) | CHECK(ISOLATION), NULL},
    {KIND(PREEMPT) | KIND(IPI), "kcompactd", CHECK(COMPACTION), NULL},
    {KIND(PREEMPT), "ksmd", CHECK(KSM), NULL},
    {KIND(PREEMPT), "kworker/u", CHECK(WORKQUEUES), NULL},
    {KIND(PREEMPT), "kworker/", CHECK(ISOLATION) | CHECK(IRQS),
     "a kworker bound to this CPU runs what tasks or interrupts queued there: move those away"},
    {KIND(PREEMPT), "ksoftirqd/", CHECK(IRQS) | CHECK(MANAGED_IRQS), NULL},
    {KIND(PREEMPT), "ktimers/", CHECK(TICK) | CHECK(TIMER_MIGRATION), NULL},
    {KIND(PREEMPT), "rcuc/", CHECK(RCU), NULL},
    {KIND(PREEMPT), "migration/", CHECK(WATCHDOG) | CHECK(ISOLATION), NULL},
    {KIND(PREEMPT) | KIND(BLOCKED), NAME_IDLE_EXIT, CHECK(IDLE) | CHECK(GOVERNOR),
     "the CPU had gone idle: poll instead of sleeping"},
    {KIND(THROTTLED), NAME_RT_THROTTLING, CHECK(RT_THROTTLING),
     "the kernel keeps time back for normal tasks that wait on this CPU: move them off it"},
    {KIND(THROTTLED), NULL, CHECK(QUOTA), "a cgroup ran out of CPU quota: raise its cpu.max"},
    {KIND(STOPPED), NULL, 0, "a signal, a debugger or the freezer stopped the thread: end that"},
    {KIND(BLOCKED), NULL, 0, "the thread sleeps inside the loop: poll, or wait in another thread"},
    {KIND(FAULT), "compact", CHECK(HUGE_PAGES),
     "faults wait for compaction: allocate and touch memory before the loop"},
    {KIND(FAULT), "numa", CHECK(NUMA_BALANCING), NULL},
    {KIND(TRANSPORT), NULL, 0,
     "software RDMA runs in the kernel, on ordinary CPUs: measure on an RDMA NIC"},
};

/* These return false to leave the cause to the rules. */
typedef bool remedy_function(const struct remedy_case *the_case, struct finding *finding);

static bool apply_checks(const struct tuning_host *host, uint64_t checks, struct finding *finding)
{
    for (int check = 0; check < TUNING_COUNT; check++) {
        if (checks >> check & 1) {
            tuning_check(host, check, finding);
            if (finding->state == FINDING_JITTER)
                return true;
        }
    }
    return false;
}

static bool mentions(const struct culprit *culprit, const char *word)
{
    return (culprit->name && strcasestr(culprit->name, word)) ||
           (culprit->detail && strcasestr(culprit->detail, word));
}

static const struct rule *rule_for(const struct culprit *culprit)
{
    for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
        if (rules[i].kinds >> culprit->kind & 1 &&
            (!rules[i].word || mentions(culprit, rules[i].word)))
            return &rules[i];
    return NULL;
}

static bool for_timer(const struct remedy_case *the_case, struct finding *finding)
{
    if (!text_equal(the_case->cause->culprit.name, NAME_SCHEDULER_TICK))
        return false;
    tuning_check(the_case->host, TUNING_TICK, finding);
    if (finding->state == FINDING_FINE)
        finding_set(finding, FINDING_JITTER,
                    "cpu %s is nohz_full, yet ticks: a second runnable task, a CPU-time timer, a "
                    "perf event or a CPU quota keeps the tick on",
                    cpu_list_of(&the_case->host->cpus).text);
    return true;
}

static bool for_irq(const struct remedy_case *the_case, struct finding *finding)
{
    const struct cause_total *cause = the_case->cause;

    if (cause->address && cause->address <= UINT32_MAX)
        tuning_check_irq(the_case->host, cause->address, cause->culprit.name, finding);
    else
        apply_checks(the_case->host, CHECK(IRQS), finding);
    return true;
}

static bool for_ipi(const struct remedy_case *the_case, struct finding *finding)
{
    const struct culprit *culprit = &the_case->cause->culprit;
    const char *sender = culprit->source ? culprit->source : "another thread";

    if (!text_equal(culprit->name, NAME_TLB_SHOOTDOWN)) {
        if (rule_for(culprit) || !culprit->source)
            return false;
        finding_set(finding, FINDING_JITTER,
                    "%.64s makes other CPUs run %.64s: stop it, or have it do so less often",
                    sender, culprit->name ? culprit->name : "a function");
        return true;
    }
    unsigned checks = (text_equal(sender, "khugepaged") ? CHECK(HUGE_PAGES) : 0) |
                      (text_starts_with(sender, "kcompactd") ? CHECK(COMPACTION) : 0) |
                      (text_equal(sender, "ksmd") ? CHECK(KSM) : 0);
    if (!apply_checks(the_case->host, checks, finding))
        finding_set(finding, FINDING_JITTER,
                    "%.64s changes memory mappings, which flushes this CPU's TLB: have it keep its "
                    "memory (no munmap, mprotect or madvise), or make it a process of its own",
                    sender);
    return true;
}

static void for_ordinary_task(const struct remedy_case *the_case, struct finding *finding)
{
    const struct tuning_host *host = the_case->host;
    const struct culprit *task = &the_case->cause->culprit;
    bool named = the_case->major && task->pid > 1 && task->name;

    if (!the_case->pinned) {
        finding_set(finding, FINDING_JITTER,
                    "the thread may run on any CPU, and meets other tasks there: pin it to a CPU "
                    "of its own");
    } else if (task->pid && task->pid == facts_get_number(host->facts, HOST_PID, -1)) {
        finding_set(finding, FINDING_JITTER,
                    "threads of the program share cpu %s: give the measured one a CPU of its own",
                    cpu_list_of(&host->cpus).text);
    } else if (!tuning_has_housekeeping(host) && facts_get(host->facts, HOST_ONLINE)) {
        finding_set(finding, FINDING_JITTER,
                    "other tasks run on cpu %s, and there is no spare CPU for them: stop them, or "
                    "give the loop a higher priority",
                    cpu_list_of(&host->cpus).text);
    } else if (named && tuning_has_housekeeping(host)) {
        finding_set(finding, FINDING_JITTER, "%.64s (pid %u) shares cpu %s: move it off",
                    task->name, task->pid, cpu_list_of(&host->cpus).text);
        finding_command(finding, "sudo taskset -a -cp %s %u", cpu_list_of(&host->housekeeping).text,
                        task->pid);
    } else if (!apply_checks(host, CHECK(ISOLATION), finding)) {
        finding_set(finding, FINDING_JITTER, "other tasks were placed on cpu %s: move them off",
                    cpu_list_of(&host->cpus).text);
    }
}

static bool for_preempt(const struct remedy_case *the_case, struct finding *finding)
{
    const struct culprit *task = &the_case->cause->culprit;
    const char *name = task->name ? task->name : "";

    if (text_starts_with(name, "irq/") && isdigit((unsigned char)name[4])) {
        char *device = NULL;
        uint32_t line = (uint32_t)strtoul(name + 4, &device, 10);

        tuning_check_irq(the_case->host, line, device + (*device == '-'), finding);
    } else if (text_equal(name, NAME_MIGRATION)) {
        finding_set(finding, FINDING_JITTER, "the thread is moved between CPUs: pin it to one");
    } else if (text_starts_with(name, "kworker/u") &&
               apply_checks(the_case->host, CHECK(WORKQUEUES), finding)) {
        return true;
    } else if (rule_for(task)) {
        return false;
    } else {
        for_ordinary_task(the_case, finding);
    }
    return true;
}

static bool for_fault(const struct remedy_case *the_case, struct finding *finding)
{
    const struct tuning_host *host = the_case->host;

    if (rule_for(&the_case->cause->culprit))
        return false;
    if (the_case->own_loop || facts_get_number(host->facts, HOST_LOCKED_KB, 0) > 0) {
        if (!apply_checks(host, CHECK(NUMA_BALANCING) | CHECK(COMPACTION) | CHECK(KSM), finding) &&
            !the_case->own_loop)
            finding_set(finding, FINDING_JITTER,
                        "some memory is locked, yet the loop faults: lock and touch all of it "
                        "first, and do not fork");
        return true;
    }
    bool limited = apply_checks(host, CHECK(MEMLOCK), finding);
    finding->state = FINDING_JITTER;
    text_copy(finding->text, sizeof(finding->text),
              limited ? "the loop takes page faults: lift the limit on locked memory, call "
                        "mlockall(MCL_CURRENT | MCL_FUTURE), and allocate before the loop"
                      : "the loop takes page faults: call mlockall(MCL_CURRENT | MCL_FUTURE), and "
                        "allocate before the loop");
    return true;
}

static bool for_syscall(const struct remedy_case *the_case, struct finding *finding)
{
    const char *name = the_case->cause->culprit.name;

    if (!the_case->own_loop)
        finding_set(finding, FINDING_JITTER,
                    "the loop calls %.64s: take it out, or leave it to another thread",
                    name ? name : "the kernel");
    return true;
}

static bool for_stall(const struct remedy_case *the_case, struct finding *finding)
{
    if (the_case->counters[COUNTER_SMI]) {
        finding_set(finding, FINDING_JITTER,
                    "firmware took the CPU (%s SMIs): in the BIOS choose the low-latency profile, "
                    "and turn off power and memory monitoring and legacy USB",
                    format_count(the_case->counters[COUNTER_SMI]).text);
    } else if (!apply_checks(the_case->host, CHECK(HYPERVISOR), finding) &&
               !apply_checks(the_case->host, CHECK(GOVERNOR) | CHECK(SMT), finding)) {
        finding_set(finding, FINDING_JITTER,
                    "the CPU stood still, unseen by the kernel: look at the firmware's power and "
                    "monitoring settings");
    }
    return true;
}

static bool for_fabric(const struct remedy_case *the_case, struct finding *finding)
{
    const uint64_t *counters = the_case->counters;
    const char *text = "the time went in the NIC or on the wire, with no retry counted: look for "
                       "other traffic, and at PCIe power saving (pcie_aspm=off)";

    if (counters[COUNTER_RNR])
        text = "a message found no receive posted (RNR): post receives further ahead";
    else if (counters[COUNTER_RETRY] || counters[COUNTER_SEQUENCE_ERROR])
        text = "packets were lost and sent again: check cables, switch drops, and PFC or ECN";
    else if (counters[COUNTER_PAUSE])
        text = "the link was paused: find the congested port, or use a priority of its own";
    else if (text_equal(the_case->cause->culprit.name, NAME_SOFT_FABRIC))
        text = "the message waited for a software device or on the wire, with no retry counted: "
               "leave the kernel's workers a free CPU, or measure on an RDMA NIC";
    finding_set(finding, FINDING_JITTER, "%s", text);
    finding_command(finding, "rdma statistic show");
    return true;
}

void remedy_find(const struct remedy_case *the_case, struct finding *finding)
{
    static remedy_function *const by_kind[KIND_COUNT] = {
        [KIND_TIMER] = for_timer,     [KIND_IRQ] = for_irq,      [KIND_IPI] = for_ipi,
        [KIND_PREEMPT] = for_preempt, [KIND_FAULT] = for_fault,  [KIND_SYSCALL] = for_syscall,
        [KIND_STALL] = for_stall,     [KIND_FABRIC] = for_fabric};
    const struct culprit *culprit = &the_case->cause->culprit;

    finding_set(finding, FINDING_UNAVAILABLE, "unavailable");
    if (culprit->self) {
        finding_set(finding, FINDING_JITTER,
                    "whylat itself took this time: leave it a CPU that is not measured, and sample "
                    "less often");
        return;
    }
    if (by_kind[culprit->kind] && by_kind[culprit->kind](the_case, finding))
        return;
    const struct rule *rule = rule_for(culprit);
    if (rule && !apply_checks(the_case->host, rule->checks, finding) && rule->text)
        finding_set(finding, FINDING_JITTER, "%s", rule->text);
}
