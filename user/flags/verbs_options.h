/* The flags that put whylat in perftest's place, as an argp child. */
#pragma once

#include <argp.h>

#include "measure/run/perftest_output.h"

/* The child's input. Zero it, and set `settings`. */
struct verbs_options {
    struct run_settings *settings;
    struct perftest_output output;
    bool prints_table;
    const char *client_flag; /* the last flag that only a measuring end has a use for */
};

extern const struct argp verbs_options_argp;

/* After parsing, for a command that measures. Returns 0, or a usage error that it has logged. */
int verbs_options_finish(struct verbs_options *options, struct outputs_options *outputs,
                         struct run_observer *observer);
