#include "explain/view.h"

#include <string.h>

#include "base/text.h"

bool view_is_narrowed(const struct analysis_options *options)
{
    return options->from_ns || options->to_ns || options->kinds || options->culprit ||
           options->one_iteration;
}

bool view_has_iteration(const struct analysis_options *options, const struct iteration *iteration)
{
    return iteration->index >= 0 && iteration->end_ns >= options->from_ns &&
           (!options->to_ns || iteration->start_ns <= options->to_ns) &&
           (!options->one_iteration || iteration->index == options->iteration);
}

bool view_has_cause(const struct analysis_options *options, const struct outlier *outlier)
{
    char text[512];

    if (text_equal(options->culprit, "unexplained") &&
        outlier->unexplained_ns > outlier->excess_ns / 10)
        return true;
    vector_for_each (cause, &outlier->causes)
        if (options->kinds &
                (1U << cause->culprit.kind | 1U << culprit_root(&cause->culprit)->kind) ||
            (options->culprit &&
             strstr(culprit_describe(&cause->culprit, text, sizeof(text)), options->culprit)))
            return true;
    return !options->kinds && !options->culprit;
}

bool view_shows(const struct analysis_options *options, const struct outlier *outlier)
{
    const struct iteration iteration = {outlier->iteration, outlier->start_ns,
                                        .end_ns = outlier->start_ns + outlier->duration_ns};

    return outlier->duration_ns > options->threshold_ns &&
           view_has_iteration(options, &iteration) && view_has_cause(options, outlier);
}
