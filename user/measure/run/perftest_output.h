/* Prints each series of a run as perftest would, as soon as it has ended. */
#pragma once

#include "loop/observer.h"
#include "measure/outputs.h"
#include "output/text/perftest_table.h"

/* Zero it, and set the three wishes. */
struct perftest_output {
    bool only_mean;
    bool lists_sorted;   /* -H */
    bool lists_unsorted; /* -U */
    bool in_cycles;      /* -C */

    struct perftest_table table;
    bool has_heading;
    uint64_t start_ns;
    uint64_t start_cycles;
};

/* Puts the table on stdout and the explanation on stderr. `output` must outlive the run. */
void perftest_output_attach(struct perftest_output *output, const struct run_settings *settings,
                            struct outputs_options *outputs, struct run_observer *observer);
