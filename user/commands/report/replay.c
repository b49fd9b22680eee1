#include "commands/report/replay.h"

#include <sys/stat.h>

#include "base/log.h"
#include "measure/formats.h"
#include "measure/job_merge.h"
#include "measure/outline.h"

static const char *latency_flag(const struct replay_options *options)
{
    if (options->outputs.paths[OUTPUT_PERFETTO])
        return "--perfetto needs";
    if (options->outputs.budgets.count)
        return "--fail-above needs";
    if (options->outputs.timelines || !narrowing_is_open(&options->narrowing))
        return "the flags that choose outliers need";
    return NULL;
}

static int check_flags_fit(const char *name, const struct outline *outline,
                           const struct replay_options *options)
{
    const char *flag = formats_has_latency(&outline->report) ? NULL : latency_flag(options);

    if (flag)
        return log_failure(-EINVAL, "%s is a recording of '%s'; %s one of run, trace or watch",
                           name, outline_command(outline), flag);
    if (options->outputs.paths[OUTPUT_FOLDED] && !formats_writers(&outline->report)->folded)
        return log_failure(-EINVAL, "%s is a recording of '%s'; --folded needs one of profile",
                           name, outline_command(outline));
    return 0;
}

static int check_report(const struct outputs_options *options, const struct report *report)
{
    return narrowing_check(&options->analysis, options->replayed, report);
}

/* The first is open already. */
static int join_nodes(struct recording *first, char *const *paths, size_t count,
                      const struct replay_options *options, const struct feed *feed)
{
    struct job_merge merge = {.feed = feed};
    int error = job_merge_add(&merge, first);

    for (size_t i = 1; i < count && !error; i++) {
        struct recording *recording = NULL;

        if (recording_open(paths[i], &options->recording, &recording))
            log_warning("%s is left out, and its ranks count as lost", paths[i]);
        else
            error = job_merge_add(&merge, recording);
        recording_close(recording);
    }
    job_merge_free(&merge);
    return error;
}

static int replay_outlined(struct recording *recording, const struct outline *outline,
                           char *const *paths, size_t count, const struct replay_options *options)
{
    int64_t live_top =
        facts_get_number(report_facts(&outline->report, PARTICIPANT_LOCAL), FACT_TOP, 0);
    struct outputs_options wanted = options->outputs;
    struct outputs *outputs = NULL;

    wanted.replayed = recording;
    wanted.check = check_report;
    if (!wanted.analysis.top)
        wanted.analysis.top = (size_t)CLAMP(live_top, 0, OUTPUTS_MAX_TOP);
    int outcome = check_flags_fit(recording_name(recording), outline, options);
    if (!outcome)
        outcome = narrowing_apply(&options->narrowing, recording, outline, &wanted.analysis);
    if (!outcome)
        outcome = outputs_open(&wanted, &outputs);
    if (!outcome)
        outcome = count > 1 ? join_nodes(recording, paths, count, options, outputs_feed(outputs))
                            : recording_replay(recording, outputs_feed(outputs));
    if (!outcome)
        outcome = narrowing_send(&options->narrowing, &wanted.analysis, outputs_feed(outputs));
    if (!outcome)
        outcome = outputs_finish(outputs);
    outputs_free(outputs);
    return outcome;
}

int replay_report(char *const *paths, size_t count, const struct replay_options *options)
{
    struct recording *recording = NULL;
    struct outline outline = {0};
    int outcome = recording_open(paths[0], &options->recording, &recording);

    if (!outcome)
        outcome = outline_read_start(recording, &outline);
    if (!outcome)
        outcome = replay_outlined(recording, &outline, paths, count, options);
    outline_free(&outline);
    recording_close(recording);
    return outcome;
}

/* 1 if it is, 0 if it is not, or a negative errno. A pipe can be read only once. */
static int is_of_job(const char *path, const struct recording_options *options)
{
    struct recording *recording = NULL;
    struct outline outline = {0};
    struct stat status;

    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return -ESPIPE;
    int outcome = recording_open(path, options, &recording) ?: outline_read_start(recording, &outline) ?: outline_is_of_job(&outline);

    outline_free(&outline);
    recording_close(recording);
    return outcome;
}

bool replay_find_job(char **paths, size_t count, const struct recording_options *options)
{
    char *first = paths[0];
    size_t place = 0;
    int outcome = -ENOENT;

    log_set_quiet(true);
    while (place < count && (outcome = is_of_job(paths[place], options)) < 0)
        place++;
    log_set_quiet(false);
    if (outcome > 0) {
        paths[0] = paths[place];
        paths[place] = first;
    }
    return outcome > 0;
}
