/* Times the calls and the stretches between them, and writes steps only for the long ones. */
#pragma once

#include "preload/mpi/channels.h"

/* NULL while nothing is timed. */
extern struct mpi_region *region;

struct site_key {
    const void *caller;
    uint16_t call;
    uint16_t awaited_call;
    uint16_t size_class;
    uint16_t is_timed;
    uint32_t member_count;
};

void timing_start(void);
/* Ends the stretch. */
void timing_enter(const struct site_key *key);
/* The same for a call that waits. Polls that fail in quick succession count as one such call. */
void timing_enter_wait(const struct site_key *key, const struct meeting *meeting, bool may_fail);
/* After the call: the rank took part in these meetings, and a timed call waited for them. */
void timing_leave(const struct meeting *meetings, size_t count);
/* In its place, after a poll that found nothing. */
void timing_fail_poll(void);
