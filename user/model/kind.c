#include "model/kind.h"

#include <string.h>

static const char *const kind_names[KIND_COUNT] = {
    [KIND_TIMER] = "timer",
    [KIND_IRQ] = "irq",
    [KIND_IPI] = "ipi",
    [KIND_NMI] = "nmi",
    [KIND_SOFTIRQ] = "softirq",
    [KIND_PREEMPT] = "preempt",
    [KIND_THROTTLED] = "throttled",
    [KIND_STOPPED] = "stopped",
    [KIND_BLOCKED] = "blocked",
    [KIND_FAULT] = "fault",
    [KIND_SYSCALL] = "syscall",
    [KIND_TRANSPORT] = "transport",
    [KIND_STALL] = "stall",
    [KIND_FABRIC] = "fabric",
};

const char *kind_name(enum kind kind)
{
    return kind < KIND_COUNT ? kind_names[kind] : "unknown";
}

int kind_from_name(const char *name)
{
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (strcmp(name, kind_names[kind]) == 0)
            return kind;
    return -1;
}

const char *side_name(enum side side)
{
    return side == SIDE_LOCAL ? "local" : "remote";
}
