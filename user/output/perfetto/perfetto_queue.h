/* Slices come when they end, and a track takes them by their start. They wait here meanwhile. */
#pragma once

#include "output/perfetto/perfetto_tracks.h"

struct waiting {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t arrival; /* set by the queue */
    struct event event;
};

struct track_queue;

struct slice_queue {
    int (*put)(void *context, struct track_key key, const struct waiting *slices, size_t count);
    void *context;
    /* The rest starts zeroed. */
    struct map by_track;
    struct track_key latest_key;
    struct track_queue *latest;
    uint64_t arrivals;
    size_t count;
};

/* These return 0 or a negative errno. Finishing puts all that is left, and frees. */
int slice_queue_add(struct slice_queue *queue, struct track_key key, const struct event *event,
                    uint64_t start_ns, uint64_t end_ns);
int slice_queue_finish(struct slice_queue *queue);
