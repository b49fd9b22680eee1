/* The flags of perftest that do nothing here: some are accepted, the others refused by name. */
#pragma once

#include <argp.h>

extern const struct argp perftest_flags_argp;
