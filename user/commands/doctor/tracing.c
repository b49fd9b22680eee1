/* What can be traced here. Without privilege, most lines still say what root would get. */
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "bpfload/kernel_btf.h"
#include "commands/doctor/doctor.h"
#include "host/host_counters.h"
#include "host/perf_event.h"
#include "host/pmu_event.h"
#include "host/pmu_sysfs.h"
#include "host/small_file.h"
#include "sources/spans/tracer.h"

#define PMUS PMU_DEVICES "/"

static bool kernel_has(const char *tracepoint)
{
    return kernel_tracepoint_arguments(tracepoint) >= 0;
}

static bool any_file(const char *pattern)
{
    glob_t found;
    bool exists = glob(pattern, GLOB_BRACE, NULL, &found) == 0;

    globfree(&found);
    return exists;
}

static bool has_precise_sampling(void)
{
    return pmu_precision(PMU_DEVICES) != PRECISION_NONE;
}

static int note_steal(void *seen, const struct event *event)
{
    *(bool *)seen |= event->counter.role == COUNTER_STEAL_NS;
    return 0;
}

static bool has_steal_time(void)
{
    bool seen = false;
    struct host_counters *counters = host_counters_open(&(struct host_counters_options){0});
    const struct feed feed = {{note_steal, &seen}, names_new(NAMES_DEFAULT_LIMIT)};

    if (feed.names)
        host_counters_finish(counters, &feed);
    host_counters_close(counters);
    names_free(feed.names);
    return seen;
}

/* An ability needs one of its tracepoints, or a file that matches, or else its test. */
static const struct ability {
    const char *name;
    const char *present;
    const char *absent;
    const char *tracepoints[2];
    const char *files;
    bool (*test)(void);
} abilities[] = {
    {"irqs", "device interrupts, by device", "the kernel has no irq_handler_entry tracepoint",
     .tracepoints = {"irq_handler_entry"}},
    {"timers", "timer interrupts, by callback", "the kernel has no hrtimer tracepoints",
     .tracepoints = {"hrtimer_expire_entry"}},
    {"ipis", "IPIs, by reason", "the kernel has no tracepoints for IPIs",
     .tracepoints = {"call_function_entry", "ipi_entry"}},
    {"ipi_senders", "the task that sent an IPI, and the function that it asked for",
     "only a TLB shootdown can have a sender; the others need Linux 6.5",
     .tracepoints = {"csd_queue_cpu"}},
    {"nmis", "NMIs, by handler", "the kernel has no nmi_handler tracepoint (x86 only)",
     .tracepoints = {"nmi_handler"}},
    {"softirqs", "softirqs, by kind", "the kernel has no softirq tracepoints",
     .tracepoints = {"softirq_entry"}},
    {"scheduling", "preemption, throttling, sleeps and wake-ups",
     "the kernel has no scheduler tracepoints", .tracepoints = {"sched_switch"}},
    {"syscalls", "system calls, by name", "the kernel has no syscall tracepoints",
     .tracepoints = {"sys_enter"}},
    {"faults", "page faults, with address and mapping",
     "the kernel was built without CONFIG_PERF_EVENTS", .files = PMUS "software"},
    {"uprobes", "functions of an unmodified program, for 'whylat trace'",
     "the kernel was built without CONFIG_UPROBE_EVENTS; marks still work", .files = PMUS "uprobe"},
    {"pmu", "cycles and instructions, for 'whylat profile' and 'whylat count'",
     "no hardware counters: 'profile' samples by timer, and 'count' has no instructions",
     .files = PMUS "*/events/{cpu-cycles,cpu_cycles}"},
    {"precise_sampling", "samples at the very instruction (PEBS or IBS)",
     "no PEBS or IBS: samples of hardware events skid", .test = has_precise_sampling},
    {"smi_count", "the count of SMIs, as evidence for a stall",
     "the processor has no SMI counter (Intel only)", .files = PMUS "msr/events/smi"},
    {"steal_time", "steal time, as evidence for a stall",
     "no hypervisor has reported any steal time", .test = has_steal_time},
};

/* Only where the tracer loads: to other users, the lines say what root would get. */
static void judge_perf_events(struct checkup *checkup)
{
    int fd = perf_event_open(
        (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY}, 0, -1,
        -1);
    const char *refusal = perf_event_refusal(fd);

    if (fd >= 0)
        close(fd);
    vector_for_each (line, &checkup->tracing)
        if (refusal && text_equal(line->name, "faults"))
            *line = (struct checkup_line){line->name, refusal, NULL, FINDING_UNAVAILABLE};
}

static struct checkup_line judge_ability(const struct ability *ability, bool has_btf)
{
    const char *const *tracepoints = ability->tracepoints;
    bool present = false;

    if (tracepoints[0] && !has_btf)
        return (struct checkup_line){ability->name, "unknown without the kernel's BTF", NULL,
                                     FINDING_UNAVAILABLE};
    if (tracepoints[0])
        present = kernel_has(tracepoints[0]) || (tracepoints[1] && kernel_has(tracepoints[1]));
    else
        present = ability->files ? any_file(ability->files) : ability->test();
    return (struct checkup_line){ability->name, present ? ability->present : ability->absent, NULL,
                                 present ? FINDING_FINE : FINDING_UNAVAILABLE};
}

static struct checkup_line judge_bpf(struct names *names)
{
    const struct tracer_options options = {.sources = SOURCE_ALL, .load_only = true};
    struct failure failure = {0};
    struct tracer *tracer = NULL;

    if (tracer_open(&options, &tracer, &failure))
        return (struct checkup_line){"bpf", names_intern(names, failure.text), NULL,
                                     FINDING_UNAVAILABLE};
    tracer_close(tracer);
    return (struct checkup_line){"bpf", "the tracer's programs load", NULL, FINDING_FINE};
}

/* A kernel that hides its addresses lists every function at 0. */
static bool kernel_addresses_show(void)
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    char line[1024];
    bool shown = false;

    while (symbols && fgets(line, sizeof(line), symbols)) {
        char *type = NULL;
        uint64_t address = strtoull(line, &type, 16);

        if (text_starts_with(type, " T ")) {
            shown = address != 0;
            break;
        }
    }
    if (symbols)
        fclose(symbols);
    return shown;
}

static struct checkup_line judge_kernel_symbols(void)
{
    struct checkup_line line = {"kernel_symbols", "kernel functions, by name", NULL, FINDING_FINE};
    int64_t restriction = 0;

    if (kernel_addresses_show())
        return line;
    line.state = FINDING_UNAVAILABLE;
    line.text = "/proc/kallsyms shows this user no addresses: use sudo, or add CAP_SYSLOG";
    if (small_file_number(&restriction, "/proc/sys/kernel/kptr_restrict") == 0 && restriction > 1) {
        line.text = "the kernel hides its addresses even from root";
        line.command = "sudo sysctl kernel.kptr_restrict=1";
    }
    return line;
}

int doctor_examine_tracing(struct checkup *checkup)
{
    bool has_btf = kernel_tracepoint_arguments("sched_switch") != -ENODATA;
    int error = vector_push(&checkup->tracing, (struct checkup_line){0});

    for (size_t i = 0; i < ARRAY_SIZE(abilities) && !error; i++)
        error = vector_push(&checkup->tracing, judge_ability(&abilities[i], has_btf));
    /* Loading comes last, since it frees the BTF that the others share. */
    if (!error)
        checkup->tracing.items[0] = judge_bpf(checkup->names);
    kernel_btf_release();
    if (!error && checkup->tracing.items[0].state == FINDING_FINE)
        judge_perf_events(checkup);
    return error ? error : vector_push(&checkup->tracing, judge_kernel_symbols());
}
