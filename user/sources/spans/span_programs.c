#include "sources/spans/span_programs.h"

#include <linux/types.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "bpfload/kernel_btf.h"
#include "span_record.h"
#include "spans.skel.h"

#define VECTOR_PREFIX "enter_" /* of the programs on x86 vectors */

/* By the start of a tracepoint's name; the first match holds, and the last matches all. */
static const struct purpose {
    const char *prefix;
    unsigned source;
    bool only_names; /* it adds to spans that other programs make */
    /* NULL where the tracepoint is built with its event, so that nothing goes unseen without it. */
    const char *lack;
} purposes[] = {
    {"sys_e", SOURCE_SYSCALL, false, "syscalls"},
    {"mm_", SOURCE_FAULT, false, NULL},
    {"page_fault_", SOURCE_FAULT, true, NULL},
    {"sched_exit_tp", SOURCE_SCHED, true, NULL},
    {"sched_waking", SOURCE_SCHED, true, "wakers"},
    {"sched_", SOURCE_SCHED, false, "scheduling"},
    {"workqueue_", SOURCE_SCHED, true, "work functions"},
    {"signal_", SOURCE_SCHED, true, "signal senders"},
    {"csd_", SOURCE_IRQ, true, "IPI senders and callbacks (Linux 6.5)"},
    {"ipi_", SOURCE_IRQ, true, "IPI senders and callbacks (Linux 6.5)"},
    {"tlb_", SOURCE_IRQ, true, "TLB shootdowns"},
    {"hrtimer_", SOURCE_IRQ, true, "timer callbacks"},
    {"timer_", SOURCE_IRQ, true, "timer callbacks"},
    {"tasklet_", SOURCE_IRQ, true, "tasklet callbacks"},
    {"irq_handler_", SOURCE_IRQ, false, "device interrupts"},
    {"softirq_", SOURCE_IRQ, false, "softirqs"},
    {"nmi_", SOURCE_IRQ, false, "NMIs"},
    {"local_timer_", SOURCE_IRQ, false, "timer interrupts"},
    {"", SOURCE_IRQ, false, NULL},
};

static const char *tracepoint_of(const struct bpf_program *program)
{
    const char *slash = strchr(bpf_program__section_name(program), '/');

    return slash ? slash + 1 : NULL;
}

static const struct purpose *purpose_of(const struct bpf_program *program)
{
    static const struct purpose fault_event = {.source = SOURCE_FAULT};
    static const struct purpose query = {.source = SOURCE_SCHED, .only_names = true};
    const char *tracepoint = tracepoint_of(program);
    const struct purpose *purpose = purposes;

    if (!tracepoint)
        return bpf_program__type(program) == BPF_PROG_TYPE_PERF_EVENT ? &fault_event : &query;
    while (!text_starts_with(tracepoint, purpose->prefix))
        purpose++;
    return purpose;
}

static void add_lack(struct missing_list *lacking, const char *lack)
{
    size_t used = strlen(lacking->text);

    if (lack && !strstr(lacking->text, lack))
        snprintf(lacking->text + used, sizeof(lacking->text) - used, "%s%s", used ? ", " : "",
                 lack);
}

static int add_exit(struct span_programs *programs, const char *entry)
{
    struct shared_exit shared = {0};
    int length = (int)(strlen(entry) - strlen("entry"));

    snprintf(shared.tracepoint, sizeof(shared.tracepoint), "%.*sexit", length, entry);
    return vector_push(&programs->exits, shared);
}

int span_programs_choose(struct spans_bpf *skeleton, const struct tracer_options *options,
                         struct span_programs *programs)
{
    bool knows_cross_calls = kernel_tracepoint_arguments("csd_queue_cpu") > 0;
    struct bpf_program *program = NULL;

    bpf_object__for_each_program (program, skeleton->obj) {
        const struct purpose *purpose = purpose_of(program);
        const char *tracepoint = tracepoint_of(program);
        /* That one fires at every context switch, and newer kernels tell more without it. */
        bool superseded = knows_cross_calls && text_starts_with(tracepoint, "tlb_");

        if (superseded || !(purpose->source & options->sources))
            bpf_program__set_autoload(program, false);
        else if (tracepoint && kernel_tracepoint_arguments(tracepoint) == -ENOENT)
            add_lack(&programs->lacking, purpose->lack);
        else if (tracepoint && text_starts_with(bpf_program__name(program), VECTOR_PREFIX) &&
                 add_exit(programs, tracepoint))
            return -ENOMEM;
    }
    if (!options->follow_children)
        bpf_program__set_autoload(skeleton->progs.follow_child, false);
    return loader_disable_missing(skeleton->obj, NULL);
}

int span_programs_attach(struct spans_bpf *skeleton, struct span_programs *programs)
{
    /* The exits first, so that no interrupt is opened that nothing closes. */
    vector_for_each (shared, &programs->exits) {
        shared->link =
            bpf_program__attach_raw_tracepoint(skeleton->progs.hard_exit, shared->tracepoint);
        if (!shared->link)
            return -errno;
    }
    return spans_bpf__attach(skeleton);
}

void span_programs_detach(struct span_programs *programs)
{
    vector_for_each (shared, &programs->exits)
        bpf_link__destroy(shared->link);
    vector_free(&programs->exits);
}

uint64_t span_programs_skipped(const struct spans_bpf *skeleton)
{
    const struct bpf_object_skeleton *entries = skeleton->skeleton;
    uint64_t skipped = 0;

    for (int i = 0; i < entries->prog_cnt; i++)
        if (!purpose_of(*entries->progs[i].prog)->only_names)
            skipped += loader_program_misses(*entries->progs[i].prog);
    return skipped;
}
