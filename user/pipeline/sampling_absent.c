/* Lets `run` link until pipeline/loop_sampling.c exists; delete it then. */
#include <argp.h>

#include "pipeline/loop_sampling.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define WEAK __attribute__((weak))
WEAK const struct argp sample_options_argp = {.doc = NULL, .args_doc = NULL, .options = (const struct argp_option[]){{0}}};
WEAK int loop_sampling_open(const struct loop_sampling_options *o, struct loop_sampling **s) { *s = NULL; return 0; }
WEAK void loop_sampling_close(struct loop_sampling *s) {}
WEAK int loop_sampling_add_thread(struct loop_sampling *s, pid_t t, enum side d) { return 0; }
WEAK int loop_sampling_enable(struct loop_sampling *s, bool e) { return 0; }
WEAK int loop_sampling_describe(const struct loop_sampling *s, const struct feed *f, enum side d) { return 0; }
WEAK long loop_sampling_drain(struct loop_sampling *s, const struct feed *f) { return 0; }
WEAK int loop_sampling_finish(struct loop_sampling *s, const struct feed *f) { return 0; }
