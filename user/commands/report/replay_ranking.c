#include "base/log.h"
#include "commands/report/replay.h"
#include "explain/compare/ranking.h"
#include "measure/formats.h"
#include "measure/outline.h"
#include "measure/report_builder.h"
#include "output/ranking_report.h"

struct survey {
    const struct replay_options *options;
    struct ranking ranking;
    bool over_budget;
    size_t file_count;
    /* Only a page needs each report to stay. */
    struct report_builder *builders;
    VECTOR(struct html_source) page;
};

static int examine(const struct survey *survey, struct recording *recording,
                   struct report_builder *builder)
{
    bool for_page = survey->options->outputs.paths[OUTPUT_HTML] != NULL;
    struct analysis_options analysis = {.top = for_page ? HTML_TOP : 1};
    struct outline outline;
    int error = outline_read_start(recording, &outline);

    if (!error && !formats_has_latency(&outline.report))
        error = log_failure(-EINVAL,
                            "%s is a recording of '%s', which has no latency to rank; report it "
                            "alone, or compare two with 'whylat diff'",
                            recording_name(recording), outline_command(&outline));
    if (!error)
        error = narrowing_apply(&survey->options->narrowing, recording, &outline, &analysis);
    if (!error)
        error = report_builder_start(builder, &analysis, for_page);
    if (!error && for_page)
        html_points_share(builder->points, survey->file_count);
    if (!error)
        error = recording_replay(recording, &builder->feed);
    if (!error)
        error = narrowing_send(&survey->options->narrowing, &analysis, &builder->feed);
    if (!error)
        error = report_builder_finish(builder);
    outline_free(&outline);
    return error ? error : narrowing_check(&analysis, recording, &builder->report);
}

static int add_file(struct survey *survey, const char *path, struct report_builder *builder)
{
    const struct outputs_options *outputs = &survey->options->outputs;
    struct recording *recording = NULL;
    int error = recording_open(path, &survey->options->recording, &recording);

    if (!error)
        error = examine(survey, recording, builder);
    if (!error) {
        const struct ranking_source source = {path, !recording_index(recording)->finished};
        const struct html_source part = {&builder->report, builder->points, path};

        survey->over_budget |= !budgets_met(&outputs->budgets, &builder->report);
        if (ranking_add(&survey->ranking, &builder->report, &source) ||
            vector_push(&survey->page, part))
            error = log_failure(-ENOMEM, "out of memory");
    }
    if (error || !outputs->paths[OUTPUT_HTML])
        report_builder_free(builder);
    recording_close(recording);
    return error;
}

static int write_format(void *context, enum output_format format, FILE *out)
{
    const struct survey *survey = context;

    if (format == OUTPUT_HTML)
        return report_html_write(out, survey->page.items, survey->page.count);
    return (format == OUTPUT_JSON ? ranking_json_write : ranking_csv_write)(out, &survey->ranking);
}

static int write_all(struct survey *survey, struct output_set *set)
{
    const struct outputs_options *outputs = &survey->options->outputs;

    if (ranking_finish(&survey->ranking))
        return log_failure(-ENOMEM, "out of memory");
    int error = output_set_write(set, write_format, survey);
    ranking_text_write(outputs_take_stdout(outputs) ? stderr : stdout, &survey->ranking,
                       outputs->all_causes);
    return error ? error : output_flush_stdout();
}

static int run_survey(struct survey *survey, char *const *paths, size_t count)
{
    const struct outputs_options *outputs = &survey->options->outputs;
    struct output_set set;
    int read_error = 0;
    int error = output_set_open(&set, outputs->paths, outputs->overwrite);

    for (size_t i = 0; i < count && !error; i++) {
        int file_error = add_file(survey, paths[i], &survey->builders[i]);

        read_error = file_error ? file_error : read_error;
        if (file_error && ranking_add_unread(&survey->ranking, paths[i]))
            error = log_failure(-ENOMEM, "out of memory");
    }
    if (!error && survey->page.count)
        error = write_all(survey, &set);
    output_set_close(&set);
    if (error || read_error)
        return error ? error : read_error;
    return survey->over_budget ? OUTPUTS_OVER_BUDGET : 0;
}

int replay_ranking(char *const *paths, size_t count, const struct replay_options *options)
{
    struct survey survey = {.options = options, .file_count = count};

    survey.builders = calloc(count, sizeof(*survey.builders));
    int outcome = survey.builders && !ranking_start(&survey.ranking)
                      ? run_survey(&survey, paths, count)
                      : log_failure(-ENOMEM, "out of memory");
    for (size_t i = 0; survey.builders && i < count; i++)
        report_builder_free(&survey.builders[i]);
    free(survey.builders);
    vector_free(&survey.page);
    ranking_free(&survey.ranking);
    return outcome;
}
