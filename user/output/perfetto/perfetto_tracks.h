/* The tracks of a Perfetto trace, each described when it is first used. */
#pragma once

#include "base/map.h"
#include "model/report.h"
#include "output/perfetto/perfetto_lanes.h"

/* In the order shown. */
enum track_role {
    TRACK_OUTLIERS, /* by series */
    TRACK_CAUSES,   /* by series */
    TRACK_LATENCY,  /* by series */
    TRACK_LOSSES,
    TRACK_ITERATIONS, /* by thread */
    TRACK_GAPS,       /* by thread */
    TRACK_OFF_CPU,    /* by thread */
    TRACK_WAITS,      /* by thread: its part in the chains of the outliers */
    TRACK_CPU,        /* by CPU */
    TRACK_SAMPLES,    /* by CPU */
    TRACK_COUNTER,    /* by `name` */
};

/* It has no padding. */
struct track_key {
    const char *name;
    uint32_t number;
    uint16_t role;
    uint16_t participant;
};

static inline bool track_key_same(const struct track_key *a, const struct track_key *b)
{
    return a->name == b->name && a->number == b->number && a->role == b->role &&
           a->participant == b->participant;
}

struct open_track;

struct tracks {
    struct packet_stream stream;
    struct lane_writer writer;
    const struct report *report;
    uint64_t host_ids[MAX_PARTICIPANTS];
    struct map by_key;
    struct track_key latest_key;
    struct open_track *latest;
    uint64_t last_flow;
};

void tracks_start(struct tracks *tracks, FILE *out, const struct report *report);
/* For many slices of one track. It holds until the next call here; NULL without memory. */
struct lanes *tracks_lanes(struct tracks *tracks, struct track_key key);
/* These return 0 or -ENOMEM. */
int tracks_put_slice(struct tracks *tracks, struct track_key key, uint64_t start_ns,
                     uint64_t end_ns, const struct perfetto_label *label);
int tracks_put_instant(struct tracks *tracks, struct track_key key, uint64_t time_ns,
                       const struct perfetto_label *label);
int tracks_put_value(struct tracks *tracks, struct track_key key, uint64_t time_ns, uint64_t value);
/* Ends the open slices, writes all out, and frees. */
void tracks_close(struct tracks *tracks);
