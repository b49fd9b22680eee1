#include "commands/watch/watch.h"

#include <errno.h>
#include <malloc.h>

#include "base/clock.h"
#include "base/log.h"
#include "commands/watch/metrics_server.h"
#include "host/stop_signal.h"

#define LARGE_BLOCK_BYTES (256 << 10)

static int run_stream(struct watch_stream *stream, const struct watch_options *options,
                      struct metrics *metrics, struct measurement *measurement,
                      struct failure *failure)
{
    struct metrics_server *server = NULL;
    int error = watch_stream_open(stream, options, metrics);

    if (!error && options->listens)
        error =
            metrics_server_start(options->listen_address, options->listen_port, metrics, &server);
    if (!error)
        error = measurement ? watch_host(stream, measurement, failure) : watch_probe(stream);
    metrics_server_stop(server);
    return watch_stream_close(stream, error) ?: error;
}

int watch_run(const struct watch_options *options, int *command_status)
{
    struct metrics *metrics = metrics_new(options->rows_per_metric);
    struct measurement *measurement = NULL;
    struct watch_stream stream;
    struct failure failure = {0};
    const struct measurement_options host = watch_host_options(options, &stream.feed, &failure);

    if (!metrics)
        return log_failure(-ENOMEM, "out of memory");
    /* Left to itself, malloc raises this limit, and then keeps what a storm has made it take. */
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
    stop_signal_install();
    metrics_tick(metrics, clock_now_ns());
    metrics_set(metrics, METRIC_BUILD, LABELS(WHYLAT_VERSION), 1);
    metrics_set(metrics, METRIC_START_TIME, NO_LABELS, clock_read_ns(CLOCK_REALTIME));
    metrics_set(metrics, METRIC_TARGET_UP, NO_LABELS, 0);
    /* First, so that every thread starts away from the watched CPUs. */
    int error = options->has_probe ? 0 : measurement_open(&host, &measurement);

    error = error ?: run_stream(&stream, options, metrics, measurement, &failure);
    failure_log(&failure);
    *command_status = measurement_close(measurement);
    metrics_free(metrics);
    return error;
}
