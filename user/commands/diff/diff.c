#include "commands/diff/diff.h"

#include "base/log.h"
#include "base/text.h"
#include "explain/compare/compare.h"
#include "measure/formats.h"
#include "measure/outline.h"
#include "measure/report_builder.h"
#include "output/comparison_report.h"

struct diff_run {
    const char *path;
    enum run setup;
    struct recording *recording;
    struct outline outline;
    struct report_builder builder;
    struct spread spread;
};

struct diff {
    const struct diff_options *options;
    VECTOR(struct diff_run) runs; /* before, after, and then the repeats */
    struct comparison comparison;
};

static int list_runs(struct diff *diff)
{
    const struct diff_options *options = diff->options;
    int error = diff->comparison.names ? 0 : -ENOMEM;

    for (int setup = 0; setup < RUN_COUNT; setup++)
        error = error
                    ?: vector_push(&diff->runs, (struct diff_run){.path = options->files[setup],
                                                                  .setup = setup});
    for (int setup = 0; setup < RUN_COUNT; setup++)
        vector_for_each (path, &options->repeats[setup])
            error =
                error ?: vector_push(&diff->runs, (struct diff_run){.path = *path, .setup = setup});
    return error ? log_failure(error, "out of memory") : 0;
}

static int open_run(struct diff *diff, struct diff_run *run)
{
    int error = recording_open(run->path, &diff->options->recording, &run->recording)
                    ?: outline_read(run->recording, &run->outline);

    if (!error && outline_is_of_job(&run->outline))
        return log_failure(-EINVAL,
                           "%s is of an MPI job, and diff cannot compare those; report each one",
                           run->path);
    if (!error && (spread_start(&run->spread, &run->outline.extents, diff->comparison.names) ||
                   (!recording_index(run->recording)->finished &&
                    comparison_note(&diff->comparison, "%s is incomplete", run->path))))
        error = log_failure(-ENOMEM, "out of memory");
    return error;
}

static int check_alike(const struct diff *diff, const struct diff_run *run)
{
    const struct diff_run *first = diff->runs.items;

    if (formats_writers(&first->outline.report) != formats_writers(&run->outline.report))
        return log_failure(-EINVAL,
                           "%s is a recording of '%s' and %s one of '%s'; record both runs with "
                           "one command",
                           first->path, outline_command(&first->outline), run->path,
                           outline_command(&run->outline));
    if (diff->options->threshold_ns && !formats_has_latency(&run->outline.report))
        return log_failure(-EINVAL, "--threshold needs recordings of run, trace or watch");
    return 0;
}

/* Every run sums its causes above one threshold, which held in all of them. */
static void agree_on_thresholds(struct diff *diff)
{
    vector_for_each (run, &diff->runs)
        vector_for_each (other, &diff->runs)
            compare_raise_thresholds(&run->spread, &other->spread, diff->options->threshold_ns);
}

static int accept_event(void *context, const struct event *event)
{
    struct diff_run *run = context;

    spread_add_event(&run->spread, event);
    return sink_send(&run->builder.feed.sink, event);
}

static int examine(struct diff_run *run)
{
    const struct analysis_options analysis = {
        .top = 1, .on_outlier = spread_add_outlier, .context = &run->spread};
    int error = report_builder_start(&run->builder, &analysis, false);

    if (!error)
        error = recording_replay(run->recording,
                                 &(struct feed){{accept_event, run}, run->builder.feed.names});
    return error ? error : report_builder_finish(&run->builder);
}

static int compare(struct comparison *comparison, const struct diff_run *before,
                   const struct diff_run *after)
{
    const struct report *const reports[] = {&before->builder.report, &after->builder.report};
    const struct spread *const spreads[] = {&before->spread, &after->spread};
    int error = 0;

    comparison->files[RUN_BEFORE] = names_intern(comparison->names, before->path);
    comparison->files[RUN_AFTER] = names_intern(comparison->names, after->path);
    comparison->command = outline_command(&after->outline);
    if (text_equal(comparison->command, "count"))
        error = compare_counts(comparison, reports);
    else if (text_equal(comparison->command, "profile"))
        error = compare_profiles(comparison, reports);
    else
        error = compare_latency(comparison, reports, spreads);
    if (error || before->spread.error || after->spread.error || compare_facts(comparison, reports))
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
    if (format == OUTPUT_HTML)
        return comparison_html_write(out, comparison);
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

static int add_repeat(struct diff *diff, const struct diff_run *run)
{
    struct comparison repeat = {.names = diff->comparison.names};
    int error = compare(&repeat, &diff->runs.items[run->setup], run);

    if (!error && compare_widen(&diff->comparison, run->setup, &repeat))
        error = log_failure(-ENOMEM, "out of memory");
    comparison_free(&repeat);
    return error;
}

static int diff_make(struct diff *diff)
{
    int error = list_runs(diff);

    vector_for_each (run, &diff->runs)
        error = error ?: open_run(diff, run) ?: check_alike(diff, run);
    agree_on_thresholds(diff);
    vector_for_each (run, &diff->runs)
        error = error ?: examine(run);
    if (!error)
        error =
            compare(&diff->comparison, &diff->runs.items[RUN_BEFORE], &diff->runs.items[RUN_AFTER]);
    for (size_t i = RUN_COUNT; i < diff->runs.count && !error; i++)
        error = add_repeat(diff, &diff->runs.items[i]);
    comparison_explain(&diff->comparison);
    return error;
}

static void diff_free(struct diff *diff)
{
    vector_for_each (run, &diff->runs) {
        report_builder_free(&run->builder);
        spread_free(&run->spread);
        outline_free(&run->outline);
        recording_close(run->recording);
    }
    vector_free(&diff->runs);
    comparison_free(&diff->comparison);
    names_free(diff->comparison.names);
}

int diff_recordings(const struct diff_options *options)
{
    struct output_set set;
    struct diff diff = {.options = options, .comparison.names = names_new(NAMES_DEFAULT_LIMIT)};
    int error = output_set_open(&set, options->outputs.paths, options->outputs.overwrite);

    error = error ?: diff_make(&diff) ?: write_all(&diff, &set);
    output_set_close(&set);
    diff_free(&diff);
    return error;
}
