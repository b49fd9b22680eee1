#include "commands/watch/flight_recorder.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/format.h"
#include "base/log.h"
#include "base/rate_limit.h"
#include "base/thread.h"
#include "commands/watch/flight_hook.h"
#include "output/json/incident.h"
#include "store/flight_folder.h"

#define BUFFER_BYTES (4U << 20)
/* How long after its end an incident can be judged. */
#define VERDICT_DELAY_NS (2 * NS_PER_SECOND)
#define NOTE_TAIL "the latency figures reach further back than its outliers"

struct save {
    struct flight_reason reason;
    struct flight_clip clip;
    char note[160];
    uint64_t from_ns;
    uint64_t due_ns; /* 0: none is wanted */
    uint64_t duration_ns;
};

struct flight_recorder {
    int error; /* the saving thread's */
    struct flight_options options;
    struct metrics *metrics;
    struct flight_folder folder;
    struct flight_buffer *buffer;
    struct rate_limit limit;
    struct save waiting;
    struct save running; /* the thread's, while it is busy */
    pthread_t thread;
    bool has_thread;
    atomic_bool is_busy;
    atomic_bool hurry;
};

int flight_recorder_open(const struct flight_options *options, struct metrics *metrics,
                         struct flight_recorder **opened)
{
    struct flight_recorder *recorder = calloc(1, sizeof(*recorder));

    if (!recorder)
        return log_failure(-ENOMEM, "out of memory");
    recorder->options = *options;
    recorder->metrics = metrics;
    recorder->limit = (struct rate_limit){.period_ns = options->every_ns, .allowance = 1};
    recorder->buffer = flight_buffer_new(BUFFER_BYTES);
    int error = recorder->buffer ? 0 : log_failure(-ENOMEM, "out of memory");
    if (!error && options->command)
        error = flight_hook_check(options->command[0]);
    error = error ?: flight_folder_open(&recorder->folder, options->folder, options->quota_bytes);
    if (error) {
        flight_recorder_close(recorder);
        return error;
    }
    metrics_add(metrics, METRIC_RECORDINGS, NO_LABELS, 0);
    metrics_add(metrics, METRIC_FAILURES, LABELS("recording"), 0);
    metrics_add(metrics, METRIC_FAILURES, LABELS("command"), 0);
    *opened = recorder;
    return 0;
}

static void join_thread(struct flight_recorder *recorder)
{
    if (recorder->has_thread)
        pthread_join(recorder->thread, NULL);
    recorder->has_thread = false;
}

int flight_recorder_close(struct flight_recorder *recorder)
{
    if (!recorder)
        return 0;
    recorder->hurry = true;
    join_thread(recorder);
    flight_clip_free(&recorder->waiting.clip);
    flight_buffer_free(recorder->buffer);
    int error = recorder->error;
    free(recorder);
    return error ? log_failure(error, "a flight recording was lost: %s", strerror(-error)) : 0;
}

int flight_recorder_add(struct flight_recorder *recorder, const struct event *event)
{
    return flight_buffer_add(recorder->buffer, event, clock_now_ns());
}

void flight_recorder_notice(struct flight_recorder *recorder, const char *series,
                            const struct outlier *outlier)
{
    const struct flight_options *options = &recorder->options;
    struct save *save = &recorder->waiting;

    if (outlier->duration_ns <= options->above_ns || save->clip.blocks.count)
        return;
    if (!rate_limit_admits(&recorder->limit, clock_now_ns(), outlier->duration_ns) && !save->due_ns)
        return;
    if (!save->due_ns) {
        save->from_ns = SATURATING_SUB(outlier->start_ns, options->before_ns);
        save->due_ns = outlier->start_ns + outlier->duration_ns + options->after_ns;
    }
    /* Of the incidents that share a recording, the worst gives the reason. */
    if (outlier->duration_ns <= save->duration_ns)
        return;
    save->duration_ns = outlier->duration_ns;
    flight_reason_incident(&save->reason, series, outlier);
    snprintf(save->note, sizeof(save->note), "saved for an incident of %s at %s; " NOTE_TAIL,
             format_duration(outlier->duration_ns).text, timestamp_of(outlier->start_ns).text);
}

void flight_recorder_request(struct flight_recorder *recorder)
{
    struct save *save = &recorder->waiting;

    if (save->due_ns)
        return;
    save->due_ns = clock_now_ns();
    save->from_ns = SATURATING_SUB(save->due_ns, recorder->options.before_ns);
    flight_reason_signal(&save->reason);
    snprintf(save->note, sizeof(save->note), "saved on request at %s; " NOTE_TAIL,
             timestamp_of(save->due_ns).text);
}

static void *run_save(void *context)
{
    struct flight_recorder *recorder = context;
    char path[PATH_MAX + 64] = "";
    int error = flight_folder_save(&recorder->folder, &recorder->running.clip, path, sizeof(path));

    flight_clip_free(&recorder->running.clip);
    metrics_add(recorder->metrics, error ? METRIC_FAILURES : METRIC_RECORDINGS, LABELS("recording"),
                1);
    recorder->error = error ?: recorder->error;
    if (!error)
        log_info("saved %s", path);
    if (recorder->options.command &&
        flight_hook_run(recorder->options.command, &recorder->running.reason, path,
                        &recorder->hurry))
        metrics_add(recorder->metrics, METRIC_FAILURES, LABELS("command"), 1);
    recorder->is_busy = false;
    return NULL;
}

static int start_thread(struct flight_recorder *recorder)
{
    recorder->is_busy = true;
    int error = thread_start(&recorder->thread, &(struct thread_options){.name = "whylat-flight"},
                             run_save, recorder);
    recorder->has_thread = !error;
    return error;
}

/* The events are copied at once, and wait there if the last save still runs. */
static void begin_save(struct flight_recorder *recorder)
{
    struct save *save = &recorder->waiting;
    int error = save->clip.blocks.count
                    ? 0
                    : flight_buffer_clip(recorder->buffer, save->from_ns, save->note, &save->clip);

    if (!error && recorder->is_busy)
        return;
    struct save due = *save;
    *save = (struct save){0};
    if (!error) {
        join_thread(recorder);
        recorder->running = due;
        error = start_thread(recorder);
        if (!error)
            return;
        recorder->is_busy = false;
    }
    log_error("cannot make a flight recording: %s", strerror(-error));
    metrics_add(recorder->metrics, METRIC_FAILURES, LABELS("recording"), 1);
    flight_clip_free(&due.clip);
}

void flight_recorder_poll(struct flight_recorder *recorder)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t reach_ns = recorder->options.before_ns + VERDICT_DELAY_NS;

    if (!recorder->waiting.due_ns)
        flight_buffer_forget(recorder->buffer, SATURATING_SUB(now_ns, reach_ns));
    else if (now_ns >= recorder->waiting.due_ns)
        begin_save(recorder);
}

void flight_recorder_end_stream(struct flight_recorder *recorder, bool is_last)
{
    if (is_last) {
        recorder->hurry = true;
        join_thread(recorder);
    }
    if (recorder->waiting.due_ns)
        begin_save(recorder);
    flight_buffer_clear(recorder->buffer);
}
