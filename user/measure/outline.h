/* A first look at a recording, for what has to be known before its analysis starts. */
#pragma once

#include "explain/compare/spread.h"
#include "store/recording.h"

struct outline {
    struct names *names;
    struct report report; /* its facts alone */
    uint64_t origin_ns;   /* the start of the first iteration; 0 if there is none */
    struct extents extents;
};

/* These log their failures. Call outline_free even after one. */
int outline_read(struct recording *recording, struct outline *outline);
/* Stops at the first iteration, so it leaves `extents` empty. */
int outline_read_start(struct recording *recording, struct outline *outline);
void outline_free(struct outline *outline);

/* FACT_COMMAND, or "?". */
const char *outline_command(const struct outline *outline);
bool outline_is_of_job(const struct outline *outline);
