/* Option values for argp parsers. A bad one ends the program with a message and EXIT_USAGE. */
#pragma once

#include <argp.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/cpu_mask.h"
#include "base/macros.h"

/* As argp_error, and safe for outside text. */
void option_error(struct argp_state *state, const char *format, ...) PRINTF_LIKE(2)
    __attribute__((noreturn));

uint64_t option_number(struct argp_state *state, const char *flag, const char *text, uint64_t min,
                       uint64_t max);
pid_t option_pid(struct argp_state *state, const char *flag, const char *text);
uint64_t option_bytes(struct argp_state *state, const char *flag, const char *text, uint64_t min,
                      uint64_t max);
/* Above zero. A bare number is in `bare_unit_ns`, or refused if that is 0. */
uint64_t option_duration(struct argp_state *state, const char *flag, const char *text,
                         uint64_t bare_unit_ns);
/* Not empty. */
void option_cpus(struct argp_state *state, const char *flag, const char *text,
                 struct cpu_mask *cpus);
/* The index of `text` in a NULL-terminated list; case is ignored. */
int option_choice(struct argp_state *state, const char *flag, const char *text,
                  const char *const *choices);
