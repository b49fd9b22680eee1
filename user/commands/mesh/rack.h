/* Has the servers of a mesh measure each other, round by round. */
#pragma once

#include "commands/mesh/host_list.h"
#include "explain/budget.h"
#include "loop/settings.h"
#include "model/mesh.h"

struct rack_options {
    const struct host_list *hosts;
    const struct run_settings *settings; /* of each pair; its port is the default */
    const struct budgets *budgets;
    uint32_t rounds;  /* 0: all, or a sample of many hosts */
    uint32_t at_once; /* 0: all pairs of a round */
    bool trace;
};

/*
 * Fills the mesh, and logs each pair that is over a budget. A host that does
 * not answer is a row, and no failure. Call mesh_free even after one.
 */
int rack_measure(const struct rack_options *options, struct mesh *mesh, bool *is_over_budget);
