#include "model/kind.h"

#include <string.h>

#include "base/macros.h"

const struct kind_info kind_table[] = {
    [KIND_TIMER] = {"timer", " for ", NESTING_INTERRUPT, .is_interrupt = true},
    [KIND_IRQ] = {"irq", " for ", NESTING_INTERRUPT, .is_interrupt = true},
    [KIND_IPI] = {"ipi", " sent by ", NESTING_INTERRUPT, .is_interrupt = true},
    [KIND_NMI] = {"nmi", " for ", NESTING_NMI, .is_interrupt = true},
    [KIND_SOFTIRQ] = {"softirq", " for ", NESTING_SOFTIRQ, .is_interrupt = true,
                      .runs_detail = true},
    [KIND_PREEMPT] = {"preempt", " for ", NESTING_OFF_CPU, .runs_detail = true},
    [KIND_THROTTLED] = {"throttled", " for ", .nesting = NESTING_OFF_CPU},
    [KIND_STOPPED] = {"stopped", " from ", .nesting = NESTING_OFF_CPU},
    [KIND_BLOCKED] = {"blocked", ", woken by ", NESTING_OFF_CPU, .is_voluntary = true,
                      .shows_address = true},
    [KIND_FAULT] = {"fault", " by ", NESTING_THREAD, .shows_address = true},
    [KIND_SYSCALL] = {"syscall", " for ", NESTING_THREAD, .is_voluntary = true},
    [KIND_TRANSPORT] = {"transport", " for ", .nesting = NESTING_THREAD},
    [KIND_STALL] = {"stall", " for ", .nesting = NESTING_STALL},
    [KIND_FABRIC] = {"fabric", " for ", .nesting = NESTING_THREAD},
    [KIND_CODE] = {"code", " for ", .nesting = NESTING_THREAD},
    [KIND_SIGNAL] = {"signal", " from ", NESTING_THREAD, .is_voluntary = true},
    [KIND_DISK] = {"disk", ", behind the I/O of ", NESTING_ROOT, .is_voluntary = true},
    [KIND_NETWORK] = {"network", " for ", NESTING_ROOT, .is_voluntary = true},
    [KIND_LATE] = {"late", " for ", .nesting = NESTING_THREAD},
};

_Static_assert(ARRAY_SIZE(kind_table) == KIND_COUNT, "give the new kind a row");

int kind_from_name(const char *name)
{
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (strcmp(name, kind_table[kind].name) == 0)
            return kind;
    return -1;
}
