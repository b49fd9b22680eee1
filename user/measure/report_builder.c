#include "measure/report_builder.h"

#include <errno.h>
#include <string.h>

#include "advice/advice.h"
#include "base/log.h"

static void share_outlier(void *context, const struct series *series, const struct outlier *outlier)
{
    struct report_builder *builder = context;

    html_points_add(builder->points, series, outlier);
    if (builder->options.on_outlier)
        builder->options.on_outlier(builder->options.context, series, outlier);
}

static void share_timeline(void *context, const struct series *series,
                           const struct outlier *outlier)
{
    html_points_add_timeline(((struct report_builder *)context)->points, series, outlier);
}

int report_builder_start(struct report_builder *builder, const struct analysis_options *options,
                         bool for_page)
{
    struct analysis_options used = *options;

    *builder = (struct report_builder){.options = *options};
    if (for_page) {
        builder->points = html_points_new();
        used.on_outlier = share_outlier;
        used.on_timeline = share_timeline;
        used.context = builder;
    }
    builder->feed.names = names_new(NAMES_DEFAULT_LIMIT);
    if (builder->feed.names)
        builder->analysis = analysis_new(builder->feed.names, &used);
    if (!builder->analysis || (for_page && !builder->points))
        return log_failure(-ENOMEM, "out of memory");
    builder->feed.sink = analysis_sink(builder->analysis);
    return 0;
}

int report_builder_finish(struct report_builder *builder)
{
    int error = analysis_finish(builder->analysis, &builder->report);

    analysis_free(builder->analysis);
    builder->analysis = NULL;
    if (builder->points)
        html_points_close(builder->points);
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
    report_free(&builder->report);
    names_free(builder->feed.names);
    *builder = (struct report_builder){0};
}
