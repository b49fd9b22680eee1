/* Measures what a pair of uprobes costs on this host, on empty functions of our own. */
#pragma once

#include "sources/probes/call_probes.h"

struct call_cost {
    uint64_t added_ns;  /* to each call, as its caller sees it */
    uint64_t inside_ns; /* the part of that which counts as the function's own time */
};

/* The kernel emulates some first instructions, and steps through the rest with a second trap. */
struct call_costs {
    struct call_cost emulated;
    struct call_cost stepped;
};

/* Call it before attaching anything else. Logs nothing. */
int call_costs_measure(struct call_probes *probes, struct call_costs *costs);
