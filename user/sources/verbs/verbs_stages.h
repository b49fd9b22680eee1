/* Turns what a program says of one request into an iteration, and the spans of its stages. */
#pragma once

#include "sources/series_table.h"
#include "verbs_layout.h"

struct verbs_event {
    struct verbs_record record; /* start and end are in order, and on our clock; the tid is ours */
    struct timed_name *timed;
    bool is_software; /* the device */
    bool is_open;
};

int verbs_event_send(const struct feed *feed, const struct verbs_event *event);
/* "read, mlx5_0 QP 256". The block's bytes can be anything. */
const char *verbs_track_name(struct names *names, const struct verbs_tracks *tracks,
                             unsigned track);
