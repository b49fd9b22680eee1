#include "measure/report_builder.h"

#include <errno.h>
#include <string.h>

#include "advice/advice.h"
#include "base/log.h"
#include "model/brief_outliers.h"

/* NULL if the analysis itself keeps all that are listed. */
static struct brief_outliers *brief_of(struct report_builder *builder, const struct series *series)
{
    if (builder->options.listed <= builder->options.top)
        return NULL;
    while (builder->briefs.count <= series->id && !builder->error) {
        struct brief_outliers *brief = brief_outliers_new(builder->options.listed);

        builder->error = brief ? vector_push(&builder->briefs, brief) : -ENOMEM;
        if (builder->error)
            brief_outliers_free(brief);
    }
    return builder->error ? NULL : builder->briefs.items[series->id];
}

static void share_outlier(void *context, const struct series *series, const struct outlier *outlier)
{
    struct report_builder *builder = context;
    struct brief_outliers *brief = brief_of(builder, series);

    if (brief)
        builder->error = brief_outliers_add(brief, outlier);
    if (builder->points)
        html_points_add(builder->points, series, outlier);
    if (builder->options.on_outlier)
        builder->options.on_outlier(builder->options.context, series, outlier);
}

static void share_timeline(void *context, const struct series *series,
                           const struct outlier *outlier)
{
    struct report_builder *builder = context;
    struct brief_outliers *brief = brief_of(builder, series);

    if (brief)
        builder->error = brief_outliers_note_samples(brief, outlier);
    if (builder->points)
        html_points_add_timeline(builder->points, series, outlier);
}

int report_builder_start(struct report_builder *builder, const struct analysis_options *options,
                         bool for_page)
{
    struct analysis_options used = *options;

    *builder = (struct report_builder){.options = *options};
    builder->points = for_page ? html_points_new() : NULL;
    used.on_outlier = share_outlier;
    used.on_timeline = share_timeline;
    used.context = builder;
    builder->feed.names = names_new(NAMES_DEFAULT_LIMIT);
    if (builder->feed.names)
        builder->analysis = analysis_new(builder->feed.names, &used);
    if (!builder->analysis || (for_page && !builder->points))
        return log_failure(-ENOMEM, "out of memory");
    builder->feed.sink = analysis_sink(builder->analysis);
    return 0;
}

static void drop_withdrawn(struct report *report)
{
    size_t kept = 0;

    vector_for_each (result, &report->results) {
        if (result->series.flags & SERIES_WITHDRAWN)
            result_free(result);
        else
            report->results.items[kept++] = *result;
    }
    report->results.count = kept;
}

int report_builder_finish(struct report_builder *builder)
{
    int error = analysis_finish(builder->analysis, &builder->report) ?: builder->error;

    analysis_free(builder->analysis);
    builder->analysis = NULL;
    if (builder->points)
        html_points_close(builder->points);
    for (size_t i = 0; i < builder->briefs.count && !error; i++)
        brief_outliers_close(builder->briefs.items[i], &builder->report.results.items[i]);
    drop_withdrawn(&builder->report);
    if (!error)
        error = advice_fill(&builder->report, builder->feed.names);
    return error ? log_failure(error, "cannot finish the analysis: %s", strerror(-error)) : 0;
}

void report_builder_free(struct report_builder *builder)
{
    if (builder->analysis)
        analysis_free(builder->analysis);
    if (builder->points)
        html_points_free(builder->points);
    vector_for_each (brief, &builder->briefs)
        brief_outliers_free(*brief);
    vector_free(&builder->briefs);
    report_free(&builder->report);
    names_free(builder->feed.names);
    *builder = (struct report_builder){0};
}
