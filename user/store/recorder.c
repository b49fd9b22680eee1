#include "store/recorder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/format.h"
#include "base/log.h"
#include "model/event_time.h"
#include "store/write_behind.h"

/* About what a kill -9 can cost. */
#define FLUSH_INTERVAL_NS (500 * NS_PER_MS)

static const char left_out_note[] =
    "the disk was too slow for this recording, which lacks events that the live report had";

struct recorder {
    struct recorder_options options;
    struct output_file *file;
    struct event_encoder *encoder;
    struct write_behind *behind;
    uint64_t flushed_ns;
    int error;
    bool has_measurements;
    bool leaving_out;
    uint64_t left_out_count;
    VECTOR(struct loss) left_out; /* by participant */
};

int recorder_start(struct output_file *file, const struct recorder_options *options,
                   struct recorder **recorder)
{
    struct recorder *made = calloc(1, sizeof(*made));
    struct event_encoder *encoder = event_encoder_new();
    int error = made && encoder ? write_behind_start(file, &made->behind) : -ENOMEM;

    if (error) {
        event_encoder_free(encoder);
        free(made);
        return log_failure(error, "cannot start recording to %s: %s", file->path, strerror(-error));
    }
    made->options = *options;
    made->options.backlog = options->backlog ? options->backlog : RECORDER_DEFAULT_BACKLOG;
    made->file = file;
    made->encoder = encoder;
    made->flushed_ns = clock_now_ns();
    *recorder = made;
    return 0;
}

void recorder_flush(struct recorder *recorder)
{
    struct event_block block = event_encoder_take(recorder->encoder);

    recorder->flushed_ns = clock_now_ns();
    if (block.size && !recorder->error)
        recorder->error = write_behind_add(recorder->behind, &block);
    if (write_behind_backlog(recorder->behind) >= recorder->options.backlog)
        recorder->leaving_out = true;
}

static void encode(struct recorder *recorder, const struct event *event)
{
    int error = event_encoder_add(recorder->encoder, event);

    if (error)
        recorder->error = log_failure(error, "cannot record an event: %s", strerror(-error));
    else if (event_encoder_is_full(recorder->encoder))
        recorder_flush(recorder);
}

/* Whether the event is one of the frequent kinds, and if so the time that it covers. */
static bool is_frequent(const struct event *event, struct loss *extent)
{
    return event->type != EVENT_LOSS && event->type != EVENT_COUNTER &&
           event_time(event, &extent->start_ns, &extent->end_ns);
}

static void leave_out(struct recorder *recorder, unsigned participant, const struct loss *extent)
{
    while (recorder->left_out.count <= participant) {
        if (vector_push(&recorder->left_out, (struct loss){0})) {
            recorder->error = log_failure(-ENOMEM, "out of memory");
            return;
        }
    }
    struct loss *loss = &recorder->left_out.items[participant];

    loss->start_ns = loss->count ? MIN(loss->start_ns, extent->start_ns) : extent->start_ns;
    loss->end_ns = MAX(loss->end_ns, extent->end_ns);
    loss->count++;
    loss->reason = LOSS_RECORDER_BEHIND;
    recorder->left_out_count++;
}

static void record_what_was_left_out(struct recorder *recorder)
{
    for (unsigned participant = 0; participant < recorder->left_out.count; participant++) {
        struct event event = {.type = EVENT_LOSS,
                              .participant = participant,
                              .loss = recorder->left_out.items[participant]};

        if (event.loss.count)
            encode(recorder, &event);
    }
    recorder->left_out.count = 0;
}

static int accept_event(void *context, const struct event *event)
{
    struct recorder *recorder = context;
    struct loss extent = {0};
    bool frequent = is_frequent(event, &extent);

    if (recorder->error)
        return 0;
    if (recorder->leaving_out) {
        recorder->leaving_out = write_behind_backlog(recorder->behind) >= recorder->options.backlog;
        if (recorder->leaving_out && frequent) {
            leave_out(recorder, event->participant, &extent);
            return 0;
        }
        /* A loss must come before the sync that would have its outliers judged without it. */
        record_what_was_left_out(recorder);
    }
    encode(recorder, event);
    if (event->type == EVENT_LATENCY || event->type == EVENT_ITERATION)
        recorder->file->has_results = true;
    if (frequent) {
        recorder->has_measurements = true;
        return 0;
    }
    /* Rows that come at once are settings, and no reason to replace an older file yet. */
    bool due = clock_now_ns() - recorder->flushed_ns >= FLUSH_INTERVAL_NS;
    recorder->has_measurements |= event->type == EVENT_LATENCY || (event->type == EVENT_ROW && due);
    if (due && recorder->has_measurements && !recorder->leaving_out)
        recorder_flush(recorder);
    return 0;
}

struct sink recorder_sink(struct recorder *recorder)
{
    return (struct sink){accept_event, recorder};
}

static int stop(struct recorder *recorder, bool finished)
{
    if (recorder->left_out_count) {
        record_what_was_left_out(recorder);
        encode(recorder, &(struct event){.type = EVENT_NOTE, .note = left_out_note});
        log_warning("%s lacks %s events, because its disk was too slow; record to a local disk or "
                    "to /dev/shm",
                    recorder->file->path, format_count(recorder->left_out_count).text);
    }
    if (finished || recorder->has_measurements)
        recorder_flush(recorder);

    int error = write_behind_stop(recorder->behind, finished && !recorder->error);
    if (recorder->error)
        error = recorder->error;
    event_encoder_free(recorder->encoder);
    vector_free(&recorder->left_out);
    free(recorder);
    return error;
}

int recorder_finish(struct recorder *recorder)
{
    return stop(recorder, true);
}

void recorder_abandon(struct recorder *recorder)
{
    if (recorder)
        stop(recorder, false);
}
