/*
 * The output flags that commands share, as argp children. Their input is a zeroed
 * `struct outputs_options`: set state->child_inputs[N] at ARGP_KEY_INIT. None has a short form.
 */
#pragma once

#include <argp.h>

#include "measure/outputs.h"

/* For `run` and `trace`: --json, --csv, --html, --overwrite, --record, and the latency flags. */
extern const struct argp output_argp_latency;
/* For `count`: --json, --csv, --html, --overwrite and --record. */
extern const struct argp output_argp_tables;
/* For `profile`: those and --folded. */
extern const struct argp output_argp_profile;
/* For `report`: all but --record. */
extern const struct argp output_argp_replay;
/* For `diff`: --json, --csv, --overwrite and --all-causes. */
extern const struct argp output_argp_diff;
/* For `mesh`: those and --fail-above. */
extern const struct argp output_argp_mesh;
/* The latency flags are --perfetto, --top, --all-causes and --fail-above. */

/* The exit status for what outputs_finish returned, or for any other negative errno. */
int output_exit_status(int outcome);
