/* Which function made an iteration slow: a pure function of its samples and of what is usual. */
#pragma once

#include <stddef.h>

#include "base/map.h"

#define CALL_PATH_DEPTH 32

enum frame_type {
    FRAME_PROGRAM,
    FRAME_UNNAMED, /* its name is that of its file */
    FRAME_SYSTEM,  /* of the C library or a language's run time, which only does as it is told */
    /* A path with one of these is named as a whole. */
    FRAME_COLLECTOR, /* of garbage; its name is the language */
    FRAME_KERNEL_WORK,
    FRAME_SYSCALL,
};

/* Names are compared by pointer. */
struct code_frame {
    const char *name;
    enum frame_type type;
};

struct call_path {
    uint64_t time_ns;
    uint64_t since_ns; /* it stands for the time from then on */
    uint16_t cpu;
    uint8_t omitted_percent; /* of the time before it, in interrupts and faults without a span */
    size_t depth;
    struct code_frame frames[CALL_PATH_DEPTH]; /* innermost first */
};

/* What a series' threads ran outside its slow iterations. Zeroed means nothing is known. */
struct usual_code {
    struct map paths_with; /* by name */
    uint64_t paths;
};

void usual_code_add(struct usual_code *usual, const struct call_path *path);
void usual_code_free(struct usual_code *usual);

struct named_code {
    struct code_frame frame;      /* no name if none stands out from the usual */
    const struct call_path *path; /* one that holds it */
    uint64_t sampled_ns;
};

/*
 * The paths are in time order, and none begins before `start_ns` or the previous one counts. A
 * normal iteration may spend up to `median_ns` in any function that `usual` does not rule out.
 */
struct named_code code_name_of(const struct call_path *paths, size_t count, uint64_t start_ns,
                               uint64_t end_ns, uint64_t median_ns, const struct usual_code *usual);
/* The part of an iteration that its paths show in syscalls, or in events without a span. */
uint64_t code_ruled_out_ns(const struct call_path *paths, size_t count, uint64_t start_ns,
                           uint64_t end_ns);
