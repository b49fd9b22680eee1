/* The flags that `run` and `serve` share. */
#pragma once

#include <argp.h>

#include "flags/engine_flags.h"
#include "flags/verbs_options.h"
#include "loop/message.h"
#include "measure/outputs.h"
#include "measure/run/run.h"

#define TOKEN_VARIABLE "WHYLAT_TOKEN"

struct loop_flags {
    struct run_options run;
    struct outputs_options outputs;
    struct verbs_options verbs;
    char token[128];
    const char *client_flag; /* the last flag that only a measuring end has a use for */
    bool size_given;
    bool all_sizes;
    const char *fallback_note; /* if the default engine was not ready */
};

/* An argp child, with the tracing, sampling and output flags under it; its input is zeroed. */
extern const struct argp loop_flags_argp;
/* The same without sampling, perftest's flags and recordings. */
extern const struct argp loop_flags_mesh_argp;

/* At ARGP_KEY_END of a command that measures: settles the transport, sizes and length. */
void loop_flags_complete(struct argp_state *state, struct loop_flags *flags);
/* Makes a random token, unless one was given. Logs its failure. */
int loop_flags_make_token(struct loop_flags *flags);
