#include "flags/tracer_options.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "flags/options.h"

#define SMALLEST_RING_BYTES (4U << 10)
#define LARGEST_RING_BYTES (1U << 30)

enum {
    KEY_RING_SIZE = 0x4000,
    KEY_STACKS,
    KEY_SOURCES,
};

static unsigned parse_sources(struct argp_state *state, const char *list)
{
    const char *names[CHAR_BIT * sizeof(unsigned) + 1] = {0};
    unsigned sources = SOURCE_SCHED;

    for (size_t i = 0; i < kernel_source_count; i++)
        names[i] = kernel_sources[i].name;
    names[kernel_source_count] = "all";
    do {
        size_t length = strcspn(list, ",");
        char name[64];

        snprintf(name, sizeof(name), "%.*s", (int)length, list);
        size_t row = (size_t)option_choice(state, "--sources", name, names);
        sources |= row < kernel_source_count ? 1U << row : SOURCE_ALL;
        list += length;
    } while (*list++);
    return sources;
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    struct tracer_options *options = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        if (!options->sources)
            options->sources = SOURCE_ALL;
        return 0;
    case KEY_RING_SIZE:
        options->ring_bytes =
            option_bytes(state, "--ring-size", text, SMALLEST_RING_BYTES, LARGEST_RING_BYTES);
        return 0;
    case KEY_STACKS:
        options->stacks = true;
        return 0;
    case KEY_SOURCES:
        options->sources = parse_sources(state, text);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option flags[] = {
    {.doc = "Tracing:", .group = TRACER_OPTIONS_GROUP},
    {"sources", KEY_SOURCES, "LIST", 0,
     "Trace only these of irq, sched, fault, syscall, chains and code; sched is always on. Leaving "
     "out syscall spares every system call on the host a hook",
     0},
    {"stacks", KEY_STACKS, NULL, 0, "Record kernel and user stacks with the causes", 0},
    {"ring-size", KEY_RING_SIZE, "BYTES", 0,
     "Size of each traced CPU's event buffer (default 4M, or 512K in watch; less on many CPUs)", 0},
    {0},
};

const struct argp tracer_options_argp = {.options = flags, .parser = parse_flag};
