/* The flags that `run` and `serve` share. */
#pragma once

#include <argp.h>

#include "flags/verbs_options.h"
#include "loop/message.h"
#include "measure/outputs.h"
#include "measure/run/run.h"

#define LOOP_FLAGS_GROUP 1
#define TOKEN_VARIABLE "WHYLAT_TOKEN"

struct loop_flags {
    struct run_options run;
    struct outputs_options outputs;
    struct verbs_options verbs;
    char token[128];
    const char *client_flag; /* the last flag that only a measuring end has a use for */
    bool operation_given;
    bool size_given;
    bool all_sizes;
    bool fell_back; /* to shm, for want of a device */
};

/* An argp child, with the tracing, sampling and output flags under it; its input is zeroed. */
extern const struct argp loop_flags_argp;

/* At ARGP_KEY_END of a command that measures: settles the transport, sizes and length. */
void loop_flags_complete(struct argp_state *state, struct loop_flags *flags);
