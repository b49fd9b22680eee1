/* The spans of one track that have begun and not ended: under way, or left behind. */
#pragma once

#include "sources/marks/mark_owner.h"
#include "sources/series_table.h"
#include "whylat/mark_layout.h"

/* A copy of what a track says. None of it can be trusted. */
struct span_starts {
    uint64_t ns[WHYLAT_EARLIER_SPANS + 1]; /* on the program's clock */
    size_t count;
    uint64_t unlisted;
    uint64_t abandoned;
    uint64_t next_index;
    uint64_t read_ns; /* ours; each was under way then, or began later */
    uint32_t tid;
};

/* What is remembered between reads. Zeroed means nothing. */
struct open_spans {
    uint64_t alive_ns;  /* when its thread was last seen alive with an overdue span */
    uint64_t abandoned; /* of the track's own count, and those that it will add to it */
    uint32_t inner_tid;
    bool thread_has_ended;
};

struct open_spans_reading {
    struct timed_name *timed;
    struct mark_owner *owner;
    uint32_t tid; /* in our namespace; 0 if unknown */
    int64_t clock_offset_ns;
    uint64_t earliest_ns; /* no span of the session began before */
    bool is_last;
};

void span_starts_read(const struct whylat_track *track, uint32_t version,
                      struct span_starts *starts);
/* Tells the series table of each, as open or abandoned. */
int open_spans_update(struct open_spans *open, const struct span_starts *starts,
                      const struct open_spans_reading *reading);
