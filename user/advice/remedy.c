#include "advice/remedy.h"

#include <inttypes.h>

#include "advice/tuning_parts.h"
#include "base/text.h"
#include "model/host_keys.h"

/* A remedy returns false if it would not remove this cause on this host. */
typedef bool remedy_function(const struct remedy_case *the_case, struct remedy *remedy);

#define advise(remedy, ...) (finding_set(&(remedy)->finding, FINDING_JITTER, __VA_ARGS__), true)

/* For a setting that `doctor` checks too, and has a command for. */
static bool mend(const struct remedy_case *the_case, enum tuning_check check, struct remedy *remedy)
{
    tuning_check(the_case->host, check, &remedy->finding);
    return remedy->finding.state == FINDING_JITTER && remedy->finding.command[0];
}

static bool struck_in(const struct remedy_case *the_case, const char *key)
{
    struct cpu_mask cpus;

    tuning_cpus(the_case->host->facts, key, &cpus);
    return cpu_mask_has(&cpus, the_case->cause->culprit.cpu);
}

static bool is_measured_process(const struct remedy_case *the_case)
{
    return the_case->cause->culprit.pid == facts_get_number(the_case->host->facts, HOST_PID, -1);
}

static bool stop_tick(const struct remedy_case *the_case, struct remedy *remedy)
{
    const struct tuning_host *host = the_case->host;

    if (struck_in(the_case, HOST_NOHZ_FULL) || !facts_get(host->facts, HOST_NOHZ_FULL))
        return false;
    if (the_case->roams)
        return advise(remedy, "the thread takes the tick: pin it to a CPU other than cpu 0, and "
                              "boot with nohz_full= for that CPU");
    if (!tuning_has_housekeeping(host))
        return false;
    if (cpu_mask_has(&host->cpus, 0))
        return advise(remedy, "cpu 0 cannot stop its tick: keep the loop off cpu 0, and boot with "
                              "nohz_full= for the CPUs that it uses");
    tuning_check(host, TUNING_TICK, &remedy->finding);
    return remedy->finding.state == FINDING_JITTER;
}

static bool move_irq(const struct remedy_case *the_case, struct remedy *remedy)
{
    const struct tuning_host *host = the_case->host;
    uint64_t line = the_case->cause->address;

    if (!tuning_has_housekeeping(host) || !tuning_irq_can_move(host, line))
        return false;
    remedy->subject = line;
    finding_set(&remedy->finding, FINDING_JITTER,
                "cpu %u takes IRQ %" PRIu64 " (%.64s): route it elsewhere%s",
                the_case->cause->culprit.cpu, line, the_case->cause->culprit.name ?: "unnamed",
                facts_get_number(host->facts, HOST_IRQBALANCE, 0) == 1
                    ? ", and keep irqbalance from moving it back"
                    : "");
    finding_command(&remedy->finding, "echo %s | sudo tee /proc/irq/%" PRIu64 "/smp_affinity_list",
                    cpu_list_of(&host->housekeeping).text, line);
    return true;
}

/* Whether one other process is to blame. A timer belongs to the task that it wakes. */
static const char *name_the_task(const struct remedy_case *the_case, struct remedy *remedy)
{
    const struct culprit *culprit = &the_case->cause->culprit;

    if (culprit->pid <= 1 || the_case->cause->several_pids || is_measured_process(the_case))
        return NULL;
    remedy->subject = culprit->pid;
    return (culprit->mechanism == MECHANISM_TASK_TIMER ? culprit->source : culprit->name)
               ?: "a task";
}

/* A task is moved off all of them, though it may have used one. */
static const char *which_cpu(const struct tuning_host *host)
{
    return cpu_mask_count(&host->cpus) > 1 ? "one of cpus" : "cpu";
}

static bool move_task(const struct remedy_case *the_case, struct remedy *remedy)
{
    const struct tuning_host *host = the_case->host;
    const struct culprit *culprit = &the_case->cause->culprit;
    const char *task = name_the_task(the_case, remedy);

    if (!task || !tuning_has_housekeeping(host))
        return false;
    finding_set(&remedy->finding, FINDING_JITTER, "%.64s (pid %u) %s %s %s: move it off", task,
                culprit->pid,
                culprit->mechanism == MECHANISM_TASK_TIMER ? "sets timers on" : "shares",
                which_cpu(host), cpu_list_of(&host->cpus).text);
    finding_command(&remedy->finding, "sudo taskset -a -cp %s %u",
                    cpu_list_of(&host->housekeeping).text, culprit->pid);
    return true;
}

/* Isolation takes away many small tasks at once. One large task is quicker to move. */
static bool isolate_cpu(const struct remedy_case *the_case, struct remedy *remedy)
{
    if ((the_case->major && !the_case->cause->several_pids) || struck_in(the_case, HOST_ISOLATED) ||
        !tuning_has_housekeeping(the_case->host))
        return false;
    tuning_check(the_case->host, TUNING_ISOLATION, &remedy->finding);
    return remedy->finding.state == FINDING_JITTER;
}

static bool pin_apart(const struct remedy_case *the_case, struct remedy *remedy)
{
    const char *task = name_the_task(the_case, remedy);

    return task && the_case->roams &&
           advise(remedy,
                  "the thread may run on any CPU, and meets %.64s (pid %u) there: pin the two to "
                  "different CPUs",
                  task, the_case->cause->culprit.pid);
}

static bool stop_task(const struct remedy_case *the_case, struct remedy *remedy)
{
    const char *task = name_the_task(the_case, remedy);

    return task && facts_get(the_case->host->facts, HOST_ONLINE) &&
           advise(remedy,
                  "%.64s (pid %u) shares %s %s, and there is no spare CPU for it: run it at "
                  "another time",
                  task, the_case->cause->culprit.pid, which_cpu(the_case->host),
                  cpu_list_of(&the_case->host->cpus).text);
}

static bool spread_threads(const struct remedy_case *the_case, struct remedy *remedy)
{
    return !the_case->own_loop &&
           advise(remedy, "the traced threads take the CPU from each other: run no other thread "
                          "of the program on the CPU of a measured one");
}

static bool slow_vmstat(const struct remedy_case *the_case, struct remedy *remedy)
{
    return mend(the_case, TUNING_VMSTAT, remedy);
}

static bool move_watchdog(const struct remedy_case *the_case, struct remedy *remedy)
{
    return mend(the_case, TUNING_WATCHDOG, remedy);
}

static bool move_workqueues(const struct remedy_case *the_case, struct remedy *remedy)
{
    return mend(the_case, TUNING_WORKQUEUES, remedy);
}

static bool stop_numa_balancing(const struct remedy_case *the_case, struct remedy *remedy)
{
    return mend(the_case, TUNING_NUMA_BALANCING, remedy);
}

static bool lift_rt_limit(const struct remedy_case *the_case, struct remedy *remedy)
{
    return mend(the_case, TUNING_RT_THROTTLING, remedy);
}

/* A timer that sets itself again stays where it is, so the setting helps only new ones. */
static bool migrate_timers(const struct remedy_case *the_case, struct remedy *remedy)
{
    const struct facts *facts = the_case->host->facts;

    if (!struck_in(the_case, HOST_NOHZ_FULL) ||
        facts_get_number(facts, HOST_TIMER_MIGRATION, -1) != 0 ||
        facts_get_number(facts, HOST_TIMERS_ARE_PULLED, -1) != 0)
        return false;
    finding_set(&remedy->finding, FINDING_JITTER,
                "TCP timers that were set on the nohz_full cpu %s stay there: let them migrate, "
                "then restart the programs that own the sockets",
                cpu_list_of(&the_case->host->cpus).text);
    finding_command(&remedy->finding, "sudo sysctl kernel.timer_migration=1");
    return true;
}

/* The command is for the quota in the facts, which need not be the one that ran out. */
static bool lift_quota(const struct remedy_case *the_case, struct remedy *remedy)
{
    const struct cause_total *cause = the_case->cause;
    int64_t known = facts_get_number(the_case->host->facts, HOST_QUOTA_CGROUP, -1);

    remedy->subject = cause->address;
    /* Old recordings name the thread's cgroup, and not the one with the quota. */
    if (!cause->address)
        return mend(the_case, TUNING_QUOTA, remedy);
    return ((int64_t)cause->address == known && mend(the_case, TUNING_QUOTA, remedy)) ||
           advise(remedy, "the cgroup %.96s used up its CPU quota: lift that quota",
                  cause->culprit.name ?: "of the thread");
}

static bool touch_first(const struct remedy_case *the_case, struct remedy *remedy)
{
    return !the_case->own_loop &&
           advise(remedy, "the loop uses pages that are not mapped yet: allocate and fill its "
                          "memory before the loop, and keep it with mlock or mlockall");
}

static bool avoid_fork(const struct remedy_case *the_case, struct remedy *remedy)
{
    return !the_case->own_loop &&
           advise(remedy, "after the program's own fork, the first write to each page faults: do "
                          "not fork while the loop runs, or mark its memory MADV_DONTFORK");
}

/* The kernel's own threads flush too, for reasons that the program cannot change. */
static bool keep_mappings(const struct remedy_case *the_case, struct remedy *remedy)
{
    return !the_case->own_loop && is_measured_process(the_case) &&
           advise(remedy,
                  "the thread %.64s changes the program's mappings, which flushes this CPU's TLB: "
                  "have it keep its memory (no munmap, mprotect or madvise)",
                  the_case->cause->culprit.source ?: "next to it");
}

static bool raise_holder(const struct remedy_case *the_case, struct remedy *remedy)
{
    const struct culprit *culprit = &the_case->cause->culprit;
    const struct hop *holder = the_case->other_thread;

    if (!holder || culprit->pid == holder->pid)
        return false;
    remedy->subject = holder->tid;
    return advise(
        remedy,
        "the thread waits for %.64s (tid %u), which waits for the CPU that %.64s has: give "
        "%.64s a real-time priority, or a CPU of its own",
        holder->comm ?: "another", holder->tid, culprit->name ?: "a task", holder->comm ?: "it");
}

static bool lower_slack(const struct remedy_case *the_case, struct remedy *remedy)
{
    return !the_case->own_loop &&
           advise(remedy, "the thread's timers may come as late as its timer slack allows: have it "
                          "call prctl(PR_SET_TIMERSLACK, 1)");
}

static bool set_nodelay(const struct remedy_case *the_case, struct remedy *remedy)
{
    return !the_case->own_loop &&
           advise(remedy, "a small write waits for the peer's delayed ACK: set TCP_NODELAY on the "
                          "socket, or send each request with one write");
}

static bool raise_memory_high(const struct remedy_case *the_case, struct remedy *remedy)
{
    remedy->subject = the_case->cause->address;
    return advise(
        remedy,
        "the cgroup %.96s is above its memory.high, so the kernel slows it down: raise that limit",
        the_case->cause->culprit.name ?: "of the thread");
}

static bool separate_io(const struct remedy_case *the_case, struct remedy *remedy)
{
    const struct culprit *culprit = &the_case->cause->culprit;

    remedy->subject = culprit->pid;
    return advise(remedy,
                  "the I/O of %.64s (pid %u) keeps %.64s busy: give it another disk, or run it at "
                  "another time",
                  culprit->source ?: "a task", culprit->pid, culprit->name ?: "the disk");
}

#define FOR(name) (1ULL << MECHANISM_##name)
#define OTHER_PROGRAM (FOR(TASK) | FOR(PINNED_TASK) | FOR(TASK_TIMER))
#define REMEDY(function, mechanisms)                                                               \
    {                                                                                              \
#function, function, mechanisms                                                            \
    }

/*
 * The first that applies holds. Each needs a test named test_following_NAME, in which doing what
 * it says removes the cause, and a row in docs/advice.md.
 */
static const struct {
    const char *name;
    remedy_function *function;
    uint64_t mechanisms;
} remedies[] = {
    REMEDY(stop_tick, FOR(TICK)),
    REMEDY(move_irq, FOR(DEVICE_IRQ)),
    REMEDY(isolate_cpu, FOR(TASK)),
    REMEDY(move_task, OTHER_PROGRAM | FOR(MOVABLE_TASK)),
    REMEDY(pin_apart, OTHER_PROGRAM),
    REMEDY(stop_task, OTHER_PROGRAM),
    REMEDY(spread_threads, FOR(TRACED_TASK)),
    REMEDY(slow_vmstat, FOR(VMSTAT)),
    REMEDY(move_watchdog, FOR(WATCHDOG)),
    REMEDY(move_workqueues, FOR(UNBOUND_WORK)),
    REMEDY(migrate_timers, FOR(SOCKET_TIMER)),
    REMEDY(lift_quota, FOR(CPU_QUOTA)),
    REMEDY(lift_rt_limit, FOR(RT_LIMIT)),
    REMEDY(touch_first, FOR(FIRST_TOUCH)),
    REMEDY(avoid_fork, FOR(COPY_AFTER_FORK)),
    REMEDY(stop_numa_balancing, FOR(NUMA_HINT)),
    REMEDY(keep_mappings, FOR(TLB_SHOOTDOWN)),
    REMEDY(raise_holder, FOR(TASK) | FOR(PINNED_TASK) | FOR(TRACED_TASK)),
    REMEDY(lower_slack, FOR(TIMER_SLACK)),
    REMEDY(set_nodelay, FOR(NAGLE)),
    REMEDY(raise_memory_high, FOR(MEMORY_HIGH)),
    REMEDY(separate_io, FOR(SHARED_DISK)),
};

/* The other remedies speak of the measured thread and its CPUs. */
static bool serves_other_threads(remedy_function *function)
{
    return function == raise_holder || function == lift_quota || function == separate_io ||
           function == raise_memory_high;
}

_Static_assert(MECHANISM_COUNT <= 64, "a remedy has a bit for each");

bool remedy_find(const struct remedy_case *the_case, struct remedy *remedy)
{
    const struct culprit *culprit = &the_case->cause->culprit;

    if (culprit->self || culprit->mechanism >= MECHANISM_COUNT)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(remedies); i++) {
        remedy->name = remedies[i].name;
        remedy->subject = 0;
        if (remedies[i].mechanisms >> culprit->mechanism & 1 &&
            (!the_case->other_thread || serves_other_threads(remedies[i].function)) &&
            remedies[i].function(the_case, remedy))
            return true;
    }
    return false;
}
