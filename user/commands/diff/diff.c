#include "commands/diff/diff.h"

#include "base/log.h"
#include "base/text.h"
#include "explain/compare/compare.h"
#include "measure/formats.h"
#include "measure/outline.h"
#include "measure/report_builder.h"
#include "output/comparison_report.h"

struct diff_run {
    struct recording *recording;
    struct outline outline;
    struct report_builder builder;
    struct spread *spread;
};

struct diff {
    const struct diff_options *options;
    struct diff_run runs[RUN_COUNT];
    struct spread spreads[RUN_COUNT];
    struct comparison comparison;
};

static int open_run(struct diff *diff, enum run which)
{
    struct diff_run *run = &diff->runs[which];
    const char *path = diff->options->files[which];
    int error = recording_open(path, &diff->options->recording, &run->recording);

    run->spread = &diff->spreads[which];
    diff->comparison.files[which] = names_intern(diff->comparison.names, path);
    if (!error)
        error = outline_read(run->recording, &run->outline);
    if (!error && (spread_start(run->spread, &run->outline.extents, diff->comparison.names) ||
                   (!recording_index(run->recording)->finished &&
                    comparison_note(&diff->comparison, "%s is incomplete", path))))
        error = log_failure(-ENOMEM, "out of memory");
    return error;
}

static int check_alike(const struct diff *diff)
{
    const struct outline *before = &diff->runs[RUN_BEFORE].outline;
    const struct outline *after = &diff->runs[RUN_AFTER].outline;

    if (formats_writers(&before->report) != formats_writers(&after->report))
        return log_failure(-EINVAL,
                           "%s is a recording of '%s' and %s one of '%s'; record both runs with "
                           "one command",
                           diff->options->files[RUN_BEFORE], outline_command(before),
                           diff->options->files[RUN_AFTER], outline_command(after));
    if (diff->options->threshold_ns && !formats_has_latency(&before->report))
        return log_failure(-EINVAL, "--threshold needs recordings of run, trace or watch");
    return 0;
}

static int accept_event(void *context, const struct event *event)
{
    struct diff_run *run = context;

    spread_add_event(run->spread, event);
    return sink_send(&run->builder.feed.sink, event);
}

static int examine(struct diff_run *run)
{
    const struct analysis_options analysis = {
        .top = 1, .on_outlier = spread_add_outlier, .context = run->spread};
    int error = report_builder_start(&run->builder, &analysis, false);

    if (!error)
        error = recording_replay(run->recording,
                                 &(struct feed){{accept_event, run}, run->builder.feed.names});
    return error ? error : report_builder_finish(&run->builder);
}

static int compare(struct diff *diff)
{
    const struct report *const reports[RUN_COUNT] = {&diff->runs[RUN_BEFORE].builder.report,
                                                     &diff->runs[RUN_AFTER].builder.report};
    struct comparison *comparison = &diff->comparison;
    int error = 0;

    comparison->command = outline_command(&diff->runs[RUN_AFTER].outline);
    if (text_equal(comparison->command, "count"))
        error = compare_counts(comparison, reports);
    else if (text_equal(comparison->command, "profile"))
        error = compare_profiles(comparison, reports);
    else
        error = compare_latency(comparison, reports, diff->spreads);
    if (error || diff->spreads[RUN_BEFORE].error || diff->spreads[RUN_AFTER].error ||
        compare_facts(comparison, reports))
        return log_failure(-ENOMEM, "out of memory");
    if (!comparison->results.count)
        return log_failure(-ENOENT,
                           "%s and %s have no result in common: no message size, marked name or "
                           "sampled event was measured in both",
                           comparison->files[RUN_BEFORE], comparison->files[RUN_AFTER]);
    return 0;
}

static int write_format(void *comparison, enum output_format format, FILE *out)
{
    return (format == OUTPUT_JSON ? comparison_json_write : comparison_csv_write)(out, comparison);
}

static int write_all(struct diff *diff, struct output_set *set)
{
    const struct outputs_options *outputs = &diff->options->outputs;
    FILE *out = outputs_take_stdout(outputs) ? stderr : stdout;
    int error = output_set_write(set, write_format, &diff->comparison);

    comparison_text_write(out, &diff->comparison,
                          &(struct text_options){.colour = text_wants_colour(out),
                                                 .all_causes = outputs->all_causes});
    return error ? error : output_flush_stdout();
}

/* Call diff_free even after a failure. */
static int diff_make(struct diff *diff, const struct diff_options *options)
{
    *diff = (struct diff){.options = options, .comparison.names = names_new(NAMES_DEFAULT_LIMIT)};
    int error = diff->comparison.names ? 0 : log_failure(-ENOMEM, "out of memory");

    for (int run = 0; run < RUN_COUNT && !error; run++)
        error = open_run(diff, run);
    if (!error)
        error = check_alike(diff);
    compare_agree_on_thresholds(diff->spreads, options->threshold_ns);
    for (int run = 0; run < RUN_COUNT && !error; run++)
        error = examine(&diff->runs[run]);
    return error ? error : compare(diff);
}

static void diff_free(struct diff *diff)
{
    for (int run = 0; run < RUN_COUNT; run++) {
        report_builder_free(&diff->runs[run].builder);
        spread_free(&diff->spreads[run]);
        outline_free(&diff->runs[run].outline);
        recording_close(diff->runs[run].recording);
    }
    comparison_free(&diff->comparison);
}

static int add_repeat(struct diff *diff, enum run run, const char *path)
{
    struct diff_options options = *diff->options;
    struct diff repeat;

    options.files[RUN_BEFORE] = diff->options->files[run];
    options.files[RUN_AFTER] = path;
    if (diff->comparison.results.count == 1)
        options.threshold_ns = diff->comparison.results.items->threshold_ns;
    int error = diff_make(&repeat, &options);
    if (!error && compare_widen(&diff->comparison, run, &repeat.comparison))
        error = log_failure(-ENOMEM, "out of memory");
    diff_free(&repeat);
    return error;
}

int diff_recordings(const struct diff_options *options)
{
    struct output_set set;
    struct diff diff = {0};
    int error = output_set_open(&set, options->outputs.paths, options->outputs.overwrite);

    if (!error)
        error = diff_make(&diff, options);
    for (int run = 0; run < RUN_COUNT; run++)
        vector_for_each (path, &options->repeats[run])
            error = error ? error : add_repeat(&diff, run, *path);
    if (!error)
        error = write_all(&diff, &set);
    output_set_close(&set);
    diff_free(&diff);
    return error;
}
