/* Measures what a probe costs on this host, on empty functions of our own. */
#pragma once

#include "sources/probes/link_closer.h"
#include "sources/probes/uprobes.h"

/* Of one hit. The kernel emulates some instructions, and steps through the rest with two traps. */
struct hit_costs {
    uint64_t emulated_ns;
    uint64_t stepped_ns;
};

/* Call it before anything else is attached. Logs nothing. */
int hit_costs_measure(struct uprobes *probes, struct link_closer *closer, struct hit_costs *costs);
