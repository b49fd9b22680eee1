#include "measure/deep_evidence.h"

#include <errno.h>

#include "base/clock.h"
#include "sources/spans/thread_history.h"
#include "sources/spans/tracer_samples.h"

/* A look takes some microseconds of an idle CPU. Over months that has to be rarer. */
#define LOOK_PERIOD_NS (70 * NS_PER_US)
#define SAMPLES_PER_SECOND 5000
#define CONTINUOUS_LOOK_PERIOD_NS (2 * NS_PER_MS)
#define CONTINUOUS_SAMPLES_PER_SECOND 100
/* The timer's samples come at a steady pace, so their log can get fuller than a ring. */
#define STEADY_PART 2

int deep_evidence_begin(struct deep_evidence *evidence, const struct deep_evidence_options *options)
{
    const struct overdue_watch_options watch = {
        options->tracer, evidence->deadlines,
        options->is_continuous ? CONTINUOUS_LOOK_PERIOD_NS : LOOK_PERIOD_NS,
        options->is_continuous ? CONTINUOUS_SAMPLES_PER_SECOND : SAMPLES_PER_SECOND};

    evidence->options = *options;
    if (!options->tracer || !(options->sources & SOURCE_CODE))
        return 0;
    evidence->code = own_code_new(options->tracer, options->feed);
    if (!evidence->code)
        return -ENOMEM;
    /* Without a CPU to look from, the timer's samples have to do. */
    return evidence->watch || !options->has_own_cpu ? 0
                                                    : overdue_watch_start(&watch, &evidence->watch);
}

/* The logs of a watch are small and its rounds long, so a busy host has to quicken them. */
static void gauge_history(struct deep_evidence *evidence)
{
    const struct cpu_logs *logs = tracer_logs(evidence->options.tracer);
    uint64_t before = evidence->logged;

    evidence->logged = 0;
    for (unsigned cpu = 0; cpu < logs->cpu_count; cpu++)
        evidence->logged += cpu_log_head(logs, LOG_THREADS, cpu);
    evidence->history_percent =
        (unsigned)MIN((evidence->logged - before) * 100 /
                          MAX((uint64_t)logs->sizes[LOG_THREADS] * logs->cpu_count, 1),
                      100);
}

int deep_evidence_send(struct deep_evidence *evidence)
{
    const struct code_namer namer = {evidence->code ? own_code_name_thread : NULL, evidence->code};
    int error = evidence->code ? own_code_send(evidence->code, &evidence->windows) : 0;

    if (!error && evidence->options.tracer)
        error = thread_history_send(evidence->options.tracer, evidence->options.feed,
                                    &evidence->windows, &namer);
    if (evidence->options.tracer && evidence->options.is_continuous)
        gauge_history(evidence);
    evidence->windows.count = 0;
    return error;
}

unsigned deep_evidence_fill_percent(const struct deep_evidence *evidence)
{
    if (!evidence->code)
        return evidence->history_percent;
    unsigned percent = MAX(evidence->history_percent, own_code_fill_percent(evidence->code));

    /* Or a busy CPU overwrites the samples of a spike before the next round. */
    return evidence->options.has_own_cpu
               ? MAX(percent, own_code_turnover_percent(evidence->code) / STEADY_PART)
               : percent;
}

void deep_evidence_end(struct deep_evidence *evidence)
{
    own_code_free(evidence->code);
    evidence->code = NULL;
}

void deep_evidence_close(struct deep_evidence *evidence)
{
    deep_evidence_end(evidence);
    overdue_watch_stop(evidence->watch);
    deadlines_free(evidence->deadlines);
    vector_free(&evidence->windows);
    *evidence = (struct deep_evidence){0};
}
