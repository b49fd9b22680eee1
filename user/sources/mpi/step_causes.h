/* Turns the verdict on one step of a rank into rows. */
#pragma once

#include "model/report.h"

/* The step that an iteration stands for. It travels as the iteration's index. */
struct step_id {
    uint32_t step;
    uint32_t rank;
    /*
     * Of a step in which the rank may have been waiting: how long it needs to end once it can.
     * Only what hit the rank that late has held it up. 0 for a stretch of the program's own work.
     */
    uint64_t finish_ns;
};

int64_t step_id_pack(struct step_id id);
int step_causes_send(const struct feed *feed, const struct outlier *outlier);
