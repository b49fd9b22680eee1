#include "commands/report/narrowing.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/format.h"
#include "base/log.h"
#include "model/scope.h"

bool narrowing_is_open(const struct narrowing *narrowing)
{
    return !narrowing->from.given && !narrowing->to.given && !narrowing->threshold_ns &&
           !narrowing->kinds && !narrowing->culprit && !narrowing->one_iteration;
}

static uint64_t instant_of(const struct moment *moment, uint64_t origin_ns)
{
    if (!moment->given)
        return 0;
    /* The analysis reads 0 as no limit. */
    return MAX(moment->ns + (moment->absolute ? 0 : origin_ns), 1U);
}

int narrowing_apply(const struct narrowing *narrowing, const struct recording *recording,
                    const struct outline *outline, struct analysis_options *options)
{
    uint64_t origin_ns = outline->origin_ns;
    uint64_t last_ns = recording_index(recording)->last_ns;

    options->from_ns = instant_of(&narrowing->from, origin_ns);
    options->to_ns = instant_of(&narrowing->to, origin_ns);
    options->threshold_ns = narrowing->threshold_ns;
    options->kinds = narrowing->kinds;
    options->culprit = narrowing->culprit;
    options->one_iteration = narrowing->one_iteration;
    options->iteration = narrowing->iteration;
    /* The index does not know the times in a job's rows. */
    if ((options->from_ns > last_ns && !outline_is_of_job(outline)) ||
        (options->to_ns && options->to_ns <= MAX(origin_ns, options->from_ns)))
        return log_failure(-ERANGE,
                           "--from and --to leave nothing of %s, which lasts %s (from @%" PRIu64
                           " to @%" PRIu64 ")",
                           recording_name(recording),
                           format_duration(SATURATING_SUB(last_ns, origin_ns)).text, origin_ns,
                           last_ns);
    return 0;
}

int narrowing_check(const struct analysis_options *options, const struct recording *recording,
                    const struct report *report)
{
    uint64_t lowest_ns = UINT64_MAX;
    size_t kept = 0;

    vector_for_each (result, &report->results) {
        lowest_ns = MIN(lowest_ns, result->series.threshold_ns);
        kept += result->outliers.count;
    }
    if (options->threshold_ns && report->results.count && !report->job &&
        options->threshold_ns < lowest_ns)
        return log_failure(-ERANGE,
                           "%s holds only the iterations above %s; give a higher --threshold, or "
                           "measure again with this one",
                           recording_name(recording), format_duration(lowest_ns).text);
    if (options->one_iteration && !kept)
        return log_failure(-ENOENT,
                           "iteration %" PRId64 " is not an outlier of %s; --outlier takes the "
                           "number after '#' in a report, and --worst 1 shows the worst",
                           options->iteration, recording_name(recording));
    return 0;
}

static void describe_causes(FILE *out, const struct analysis_options *options)
{
    const char *separator = " with a part for ";

    for (int kind = 0; kind < KIND_COUNT; kind++) {
        if (options->kinds & 1U << kind) {
            fprintf(out, "%s%s", separator, kind_name(kind));
            separator = " or ";
        }
    }
    if (options->culprit)
        fprintf(out, "%s'%s'", separator, options->culprit);
}

static void describe_moment(FILE *out, const char *word, const struct moment *moment)
{
    if (moment->given && moment->absolute)
        fprintf(out, " %s @%" PRIu64, word, moment->ns);
    else if (moment->given)
        fprintf(out, " %s %s", word, format_duration(moment->ns).text);
}

int narrowing_send(const struct narrowing *narrowing, const struct analysis_options *options,
                   const struct feed *feed)
{
    char words[512] = "";
    FILE *out = fmemopen(words, sizeof(words) - 1, "w");

    if (!out)
        return -ENOMEM;
    if (options->one_iteration)
        fprintf(out, " numbered #%s", format_count((uint64_t)options->iteration).text);
    describe_moment(out, "from", &narrowing->from);
    describe_moment(out, "up to", &narrowing->to);
    if (options->from_ns || options->to_ns)
        fputs(" into the run", out);
    describe_causes(out, options);
    fclose(out);
    if (!words[0])
        return 0;
    return scope_send(feed, &(struct scope){words + 1, options->from_ns, options->to_ns})
               ?: feed_note(feed, PARTICIPANT_LOCAL, "the latency figures cover the whole run");
}
