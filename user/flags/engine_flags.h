/* --transport and every engine's own flags, as an argp child that is made from the engine table. */
#pragma once

#include <argp.h>

#define LOOP_FLAGS_GROUP 1
#define ENGINE_FLAGS_GROUP 2 /* and the next, for each further set */
#define PERFTEST_FLAGS_GROUP 20

/* Its input is a struct run_settings. */
extern const struct argp engine_flags_argp;
