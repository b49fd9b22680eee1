/*
 * Saves the seconds around an incident, or before a SIGUSR1, as a recording. The disk and the
 * user's command get a thread of their own, and one save at a time.
 */
#pragma once

#include "model/report.h"
#include "output/prometheus/metrics.h"

struct flight_options {
    const char *folder;
    uint64_t quota_bytes;
    uint64_t above_ns; /* shorter incidents save nothing */
    uint64_t before_ns;
    uint64_t after_ns;
    uint64_t every_ns;
    char *const *command; /* NULL-terminated; may be NULL */
};

struct flight_recorder;

/* Logs its failures. */
int flight_recorder_open(const struct flight_options *options, struct metrics *metrics,
                         struct flight_recorder **opened);
/* Waits for a save that is under way. Accepts NULL. */
/* Fails, with a message, if a recording could not be saved. */
int flight_recorder_close(struct flight_recorder *recorder);

int flight_recorder_add(struct flight_recorder *recorder, const struct event *event);
void flight_recorder_notice(struct flight_recorder *recorder, const char *series,
                            const struct outlier *outlier);
void flight_recorder_request(struct flight_recorder *recorder);
/* Starts a save that is due. Call it between two batches of events. */
void flight_recorder_poll(struct flight_recorder *recorder);
/* The stream ends, and its text with it: saves what was waiting, and forgets the events. */
void flight_recorder_end_stream(struct flight_recorder *recorder, bool is_last);
