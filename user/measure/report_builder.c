#include "measure/report_builder.h"

#include <errno.h>
#include <string.h>

#include "advice/advice.h"
#include "base/log.h"

static void share_outlier(void *context, const struct series *series, const struct outlier *outlier)
{
    struct examination *examination = context;

    html_points_add(examination->points, series, outlier);
    if (examination->options.on_outlier)
        examination->options.on_outlier(examination->options.context, series, outlier);
}

int examination_start(struct examination *examination, const struct analysis_options *options,
                      bool for_page)
{
    struct analysis_options used = *options;

    *examination = (struct examination){.options = *options};
    if (for_page) {
        examination->points = html_points_new();
        used.on_outlier = share_outlier;
        used.context = examination;
    }
    examination->feed.names = names_new(NAMES_DEFAULT_LIMIT);
    if (examination->feed.names)
        examination->analysis = analysis_new(examination->feed.names, &used);
    if (!examination->analysis || (for_page && !examination->points))
        return log_failure(-ENOMEM, "out of memory");
    examination->feed.sink = analysis_sink(examination->analysis);
    return 0;
}

int examination_finish(struct examination *examination)
{
    int error = analysis_finish(examination->analysis, &examination->report);

    analysis_free(examination->analysis);
    examination->analysis = NULL;
    if (!error)
        error = advice_fill(&examination->report, examination->feed.names);
    return error ? log_failure(error, "cannot finish the analysis: %s", strerror(-error)) : 0;
}

void examination_free(struct examination *examination)
{
    if (examination->analysis)
        analysis_free(examination->analysis);
    if (examination->points)
        html_points_free(examination->points);
    report_free(&examination->report);
    names_free(examination->feed.names);
    *examination = (struct examination){0};
}
