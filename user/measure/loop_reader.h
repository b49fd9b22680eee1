/* Turns the records of one loop into events. */
#pragma once

#include "loop/loop_ring.h"
#include "model/event.h"
#include "model/names.h"

struct loop_reader {
    struct loop_ring *ring;
    uint32_t tid;
    uint16_t cpu;
    uint16_t participant;
    struct names *names;
    /* For a loop that began before its limits were known; 0 otherwise. */
    uint64_t late_threshold_ns;
    uint64_t late_gap_floor_ns;
    bool saw_slow;    /* in the last drain */
    struct sync sync; /* holds for what has been read */
};

/* Drops what is unread, and starts on a series whose loop has yet to run. */
void loop_reader_begin(struct loop_reader *reader, uint32_t series);
/* Sends the records up to now, and no EVENT_SYNC. Returns their number, or the sink's error. */
long loop_reader_drain(struct loop_reader *reader, const struct sink *sink);
