/* --ring-size, --stacks and --sources, for every command that opens the span tracer. */
#pragma once

#include <argp.h>

#include "sources/spans/tracer.h"

#define TRACER_OPTIONS_GROUP 40

/*
 * An argp child; its input is a struct tracer_options, of which it sets ring_bytes, stacks and
 * sources. What the caller has put there is the default, and no sources means SOURCE_ALL.
 */
extern const struct argp tracer_options_argp;
