/* A paced latency loop to a peer, started again whenever it fails. */
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "commands/watch/watch.h"

#define FIRST_PAUSE_NS (250 * NS_PER_MS)
#define LONGEST_PAUSE_NS (10 * NS_PER_SECOND)

struct probe {
    struct watch_stream *stream;
    struct failure last_failure; /* so that a peer that stays away is logged once */
    uint64_t pause_ns;
};

static bool should_stop(void *context)
{
    struct probe *probe = context;

    watch_stream_poll(probe->stream);
    return watch_stream_session_is_over(probe->stream);
}

static void note_start(void *context, const char *where)
{
    struct probe *probe = context;

    probe->last_failure = (struct failure){0};
    probe->pause_ns = 0;
    metrics_set(probe->stream->metrics, METRIC_TARGET_UP, NO_LABELS, 1);
    log_info("watching the round trip to %s: %s", probe->stream->options->probe.settings.host,
             where);
}

static void pause_after(struct probe *probe, const struct failure *failure)
{
    struct watch_stream *stream = probe->stream;

    metrics_set(stream->metrics, METRIC_TARGET_UP, NO_LABELS, 0);
    metrics_add(stream->metrics, METRIC_PROBE_FAILURES, NO_LABELS, 1);
    if (!text_equal(failure->text, probe->last_failure.text))
        log_warning("the probe is down, and keeps trying: %s", failure->text);
    probe->last_failure = *failure;
    probe->pause_ns = CLAMP(2 * probe->pause_ns, FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
    for (uint64_t slept_ns = 0; slept_ns < probe->pause_ns && !watch_stream_is_over(stream);
         slept_ns += FIRST_PAUSE_NS) {
        clock_sleep_ns(FIRST_PAUSE_NS);
        watch_stream_poll(stream);
    }
}

int watch_probe(struct watch_stream *stream)
{
    struct probe probe = {.stream = stream};
    struct run_options options = stream->options->probe;
    uint64_t iterations = 0;
    int error = 0;

    options.hooks = (struct run_hooks){should_stop, note_start, NULL, &probe};
    metrics_add(stream->metrics, METRIC_PROBE_FAILURES, NO_LABELS, 0);
    do {
        struct run_outcome outcome = {0};

        error = watch_stream_begin_session(stream);
        if (!error)
            run_measure(&options, &stream->feed, &outcome);
        watch_stream_end_session(stream);
        iterations += outcome.iterations;
        if (outcome.failure.error)
            pause_after(&probe, &outcome.failure);
    } while (!error && !watch_stream_is_over(stream));
    if (!error && !iterations && probe.last_failure.error)
        return log_failure(probe.last_failure.error, "the probe never reached its peer");
    return error;
}
