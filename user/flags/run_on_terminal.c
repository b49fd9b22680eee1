#include "flags/run_on_terminal.h"

#include <stdio.h>
#include <unistd.h>

#include "base/format.h"
#include "base/log.h"
#include "base/text.h"
#include "flags/commands.h"
#include "flags/output_options.h"
#include "host/stop_signal.h"

#define ERASE_LINE "\r\033[K"

static bool should_stop(void *context UNUSED)
{
    return stop_signal_received();
}

static void say_starting(void *context UNUSED, const char *where)
{
    log_info("measuring: %s; Ctrl-C reports early", where);
}

static void show_progress(void *context, const struct run_progress *progress)
{
    const struct run_settings *settings = context;

    fputs(ERASE_LINE, stderr);
    if (!progress)
        return;
    const struct histogram *durations = progress->histogram;
    double by_count =
        settings->iterations ? (double)durations->count / (double)settings->iterations : 0;
    double by_time =
        settings->duration_ns ? (double)progress->elapsed_ns / (double)settings->duration_ns : 0;

    fprintf(stderr, "%3.0f%%  %s iterations  p50 %s  p99.9 %s  max %s",
            100 * MIN(MAX(by_count, by_time), 1), format_count(durations->count).text,
            format_duration(histogram_percentile(durations, 50)).text,
            format_duration(histogram_percentile(durations, 99.9)).text,
            format_duration(durations->max).text);
}

/* What was measured is reported, however the run ended. */
static int report(struct outputs *outputs, const struct run_outcome *outcome, bool expects_none)
{
    const struct failure *failure = &outcome->failure;
    const struct feed *feed = outputs_feed(outputs);

    if (failure->error) {
        log_error("%s", failure->text);
        feed_fact(feed, PARTICIPANT_LOCAL, FACT_ERROR, "%s", failure->text);
        if (!outcome->iterations)
            outputs_write_failure(outputs);
    } else if (!outcome->iterations && stop_signal_received()) {
        log_error("stopped before the first iteration");
    }
    if (!outcome->iterations)
        return expects_none && !failure->error && !stop_signal_received() ? EXIT_FINE : EXIT_FAILED;
    if (failure->error)
        feed_note(feed, PARTICIPANT_LOCAL, "the run failed after %s iterations: %s",
                  format_count(outcome->iterations).text, failure->text);
    else if (stop_signal_received())
        feed_note(feed, PARTICIPANT_LOCAL, "stopped by a signal after %s iterations",
                  format_count(outcome->iterations).text);
    int status = output_exit_status(outputs_finish(outputs));

    return failure->error ? EXIT_FAILED : status;
}

int measure_and_report(struct loop_flags *flags)
{
    struct run_options *run = &flags->run;
    bool has_screen = isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
    struct outputs *outputs = NULL;
    struct run_outcome outcome;

    if (verbs_options_finish(&flags->verbs, &flags->outputs, &run->observer))
        return EXIT_USAGE;
    run->hooks = (struct run_hooks){should_stop, say_starting, has_screen ? show_progress : NULL,
                                    &run->settings};
    flags->outputs.command = "run";
    stop_signal_install();
    if (outputs_open(&flags->outputs, &outputs))
        return EXIT_FAILED;
    if (flags->fallback_note)
        feed_note(outputs_feed(outputs), PARTICIPANT_LOCAL, "%s", flags->fallback_note);
    run_measure(run, outputs_feed(outputs), &outcome);
    int status = report(outputs, &outcome, run->settings.listens);

    outputs_free(outputs);
    return status;
}
