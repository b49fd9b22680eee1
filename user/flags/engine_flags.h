/* --transport and every engine's own flags, as an argp child that is made from the engine table. */
#pragma once

#include <argp.h>

#define LOOP_FLAGS_GROUP 1
#define ENGINE_FLAGS_GROUP 2

/* Its input is a struct run_settings. */
extern const struct argp engine_flags_argp;
