/*
 * Takes the events of `watch` to the analysis, and its verdicts to the lines, the metrics and the
 * flight recorder. A stream is a run of sessions, each with an analysis and text of its own: that
 * keeps memory flat through months of new task names, and lets a probe start afresh.
 */
#pragma once

#include "commands/watch/fresh_loss.h"
#include "commands/watch/incident_log.h"
#include "commands/watch/watch_options.h"
#include "explain/analysis.h"
#include "store/recorder.h"

struct watched_series {
    const char *name;
    struct durations durations; /* at its last snapshot */
};

/* It must stay where it was opened. */
struct watch_stream {
    const struct watch_options *options;
    struct metrics *metrics;
    struct feed feed; /* valid during a session */
    struct analysis *analysis;
    VECTOR(struct watched_series) series;
    struct fresh_loss fresh_loss;
    struct incident_log log;
    struct flight_recorder *flight;
    struct output_file recording;
    struct recorder *recorder;
    uint32_t recorded_series; /* by earlier sessions */
    uint64_t new_spans;
    uint64_t trim_ns; /* when the heap is next trimmed */
    uint64_t end_ns;
    bool is_over; /* for another reason */
};

/* Functions log their failures. Call watch_stream_close even after one. */
int watch_stream_open(struct watch_stream *stream, const struct watch_options *options,
                      struct metrics *metrics);
int watch_stream_close(struct watch_stream *stream, bool failed);

int watch_stream_begin_session(struct watch_stream *stream);
void watch_stream_end_session(struct watch_stream *stream);
/* Does what is due by now. Call it between batches of events, about twice a second or more. */
void watch_stream_poll(struct watch_stream *stream);
/* The time is up, a signal has come, or the lines' reader has gone. */
bool watch_stream_is_over(const struct watch_stream *stream);
/* That, or the session has gathered enough text. */
bool watch_stream_session_is_over(const struct watch_stream *stream);
