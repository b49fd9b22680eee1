/* The one table of all that a measurement lost. "No events lost" means that it is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The numbers are in recordings: append here, and add a row in loss.c. */
enum loss_reason {
    LOSS_UNSPECIFIED, /* format 1 kept no reason */
    LOSS_RING_FULL,
    LOSS_PROGRAM_SKIPPED,
    LOSS_SWITCH_MISSED,
    LOSS_TABLE_FULL,
    LOSS_SHED,
    LOSS_SAMPLES,
    LOSS_ITERATION_RECORDS, /* their durations are known, and their times and threads are not */
    LOSS_UNTIMED,
    LOSS_PROCESSES,
    LOSS_PEER_UNTRACED,
    LOSS_RECORDER_BEHIND,
    LOSS_RECORDING_CUT,
    LOSS_UNREADABLE,
    LOSS_OUTPUT,
    LOSS_PROBED_LATE,
    LOSS_REASON_COUNT
};

/* Outliers that overlap these instants are incomplete; both 0 overlaps none. */
struct loss {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t count;
    uint8_t reason;
};

/* Zeroed means empty. */
struct losses {
    uint64_t counts[LOSS_REASON_COUNT];
};

/* For the JSON and the metrics: "ring_full". */
const char *loss_reason_key(enum loss_reason reason);

void losses_add(struct losses *losses, enum loss_reason reason, uint64_t count);
void losses_merge(struct losses *into, const struct losses *from);
uint64_t losses_total(const struct losses *losses);
/* Without the single events that a kernel withholds now and then, which no user can mend. */
struct losses losses_against_budget(const struct losses *losses);

struct losses_text {
    char text[1024];
};

/* "no events lost", or each reason with its count. */
struct losses_text losses_describe(const struct losses *losses);
