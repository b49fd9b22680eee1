#include "commands/profile/profiling.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/format.h"
#include "base/log.h"
#include "host/process_ids.h"
#include "host/stop_signal.h"
#include "host/topology.h"
#include "measure/stopping.h"
#include "sources/sampler/core_counters.h"

/* Short, since the files of a brief process must be opened before they can be deleted. */
#define DRAIN_PERIOD_NS (10 * NS_PER_MS)

struct profiling {
    const struct profiling_options *options;
    struct child *child; /* may be NULL */
    struct sampler *sampler;
    struct symbolizer *symbolizer;
    struct profile_builder *builder;
    struct core_counters counters;
    struct profile_event events[PROFILE_MAX_EVENTS];
    char target[256];
    uint64_t start_ns;
    uint64_t end_ns;
};

static bool samples_cpus(const struct profiling *profiling)
{
    return cpu_mask_count(&profiling->options->cpus) > 0;
}

static void describe_target(struct profiling *profiling)
{
    const struct profiling_options *options = profiling->options;
    char *out = profiling->target;
    size_t size = sizeof(profiling->target);

    if (samples_cpus(profiling)) {
        snprintf(out, size, "cpu %s", cpu_mask_format(&options->cpus, (char[200]){0}, 200));
    } else if (!options->child.argv) {
        snprintf(out, size, "pid %d", options->child.pid);
    } else {
        for (char **word = options->child.argv; *word; word++)
            snprintf(out + strlen(out), size - strlen(out), "%s%s", *out ? " " : "", *word);
    }
}

/* Keeps off the CPUs that are sampled, or that the target is confined to, if any other is left. */
static void step_aside(const struct profiling *profiling)
{
    struct cpu_mask measured = profiling->options->cpus;
    struct cpu_mask chosen = {0};
    struct topology topology;

    if ((!samples_cpus(profiling) &&
         cpu_mask_get_affinity(child_pid(profiling->child), &measured)) ||
        topology_read(NULL, &topology))
        return;
    int cpu = topology_choose_collector(&topology, &measured);
    if (cpu < 0)
        return;
    cpu_mask_add(&chosen, cpu);
    cpu_mask_set_affinity(0, &chosen);
}

static int learn_process(void *symbolizer, int folder UNUSED, int pid)
{
    return symbolizer_learn(symbolizer, (uint32_t)pid) == -ENOMEM ? -ENOMEM : 0;
}

/* The mappings are read after their changes are followed, so that none falls between the two. */
static int aim(struct profiling *profiling)
{
    const struct profiling_options *options = profiling->options;

    if (samples_cpus(profiling)) {
        int error = sampler_add_cpus(profiling->sampler, &options->cpus);

        if (!error && process_each_number("/proc", learn_process, profiling->symbolizer))
            return log_failure(-ENOMEM, "cannot read the mappings of the processes in /proc");
        return error;
    }
    pid_t pid = child_pid(profiling->child);
    int error = sampler_add_process(profiling->sampler, pid, options->child.argv != NULL);
    int unread = error ? 0 : symbolizer_learn(profiling->symbolizer, (uint32_t)pid);
    if (unread && !options->child.argv)
        log_warning("cannot read the mappings of process %d (%s): its code will have no names", pid,
                    strerror(-unread));
    return error;
}

/* More hardware events than this would have to take turns with the counters. */
static bool leaves_counters_free(const struct sampler *sampler)
{
    size_t hardware_events = 0;

    for (size_t i = 0; i < sampler_event_count(sampler); i++) {
        uint32_t type = sampler_event(sampler, i)->variants[0].attr.type;

        hardware_events += type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_BREAKPOINT;
    }
    return hardware_events <= 1;
}

static int prepare(struct profiling *profiling)
{
    const struct profiling_options *options = profiling->options;
    int error = 0;

    profiling->symbolizer = symbolizer_new(options->wishes.data);
    profiling->builder = profile_builder_new(profiling->symbolizer, &options->wishes);
    if (!profiling->symbolizer || !profiling->builder)
        return log_failure(-ENOMEM, "out of memory");
    if (options->child.argv || options->child.pid)
        error = child_open(&options->child, &profiling->child);
    if (error)
        return error;
    step_aside(profiling);
    error = sampler_open(&options->sampler, &profiling->sampler) ?: aim(profiling);
    if (error)
        return error;
    for (size_t i = 0; i < sampler_event_count(profiling->sampler); i++)
        profiling->events[i] = sampler_describe(profiling->sampler, i);
    if (!options->no_counters && leaves_counters_free(profiling->sampler))
        core_counters_open(&profiling->counters, sampler_targets(profiling->sampler));
    return 0;
}

static int on_change(void *context, const struct space_change *change)
{
    struct profiling *profiling = context;

    return symbolizer_apply(profiling->symbolizer, change) ? log_failure(-ENOMEM, "out of memory")
                                                           : 0;
}

static int on_sample(void *context, const struct raw_sample *sample)
{
    struct profiling *profiling = context;

    return profile_builder_add(profiling->builder, &profiling->events[sample->event], sample)
               ? log_failure(-ENOMEM, "out of memory")
               : 0;
}

static int drain(struct profiling *profiling)
{
    long count = sampler_drain(profiling->sampler,
                               &(struct sample_consumer){on_change, on_sample, profiling});

    return (int)MIN(count, 0);
}

static void enable(struct profiling *profiling, bool on)
{
    sampler_enable(profiling->sampler, on);
    core_counters_enable(&profiling->counters, on);
}

static int measure(struct profiling *profiling)
{
    const struct profiling_options *options = profiling->options;

    if (samples_cpus(profiling) || !options->child.argv)
        enable(profiling, true);
    profiling->start_ns = clock_now_ns();
    if (!options->child.argv)
        log_info("sampling %s on %s; Ctrl-C ends it", profiling->events[0].name, profiling->target);
    int error = profiling->child ? child_release(profiling->child) : 0;
    const struct stopping stopping = stopping_after(profiling->child, options->duration_ns);
    while (!error && !stopping_wait(&stopping, clock_now_ns() + DRAIN_PERIOD_NS)) {
        error = drain(profiling);
        sampler_vary(profiling->sampler);
    }
    enable(profiling, false);
    profiling->end_ns = clock_now_ns();
    return error ?: drain(profiling);
}

static int send_context(const struct profiling *profiling, const struct feed *feed)
{
    uint64_t lost_changes = sampler_lost_changes(profiling->sampler);
    const struct event loss = {
        .type = EVENT_LOSS,
        .loss = {profiling->start_ns, profiling->end_ns,
                 sampler_lost_samples(profiling->sampler, PARTICIPANT_LOCAL), LOSS_SAMPLES},
    };
    int error = feed_fact(feed, PARTICIPANT_LOCAL, FACT_PROFILE_TARGET, "%s", profiling->target)
                    ?: feed_fact(feed, PARTICIPANT_LOCAL, FACT_PROFILE_DURATION, "%" PRIu64,
                                 profiling->end_ns - profiling->start_ns);

    if (!error && loss.loss.count)
        error = sink_send(&feed->sink, &loss);
    if (!error && lost_changes)
        error = feed_note(feed, PARTICIPANT_LOCAL,
                          "%s reports of mappings were lost: some names may be missing or stale",
                          format_count(lost_changes).text);
    return error;
}

static int send_result(struct profiling *profiling, const struct feed *feed)
{
    struct profile profile = {0};
    int error = core_counters_read(&profiling->counters, &profile);

    for (size_t i = 0; i < sampler_event_count(profiling->sampler) && !error; i++)
        error = vector_push(&profile.events, sampler_read(profiling->sampler, i));
    if (error)
        log_error("out of memory");
    else
        error = send_context(profiling, feed)
                    ?: profile_builder_finish(profiling->builder, feed, &profile)
                       ?: profile_send(&profile, feed);
    profile_free(&profile);
    return error;
}

int profiling_run(const struct profiling_options *options, const struct feed *feed,
                  int *exit_status)
{
    struct profiling profiling = {.options = options};

    stop_signal_install();
    describe_target(&profiling);
    int error = prepare(&profiling) ?: measure(&profiling);
    error = stopping_end_command(profiling.child, error ? NULL : feed) ?: error;
    if (profiling.child)
        *exit_status = child_exit_status(profiling.child);
    error = error ?: send_result(&profiling, feed);
    core_counters_close(&profiling.counters);
    sampler_close(profiling.sampler);
    child_free(profiling.child);
    profile_builder_free(profiling.builder);
    symbolizer_free(profiling.symbolizer);
    return error;
}
