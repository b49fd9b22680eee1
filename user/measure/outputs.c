#include "measure/outputs.h"

#include <errno.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/log.h"
#include "measure/formats.h"
#include "measure/perfetto_export.h"
#include "measure/report_builder.h"
#include "output/perfetto/perfetto_job.h"
#include "store/recorder.h"
#include "store/recording.h"

#define TEXT_OUTLIERS 1
/* Only --worst and --outlier print more timelines than this, so no more are kept otherwise. */
#define MOST_IN_FULL 1000

/* The user's recording, and a temporary one that a live --perfetto is made from afterwards. */
enum {
    TAP_RECORDING,
    TAP_SPOOL,
    TAP_COUNT
};

struct tap {
    struct recorder *recorder;
    struct sink sink;
};

struct outputs {
    struct outputs_options options;
    struct output_set set;
    struct output_file spool;
    struct tap taps[TAP_COUNT];
    struct report_builder builder;
    struct feed feed;
    /* The report, with no more outliers than `top`; the page may have been given more. */
    struct report trimmed;
};

static int tee(void *context, const struct event *event)
{
    struct outputs *outputs = context;

    for (int i = 0; i < TAP_COUNT; i++)
        if (outputs->taps[i].recorder)
            sink_send(&outputs->taps[i].sink, event);
    return sink_send(&outputs->builder.feed.sink, event);
}

static int start_tap(struct tap *tap, struct output_file *file)
{
    int error = recorder_start(file, &(struct recorder_options){0}, &tap->recorder);

    if (!error)
        tap->sink = recorder_sink(tap->recorder);
    return error;
}

static int finish_tap(struct tap *tap)
{
    struct recorder *recorder = tap->recorder;

    tap->recorder = NULL;
    return recorder ? recorder_finish(recorder) : 0;
}

static int start_taps(struct outputs *outputs)
{
    struct output_file *recording = &outputs->set.files[OUTPUT_RECORDING];
    int error = recording->stream ? start_tap(&outputs->taps[TAP_RECORDING], recording) : 0;

    if (error || !outputs->options.paths[OUTPUT_PERFETTO] || outputs->options.replayed)
        return error;
    error = output_file_open_temporary(&outputs->spool);
    return error ? error : start_tap(&outputs->taps[TAP_SPOOL], &outputs->spool);
}

int outputs_introduce(const struct feed *feed, const char *command)
{
    struct utsname host = {0};
    struct tm calendar;
    time_t now = time(NULL);
    char date[32] = "";

    uname(&host);
    strftime(date, sizeof(date), "%FT%TZ", gmtime_r(&now, &calendar));
    const struct fact facts[] = {
        {FACT_COMMAND, command},        {FACT_VERSION, WHYLAT_VERSION}, {FACT_DATE, date},
        {FACT_HOSTNAME, host.nodename}, {FACT_KERNEL, host.release},
    };
    int error = 0;
    for (size_t i = 0; i < ARRAY_SIZE(facts) && !error; i++)
        error = feed_fact(feed, PARTICIPANT_LOCAL, facts[i].key, "%s", facts[i].value);
    return error;
}

int outputs_open(const struct outputs_options *options, struct outputs **outputs)
{
    struct outputs *made = calloc(1, sizeof(*made));
    bool for_page = options->paths[OUTPUT_HTML] != NULL;

    if (!made)
        return log_failure(-ENOMEM, "out of memory");
    made->options = *options;
    if (!options->analysis.top)
        made->options.analysis.top = ANALYSIS_DEFAULT_TOP;

    struct analysis_options analysis = made->options.analysis;
    analysis.listed = analysis.top;
    analysis.top = options->timelines ? analysis.top : MIN(analysis.top, MOST_IN_FULL);
    analysis.top = for_page ? MAX(analysis.top, HTML_TOP) : analysis.top;
    int error = output_set_open(&made->set, options->paths, options->overwrite);
    if (!error)
        error = report_builder_start(&made->builder, &analysis, for_page);
    if (!error)
        error = start_taps(made);
    made->feed = made->builder.feed;
    if (made->taps[TAP_RECORDING].recorder || made->taps[TAP_SPOOL].recorder)
        made->feed.sink = (struct sink){tee, made};
    if (!error && options->command)
        error =
            feed_fact(&made->feed, PARTICIPANT_LOCAL, FACT_TOP, "%zu", made->options.analysis.top)
                ?: outputs_introduce(&made->feed, options->command);
    if (error)
        outputs_free(made);
    else
        *outputs = made;
    return error;
}

const struct feed *outputs_feed(struct outputs *outputs)
{
    return &outputs->feed;
}

static int trim_report(struct outputs *outputs)
{
    const struct report *full = &outputs->builder.report;

    outputs->trimmed = *full;
    outputs->trimmed.results = (__typeof__(full->results)){0};
    vector_for_each (result, &full->results) {
        struct result trimmed = *result;

        trimmed.outliers.count = MIN(trimmed.outliers.count, outputs->options.analysis.top);
        if (vector_push(&outputs->trimmed.results, trimmed))
            return log_failure(-ENOMEM, "out of memory");
    }
    return 0;
}

static int write_perfetto(struct outputs *outputs, FILE *out)
{
    struct recording *source = outputs->options.replayed;
    int error = source ? 0
                       : recording_open_fd(fileno(outputs->spool.stream), outputs->spool.path,
                                           &(struct recording_options){0}, &source);

    if (!error)
        error = perfetto_export(out, source, &outputs->trimmed, &outputs->options.analysis);
    if (!outputs->options.replayed)
        recording_close(source);
    return error;
}

static int write_format(void *context, enum output_format format, FILE *out)
{
    struct outputs *outputs = context;
    const struct report_writers *writers = formats_writers(&outputs->trimmed);
    const struct html_source page = {
        .report = &outputs->builder.report,
        .points = outputs->builder.points,
    };

    switch (format) {
    case OUTPUT_JSON:
        return writers->json(out, &outputs->trimmed);
    case OUTPUT_CSV:
        return writers->csv(out, &outputs->trimmed);
    case OUTPUT_HTML:
        return report_html_write(out, &page, 1);
    case OUTPUT_PERFETTO:
        return outputs->trimmed.job ? perfetto_job_write(out, &outputs->trimmed)
                                    : write_perfetto(outputs, out);
    default:
        return writers->folded ? writers->folded(out, &outputs->trimmed) : -ENOTSUP;
    }
}

static int write_text(const struct outputs *outputs)
{
    const struct outputs_options *options = &outputs->options;
    const struct report *report = &outputs->trimmed;
    bool stdout_taken = outputs_take_stdout(options);
    FILE *out = stdout_taken || options->text_to_stderr || options->write_table ? stderr : stdout;
    const struct text_options text = {text_wants_colour(out), TEXT_OUTLIERS, options->all_causes};

    if (options->write_table && !stdout_taken)
        options->write_table(options->table_context, stdout, report);
    int error = output_flush_stdout();
    if (options->timelines) {
        vector_for_each (result, &report->results)
            vector_for_each (outlier, &result->outliers)
                report_text_write_timeline(out, report, result, outlier, &text);
    } else if (!options->no_text) {
        formats_writers(report)->text(out, report, &text);
    }
    return error ? error : output_flush_stdout();
}

static void keep_first(int *outcome, int error)
{
    if (!*outcome)
        *outcome = error;
}

int outputs_finish(struct outputs *outputs)
{
    int outcome = finish_tap(&outputs->taps[TAP_RECORDING]);

    keep_first(&outcome, output_file_close(&outputs->set.files[OUTPUT_RECORDING]));
    keep_first(&outcome, finish_tap(&outputs->taps[TAP_SPOOL]));
    int error = report_builder_finish(&outputs->builder);
    if (!error)
        error = trim_report(outputs);
    if (!error && outputs->options.check)
        error = outputs->options.check(&outputs->options, &outputs->trimmed);
    if (error)
        return error;
    keep_first(&outcome, output_set_write(&outputs->set, write_format, outputs));
    keep_first(&outcome, write_text(outputs));
    if (!budgets_met(&outputs->options.budgets, &outputs->trimmed))
        keep_first(&outcome, OUTPUTS_OVER_BUDGET);
    return outcome;
}

void outputs_write_failure(struct outputs *outputs)
{
    const struct output_file *json = &outputs->set.files[OUTPUT_JSON];

    if (!json->path || output_file_holds_data(json) || report_builder_finish(&outputs->builder) ||
        trim_report(outputs))
        return;
    for (int format = OUTPUT_RECORDING + 1; format < OUTPUT_FORMAT_COUNT; format++)
        if (format != OUTPUT_JSON)
            output_file_close(&outputs->set.files[format]);
    output_set_write(&outputs->set, write_format, outputs);
}

const struct report *outputs_report(const struct outputs *outputs)
{
    return &outputs->trimmed;
}

void outputs_free(struct outputs *outputs)
{
    if (!outputs)
        return;
    for (int i = 0; i < TAP_COUNT; i++)
        recorder_abandon(outputs->taps[i].recorder);
    output_set_close(&outputs->set);
    output_file_close(&outputs->spool);
    vector_free(&outputs->trimmed.results);
    report_builder_free(&outputs->builder);
    free(outputs);
}
