#include "measure/measurement.h"

#include <errno.h>

#include "base/log.h"
#include "host/small_file.h"
#include "measure/deep_evidence.h"
#include "measure/host_view.h"
#include "measure/shedding.h"
#include "measure/source_set.h"
#include "measure/source_table.h"
#include "measure/stopping.h"
#include "symbols/frame_namer.h"

#define CHECK_PERIOD_NS (950 * NS_PER_MS)

struct measurement {
    struct measurement_options options;
    struct feed feed; /* passes events on, and shows each iteration to its host view */
    struct placement own_placement;
    struct placement *placement;
    struct targets targets;
    struct child_options process;
    struct source_set sources;
    struct tracer *tracer;
    struct failure why_untraced;
    struct frame_namer *namer;
    struct loop_sampling *sampling;
    struct host_view views[ROLE_COUNT];
    struct deep_evidence deep;
    struct shedding shedding;
    struct pacing pacing;
    struct stopping stopping;
    struct tid_list open_tids;
    uint64_t checked_ns;
    bool has_begun;
};

static bool has_own_loops(const struct measurement *measurement)
{
    return measurement->options.placement;
}

#define for_each_thread(thread, targets)                                                           \
    for (const struct target_thread *(thread) = (targets)->threads;                                \
         (thread) && (thread) < (targets)->threads + (targets)->thread_count; (thread)++)

static pid_t first_thread_of(const struct measurement *measurement, unsigned participant)
{
    return has_own_loops(measurement) ? measurement->options.targets.threads[participant].tid : 0;
}

/* A program is one participant. Of whylat's own loops, only some ends may be traced here. */
static bool is_traced(const struct measurement *measurement, unsigned participant)
{
    return has_own_loops(measurement) ? measurement->options.targets.threads[participant].is_traced
                                      : participant == PARTICIPANT_LOCAL;
}

static struct cpu_mask traced_cpus(const struct measurement *measurement)
{
    const struct measurement_options *options = &measurement->options;
    struct cpu_mask cpus = options->program_cpus;

    for_each_thread (thread, &options->targets)
        if (thread->is_traced)
            cpu_mask_add(&cpus, thread->cpu);
    if (cpu_mask_count(&cpus) || has_own_loops(measurement))
        return cpus;
    /* Over months, others may come online. */
    if (!options->is_continuous || small_file_cpus(&cpus, "/sys/devices/system/cpu/present"))
        cpus = measurement->placement->topology.online;
    return cpus;
}

static int place(struct measurement *measurement)
{
    const struct measurement_options *options = &measurement->options;
    struct placement *placement = measurement->placement =
        options->placement ?: &measurement->own_placement;
    const struct target_thread *threads = options->targets.threads;

    if (has_own_loops(measurement)) {
        placement_move_collector(
            placement,
            threads[threads[PARTICIPANT_LOCAL].tid ? PARTICIPANT_LOCAL : PARTICIPANT_PEER].cpu);
        return 0;
    }
    int error = placement_open(placement, TOPOLOGY_ANY, options->failure);

    if (!error && !options->is_continuous)
        error = topology_check(&placement->topology, &options->program_cpus, "--cpu");
    if (error)
        return error;
    placement_keep_off(placement, &options->program_cpus);
    placement_keep_off(placement, &options->targets.cpus);
    return 0;
}

int measurement_open(const struct measurement_options *options, struct measurement **opened)
{
    struct measurement *measurement = *opened = calloc(1, sizeof(*measurement));

    if (!measurement)
        return failure_check(options->failure, -ENOMEM, "measure");
    measurement->options = *options;
    /* The gaps in the clock of whylat's own loops tell more than samples could. */
    if (has_own_loops(measurement))
        measurement->options.tracer.sources &= ~SOURCE_CODE;
    if (measurement->options.tracer.sources & SOURCE_CODE &&
        !(measurement->deep.deadlines = deadlines_new()))
        return failure_check(options->failure, -ENOMEM, "measure");
    int error = place(measurement);
    if (error)
        return error;
    const struct cpu_mask cpus = traced_cpus(measurement);

    return targets_open(&measurement->targets, &measurement->options.targets, &cpus);
}

static int open_tracer(struct measurement *measurement)
{
    const struct measurement_options *options = &measurement->options;
    struct tracer_options settings = options->tracer;
    bool is_required = options->tracing == TRACING_REQUIRED;
    struct failure *failure = is_required ? options->failure : &measurement->why_untraced;

    settings.cpus = measurement->targets.traced_cpus;
    settings.cpus_are_idle = has_own_loops(measurement);
    settings.follow_children = !has_own_loops(measurement);
    settings.on_call = options->sources.event_loop.wanted ? source_set_take_call : NULL;
    settings.call_context = &measurement->sources;
    if (settings.stacks && !(measurement->namer = frame_namer_new()))
        return failure_check(options->failure, -ENOMEM, "name stacks");
    if (settings.stacks)
        settings.stack_namer = (struct stack_namer){frame_namer_name, measurement->namer};
    int error = options->tracing == TRACING_OFF || !cpu_mask_count(&settings.cpus)
                    ? failure_set(failure, -ECANCELED, "--no-trace was given")
                    : tracer_open(&settings, &measurement->tracer, failure);

    measurement->targets.tracer = measurement->tracer;
    measurement->shedding =
        (struct shedding){.tracer = measurement->tracer, .usual_floor_ns = settings.min_span_ns};
    return is_required ? error : 0;
}

/* Reads a process's mappings now, so that its frames keep their names once it is gone. */
static void learn_frames(const struct measurement *measurement, pid_t pid)
{
    if (measurement->namer && pid)
        frame_namer_learn(measurement->namer, (uint32_t)pid);
}

static bool trace_process(void *owner, pid_t pid)
{
    struct measurement *measurement = owner;
    bool is_target = targets_add_found(&measurement->targets, pid);

    learn_frames(measurement, is_target ? pid : 0);
    return is_target;
}

static int aim_sampling(struct measurement *measurement)
{
    const struct target_options *targets = &measurement->options.targets;
    struct child *process = measurement->targets.command ?: measurement->targets.processes[0];
    int error = loop_sampling_open(&measurement->options.sampling, &measurement->sampling);

    for_each_thread (thread, targets)
        if (!error && thread->is_traced)
            error =
                loop_sampling_add_thread(measurement->sampling, thread->tid, thread->participant);
    /* A loop's sampling is switched on after its warm-up. */
    if (!error && process)
        error = loop_sampling_add_process(measurement->sampling, child_pid(process))
                    ?: loop_sampling_enable(measurement->sampling, true);
    if (error && has_own_loops(measurement))
        failure_set(measurement->options.failure, error,
                    "cannot sample the loop; mend that, or leave out --sample");
    return error;
}

/* All that happens once, however often the measurement begins. */
static int set_up(struct measurement *measurement)
{
    const struct target_options *targets = &measurement->options.targets;
    int error = 0;

    if (targets->command.argv) {
        source_set_variables(&measurement->sources, measurement->process.variables);
        error = child_open(&measurement->process, &measurement->targets.command);
    }
    error = error ?: open_tracer(measurement);
    error = error ?: aim_sampling(measurement);
    error = error
                ?: targets_aim(&measurement->targets,
                               !source_set_all_have(&measurement->sources, SOURCE_PICKS_PROCESSES));
    for (size_t i = 0; i < targets->pid_count; i++)
        learn_frames(measurement, targets->pids[i]);
    for_each_thread (thread, targets)
        learn_frames(measurement, thread->is_traced ? thread->tid : 0);
    return error;
}

static int describe_tracing(const struct measurement *measurement, unsigned participant)
{
    const struct feed *feed = &measurement->feed;
    int error = measurement->tracer ? tracer_describe(measurement->tracer, feed, participant)
                                    : feed_fact(feed, participant, FACT_UNTRACED, "%s",
                                                measurement->why_untraced.text);

    return error ?: loop_sampling_describe(measurement->sampling, feed, participant);
}

static int describe_host(struct measurement *measurement, unsigned participant)
{
    const struct measurement_options *options = &measurement->options;
    struct host_view_options view = {.participant = participant,
                                     .pid = first_thread_of(measurement, participant),
                                     .counts_stalls = is_traced(measurement, participant) &&
                                                      !options->is_continuous};

    if (view.pid) {
        for_each_thread (thread, &options->targets)
            if (thread->tid && thread->participant == participant)
                cpu_mask_add(&view.cpus, thread->cpu);
    } else {
        bool watches_cpus = cpu_mask_count(&options->targets.cpus);

        view.cpus = watches_cpus ? options->targets.cpus : options->program_cpus;
        view.pid = options->targets.pid_count ? options->targets.pids[0] : -1;
        view.placement = watches_cpus ? NULL : measurement->placement;
    }
    return host_view_open(&measurement->views[participant], &view, &measurement->feed);
}

static int describe(struct measurement *measurement)
{
    int error = 0;

    for (unsigned participant = 0; participant < ROLE_COUNT && !error; participant++) {
        if (is_traced(measurement, participant))
            error = describe_tracing(measurement, participant);
        if (!error &&
            (is_traced(measurement, participant) || first_thread_of(measurement, participant)))
            error = describe_host(measurement, participant);
    }
    return error;
}

static int add_processes(const struct measurement *measurement)
{
    const struct targets *targets = &measurement->targets;
    int error = targets->command
                    ? source_set_add_process(&measurement->sources, child_pid(targets->command))
                    : 0;

    for (size_t i = 0; i < targets->options->pid_count && !error; i++)
        if (!child_wait(targets->processes[i], 0))
            error = source_set_add_process(&measurement->sources, targets->options->pids[i]);
    return error;
}

/* For whylat's own loops. The series table does this for every other source. */
static int note_slow(struct measurement *measurement, const struct event *event)
{
    const struct iteration *iteration = &event->iteration;

    if (!(iteration->flags & ITERATION_SLOW) || event->participant >= ROLE_COUNT ||
        !is_traced(measurement, event->participant))
        return 0;
    return vector_push(&measurement->deep.windows,
                       (struct slow_window){iteration->start_ns + iteration->backlog_ns,
                                            iteration->end_ns, .tid = iteration->tid,
                                            .participant = event->participant});
}

static int show_to_view(void *context, const struct event *event)
{
    struct measurement *measurement = context;

    if (event->type == EVENT_ITERATION && event->participant == PARTICIPANT_LOCAL)
        host_view_note(&measurement->views[PARTICIPANT_LOCAL], &event->iteration);
    if (event->type == EVENT_ITERATION && has_own_loops(measurement) &&
        note_slow(measurement, event))
        return -ENOMEM;
    return sink_send(&measurement->options.feed->sink, event);
}

static int open_sources(struct measurement *measurement)
{
    const struct measurement_options *options = &measurement->options;
    struct series_table_options series = options->series;
    const struct source_context context = {.requests = &options->sources,
                                           .feed = &measurement->feed,
                                           .process = &measurement->process,
                                           .trace_process = trace_process,
                                           .owner = measurement};

    measurement->feed = (struct feed){{show_to_view, measurement}, options->feed->names};
    measurement->process = options->targets.command;
    /* From the second begin on, the command is a running process like any other. */
    if (measurement->targets.command)
        measurement->process =
            (struct child_options){.pid = child_pid(measurement->targets.command)};
    else if (!measurement->process.argv)
        measurement->process.pid = options->targets.pids[0];
    series.slow = &measurement->deep.windows;
    series.deadlines = measurement->deep.deadlines;
    series.start_ns = measurement->has_begun ? measurement->pacing.began_ns : 0;
    return source_set_open(&measurement->sources, options->source_table ?: source_table, &context,
                           &series);
}

static int begin_deep_evidence(struct measurement *measurement)
{
    const struct measurement_options *options = &measurement->options;
    const struct deep_evidence_options deep = {
        measurement->tracer, &measurement->feed, options->tracer.sources,
        measurement->placement->has_own_cpu, options->is_continuous};

    return failure_check(options->failure, deep_evidence_begin(&measurement->deep, &deep),
                         "sample the program's own code");
}

int measurement_begin(struct measurement *measurement)
{
    const struct measurement_options *options = &measurement->options;
    struct targets *targets = &measurement->targets;
    int error = open_sources(measurement);

    if (measurement->tracer)
        tracer_forget_names(measurement->tracer);
    if (!error && !measurement->has_begun)
        error = set_up(measurement);
    error = error ?: begin_deep_evidence(measurement);
    error = error ?: describe(measurement);
    error = error ?: add_processes(measurement);
    error = error ?: source_set_start(&measurement->sources);
    if (error || measurement->has_begun)
        return error;
    measurement->has_begun = true;
    error = targets->command ? child_release(targets->command) : 0;
    pacing_start(&measurement->pacing, &options->pacing, clock_now_ns(),
                 measurement->placement->has_own_cpu);
    measurement->stopping = stopping_after(targets->command
                                               ?: options->is_continuous ? NULL
                                                                         : targets->processes[0],
                                           options->duration_ns);
    return error;
}

const struct pacing *measurement_pacing(const struct measurement *measurement)
{
    return &measurement->pacing;
}

bool measurement_wait(struct measurement *measurement)
{
    return !stopping_wait(&measurement->stopping, pacing_due_ns(&measurement->pacing));
}

static int send_open_spans(struct measurement *measurement)
{
    struct tid_list *open = &measurement->open_tids;
    int error = open->count && measurement->tracer
                    ? tracer_send_open_spans(measurement->tracer, &measurement->sources.admitting,
                                             open->items, open->count)
                    : 0;

    open->count = 0;
    return error;
}

static int drain_tracer(struct measurement *measurement, bool is_final)
{
    const struct feed *feed = &measurement->sources.admitting;
    /* First: what ends between the two then comes with the drain. */
    int error = send_open_spans(measurement);

    if (measurement->sources.has_withdrawn)
        tracer_ignore_calls(measurement->tracer);
    if (error)
        return error;
    long spans = is_final ? tracer_finish(measurement->tracer, feed)
                          : tracer_drain(measurement->tracer, feed);

    if (spans < 0 || !measurement->options.is_continuous)
        return (int)MIN(spans, 0);
    return shedding_adjust(&measurement->shedding, (uint64_t)spans, feed);
}

static int drain_kernel(struct measurement *measurement, bool is_final)
{
    const struct feed *feed = &measurement->sources.admitting;
    long result = measurement->tracer ? drain_tracer(measurement, is_final) : 0;

    if (!result)
        result = is_final ? loop_sampling_finish(measurement->sampling, feed)
                          : loop_sampling_drain(measurement->sampling, feed);
    for (unsigned participant = 0; participant < ROLE_COUNT && result >= 0; participant++)
        result = host_view_poll(&measurement->views[participant]);
    return (int)MIN(result, 0);
}

/* Iterations are read first, so that every span that overlaps one is in the drain after it. */
static int run_round(struct measurement *measurement, bool is_last, bool is_final)
{
    uint64_t began_ns = clock_now_ns();

    int error = source_set_read(&measurement->sources, is_last, &measurement->open_tids);

    error = error ?: drain_kernel(measurement, is_final);
    error = error ?: source_set_conclude(&measurement->sources, is_last, &measurement->open_tids);
    error = error ?: send_open_spans(measurement);
    error = error ?: deep_evidence_send(&measurement->deep);
    error = error ?: source_set_sync(&measurement->sources);
    unsigned fill = MAX(source_set_fill_percent(&measurement->sources),
                        deep_evidence_fill_percent(&measurement->deep));

    if (measurement->tracer)
        fill = MAX(fill, tracer_fill_percent(measurement->tracer));
    if (measurement->tracer && !has_own_loops(measurement) && !measurement->options.is_continuous)
        placement_avoid_busy(measurement->placement, tracer_records_by_cpu(measurement->tracer));
    pacing_plan(&measurement->pacing, began_ns, fill, measurement->placement->has_own_cpu);
    return error;
}

int measurement_round(struct measurement *measurement)
{
    int error = run_round(measurement, false, false);
    uint64_t now_ns = measurement->pacing.began_ns;

    if (error || !measurement->options.is_continuous ||
        now_ns - measurement->checked_ns < CHECK_PERIOD_NS)
        return error;
    measurement->checked_ns = now_ns;
    return targets_check(&measurement->targets);
}

int measurement_end(struct measurement *measurement, bool is_final)
{
    int error = run_round(measurement, true, is_final);

    for (unsigned participant = 0; participant < ROLE_COUNT; participant++) {
        error = error ?: host_view_finish(&measurement->views[participant]);
        host_view_close(&measurement->views[participant]);
    }
    deep_evidence_end(&measurement->deep);
    if (!is_final)
        source_set_close(&measurement->sources);
    return error || !is_final
               ? error
               : stopping_end_command(measurement->targets.command, &measurement->feed);
}

int measurement_close(struct measurement *measurement)
{
    if (!measurement)
        return 0;
    struct child *command = measurement->targets.command;

    deep_evidence_close(&measurement->deep);
    source_set_close(&measurement->sources);
    for (unsigned participant = 0; participant < ROLE_COUNT; participant++)
        host_view_close(&measurement->views[participant]);
    loop_sampling_close(measurement->sampling);
    tracer_close(measurement->tracer);
    if (measurement->namer)
        frame_namer_free(measurement->namer);
    stopping_end_command(command, NULL);
    int status = command ? child_exit_status(command) : 0;

    targets_close(&measurement->targets);
    if (measurement->placement)
        placement_restore(measurement->placement);
    vector_free(&measurement->open_tids);
    free(measurement);
    return status;
}

void measurement_keep_off(struct measurement *measurement, pid_t pid)
{
    struct placement *placement = measurement->placement;
    struct cpu_mask cpus;

    if (!cpu_mask_get_affinity(pid, &cpus) &&
        cpu_mask_count(&cpus) < cpu_mask_count(&placement->topology.allowed))
        placement_keep_off(placement, &cpus);
}

struct targets *measurement_targets(struct measurement *measurement)
{
    return &measurement->targets;
}

struct loop_sampling *measurement_sampling(const struct measurement *measurement)
{
    return measurement->sampling;
}

uint64_t measurement_attached_ns(const struct measurement *measurement)
{
    return measurement->tracer ? tracer_attached_ns(measurement->tracer) : 0;
}

const char *measurement_source_names(const struct measurement *measurement)
{
    return source_set_names(&measurement->sources);
}

const char *measurement_awaited(const struct measurement *measurement)
{
    return source_set_awaited(&measurement->sources);
}

int measurement_check_silence(const struct measurement *measurement, const char *target)
{
    return source_set_check_silence(&measurement->sources, target);
}

struct placement *measurement_placement(const struct measurement *measurement)
{
    return measurement->placement;
}

int measurement_add_own_process(struct measurement *measurement, pid_t pid)
{
    return measurement->tracer ? tracer_add_own_process(measurement->tracer, pid) : 0;
}
