#include "sources/spans/kernel_sources.h"

#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"

#define GROUPS(...) ((const struct program_group[]){__VA_ARGS__, {0}})
#define IPI_DETAIL "IPI senders and callbacks (Linux 6.5)"

/* Only append: a set of sources goes to the peer as its bits. */
/* clang-format off */
const struct kernel_source kernel_sources[] = {
    {"irq", GROUPS({"device_", MAKES_SPANS, "device interrupts"},
                   {"hard_exit", MAKES_SPANS, "device interrupts"},
                   {"vector_", MAKES_SPANS, NULL},
                   {"vector_local_timer", MAKES_SPANS, "the time of a timer interrupt outside its callbacks"},
                   {"nmi_", MAKES_SPANS, "NMIs"},
                   {"softirq_", MAKES_SPANS, "softirqs"},
                   {"cross_call_", ADDS_NAMES, IPI_DETAIL},
                   {"ipi_", ADDS_NAMES, IPI_DETAIL},
                   {"tlb_", ADDS_NAMES, "TLB shootdowns"},
                   {"hrtimer_", ADDS_NAMES, "timer callbacks"},
                   {"timer_", ADDS_NAMES, "timer callbacks"},
                   {"tasklet_", ADDS_NAMES, "tasklet callbacks"})},
    {"sched", GROUPS({"task_", MAKES_SPANS, "scheduling"},
                     {"task_resumed", ADDS_NAMES, NULL},
                     {"task_waking", ADDS_NAMES, "wakers"},
                     {"work_", ADDS_NAMES, "work functions"},
                     {"signal_", ADDS_NAMES, "signal senders"},
                     {"follow_child", MAKES_SPANS, "scheduling"},
                     {"forget_target", MAKES_SPANS, "scheduling"},
                     {"turn_", ADDS_NAMES, NULL},
                     {"answer_", ADDS_NAMES, NULL})},
    {"fault", GROUPS({"fault_", MAKES_SPANS, NULL},
                     {"fault_raised", ADDS_NAMES, NULL},
                     {"fault_forked", ADDS_NAMES, NULL},
                     {"reclaim_", MAKES_SPANS, NULL})},
    {"syscall", GROUPS({"syscall_", MAKES_SPANS, "syscalls"},
                       {"handler_", ADDS_NAMES, "signal handlers"})},
    {"chains", GROUPS({"disk_", ADDS_NAMES, "the requests of disks"},
                      {"packet_", ADDS_NAMES, "the senders of local packets"})},
    {"code", GROUPS({"code_", ADDS_NAMES, NULL})},
};
/* clang-format on */

const size_t kernel_source_count = ARRAY_SIZE(kernel_sources);

const struct program_group *kernel_sources_find(const char *program, unsigned *source)
{
    const struct program_group *best = NULL;

    for (size_t i = 0; i < kernel_source_count; i++) {
        for (const struct program_group *group = kernel_sources[i].groups; group->prefix; group++) {
            if (!text_starts_with(program, group->prefix) ||
                (best && strlen(best->prefix) >= strlen(group->prefix)))
                continue;
            best = group;
            *source = 1U << i;
        }
    }
    return best;
}

char *kernel_sources_format(unsigned sources, char *out, size_t size)
{
    out[0] = '\0';
    for (size_t i = 0; i < kernel_source_count; i++) {
        size_t used = strlen(out);

        if (sources & 1U << i)
            snprintf(out + used, size - used, "%s%s", used ? "," : "", kernel_sources[i].name);
    }
    return out;
}
