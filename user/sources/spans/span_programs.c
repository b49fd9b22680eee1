#include "sources/spans/span_programs.h"

#include <linux/types.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "bpfload/kernel_btf.h"
#include "span_record.h"
#include "spans.skel.h"

#define VECTOR_PREFIX "vector_" /* of the programs on x86 vectors */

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
        const char *name = bpf_program__name(program);
        const char *tracepoint = loader_tracepoint_of(program);
        unsigned source = 0;
        const struct program_group *group = kernel_sources_find(name, &source);
        /* That one fires at every context switch, and newer kernels tell more without it. */
        bool superseded = knows_cross_calls && text_starts_with(tracepoint, "tlb_");

        if (!group)
            return log_failure(-EINVAL, "kernel_sources.c does not list the program %s", name);
        if (superseded || !(source & options->sources))
            bpf_program__set_autoload(program, false);
        else if (tracepoint && kernel_tracepoint_arguments(tracepoint) == -ENOENT)
            add_lack(&programs->lacking, group->detail);
        else if (tracepoint && text_starts_with(name, VECTOR_PREFIX) &&
                 add_exit(programs, tracepoint))
            return -ENOMEM;
    }
    if (!kernel_has_field("kthread", "full_name"))
        add_lack(&programs->lacking, "kernel threads' names past 15 characters");
#if defined(__x86_64__)
    if (!skeleton->rodata->settings.preempt_count_offset)
        add_lack(&programs->lacking, "wakers that are in a page fault");
#endif
    if (!options->on_call)
        bpf_program__set_autoload(skeleton->progs.turn_program_replaced, false);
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
        if (kernel_sources_find(entries->progs[i].name, &(unsigned){0})->role == MAKES_SPANS)
            skipped += loader_program_misses(*entries->progs[i].prog);
    return skipped;
}
