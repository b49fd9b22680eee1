/* --sample[=EVENT], --sample-period and --sample-rate, for `run` and `trace`. */
#pragma once

#include <argp.h>

#include "measure/loop_sampling.h"

/* An argp child; its input is a zeroed struct loop_sampling_options. */
extern const struct argp sample_options_argp;
