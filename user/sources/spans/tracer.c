#include "sources/spans/tracer.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "bpfload/kernel_btf.h"
#include "bpfload/refusal.h"
#include "bpfload/slim_btf.h"
#include "host/process_ids.h"
#include "sources/spans/call_classes.h"
#include "sources/spans/tracer_internal.h"

#define ROOT_PID_NAMESPACE 0xeffffffcU
#define DEFAULT_MAX_THREADS 64
#define STACK_TABLE_SIZE 8192
#define DEFAULT_LOG_BYTES (48U << 20)
/* A queue then holds what comes between two drains, which aim to find a ring a fifth full. */
#define QUEUES_TO_A_RING 4

static void configure(struct tracer *tracer, uint32_t possible_cpus)
{
    const struct tracer_options *options = &tracer->options;
    struct spans_bpf *skeleton = tracer->skeleton;
    uint32_t threads = options->max_threads ? (uint32_t)options->max_threads : DEFAULT_MAX_THREADS;
    uint32_t pid_namespace = process_own_pid_namespace();
    const struct cpu_variables variables = kernel_cpu_variables();

    skeleton->rodata->settings = (struct span_settings){
        .min_span_ns = options->min_span_ns,
        .pid_namespace = pid_namespace,
        .shared_ring = possible_cpus,
        .in_root_namespace = pid_namespace == ROOT_PID_NAMESPACE || !pid_namespace,
        .own_pid = (uint32_t)getpid(),
        .preempt_count_offset = variables.preempt_count,
        .steal_offset = variables.steal_ns,
        .huge_faults_offset = variables.huge_faults,
        .interrupted_registers_offset = variables.interrupted_registers,
        .tick_timer_offset = variables.tick_timer,
        .times_every_interrupt = options->times_every_interrupt,
        .request_argument = kernel_tracepoint_arguments("block_rq_issue") > 1,
        .sees_syscalls = options->sources & SOURCE_SYSCALL,
        .follows_turns = options->on_call != NULL,
        .skip_sleeps = options->skip_sleeps,
        .min_poll_ns = options->min_poll_ns,
        .skip_empty_polls = options->skip_empty_polls,
        .stacks = options->stacks,
    };
    skeleton->bss->targets.recorded_from_ns = options->min_span_ns;
    for (int number = 0; number < SPAN_CALLS; number++)
        skeleton->rodata->settings.call_classes[number] = call_class_of(number);
    cpu_logs_plan(&tracer->logs, skeleton, options->sources,
                  options->log_bytes ?: DEFAULT_LOG_BYTES);
    tracer->decoder.logs = &tracer->logs;
    tracer->ring_bytes =
        options->ring_bytes ?: rings_default_bytes((size_t)cpu_mask_count(&options->cpus) + 1);
    if (options->sources & SOURCE_SYSCALL && !options->stacks)
        syscall_queues_plan(&tracer->syscalls, skeleton, &options->cpus,
                            tracer->ring_bytes / QUEUES_TO_A_RING);
    bpf_map__set_max_entries(skeleton->maps.cpus, possible_cpus);
    bpf_map__set_max_entries(skeleton->maps.rings, possible_cpus + 1);
    bpf_map__set_max_entries(skeleton->maps.threads, threads);
    bpf_map__set_max_entries(skeleton->maps.participant_of, threads + possible_cpus);
    bpf_map__set_max_entries(skeleton->maps.stacks, options->stacks ? STACK_TABLE_SIZE : 1);
}

static int open_rings(struct tracer *tracer, uint32_t possible_cpus)
{
    VECTOR(uint32_t) indices = {0};
    int error = vector_push(&indices, possible_cpus);

    cpu_mask_for_each (cpu, &tracer->options.cpus)
        if (!error && (uint32_t)cpu < possible_cpus)
            error = vector_push(&indices, (uint32_t)cpu);
    tracer->rings = rings_new(bpf_map__fd(tracer->skeleton->maps.rings));
    if (!error && tracer->rings)
        error = rings_add(tracer->rings, indices.items, indices.count, tracer->ring_bytes);
    vector_free(&indices);
    return tracer->rings ? error : -ENOMEM;
}

/* Spans are matched to iterations by time, so the kernel's clock must be ours. */
static bool clocks_agree(struct tracer *tracer)
{
    LIBBPF_OPTS(bpf_test_run_opts, run);

    tracer->clock_offset_ns = process_own_clock_offset_ns();
    uint64_t before = clock_now_ns();
    int error = bpf_prog_test_run_opts(bpf_program__fd(tracer->skeleton->progs.answer_time), &run);
    uint64_t after = clock_now_ns();
    uint64_t kernel_ns = tracer->skeleton->bss->query.now_ns + (uint64_t)tracer->clock_offset_ns;

    return !error && before <= kernel_ns && kernel_ns <= after;
}

/* An idle CPU besides this one, or -1. */
static int second_cpu(const struct tracer_options *options)
{
    if (options->cpus_are_idle)
        cpu_mask_for_each (cpu, &options->cpus)
            if (cpu != sched_getcpu())
                return cpu;
    return -1;
}

static int load(struct tracer *tracer, uint32_t possible_cpus)
{
    struct slim_btf shortcut = slim_btf_open();
    const struct bpf_object_open_opts *opening = slim_btf_options(&shortcut);

    tracer->skeleton = spans_bpf__open_opts(opening);
    int error = tracer->skeleton ? slim_btf_fill(&shortcut, tracer->skeleton->obj) : -errno;
    if (!error && tracer->skeleton) {
        span_decoder_init(&tracer->decoder, tracer->skeleton, &tracer->options);
        configure(tracer, possible_cpus);
        error = span_programs_choose(tracer->skeleton, &tracer->options, &tracer->programs);
    }
    kernel_btf_release();
    if (!error && tracer->skeleton) {
        int cpu = second_cpu(&tracer->options);

        error = cpu < 0 ? spans_bpf__load(tracer->skeleton)
                        : split_load(&tracer->split, tracer->skeleton->skeleton, opening, cpu);
    }
    slim_btf_close(&shortcut);
    return error;
}

static int start(struct tracer *tracer)
{
    int possible_cpus = libbpf_num_possible_cpus();
    int error = possible_cpus < 0 ? possible_cpus : load(tracer, (uint32_t)possible_cpus);

    error = error ?: cpu_logs_map(&tracer->logs, tracer->skeleton);
    error = error
                ?: mapped_array_open(&tracer->fronts, tracer->skeleton->maps.cpus,
                                     PROT_READ | PROT_WRITE);
    error = error
                ?: syscall_queues_open(&tracer->syscalls, tracer->skeleton, &tracer->fronts,
                                       &tracer->options.cpus);
    if (!error && !tracer->options.load_only)
        error = span_programs_attach(tracer->skeleton, &tracer->programs);
    tracer->attached_ns = clock_now_ns();
    /* Last, so that its wait for the kernel passes while the attachments settle. */
    error = error ?: open_rings(tracer, (uint32_t)possible_cpus);
    return error ?: tracer_add_own_process(tracer, getpid());
}

uint64_t tracer_attached_ns(const struct tracer *tracer)
{
    return tracer->attached_ns;
}

int tracer_open(const struct tracer_options *options, struct tracer **opened,
                struct failure *failure)
{
    struct tracer *tracer = calloc(1, sizeof(*tracer));
    int error = -ENOMEM;

    loader_prepare();
    if (tracer) {
        tracer->options = *options;
        tracer->options.sources |= SOURCE_SCHED;
        error = start(tracer) ?: limits_check_spare_files();
    }
    if (error)
        refusal_explain(failure, error);
    else if (!clocks_agree(tracer))
        error = failure_set(
            failure, -ETIME,
            "the kernel's CLOCK_MONOTONIC differs from this process's: run whylat without "
            "a faked clock, and with /proc mounted");
    if (error) {
        tracer_close(tracer);
        tracer = NULL;
    } else {
        tracer->last_drain_ns = clock_now_ns();
    }
    *opened = tracer;
    return error;
}

void tracer_close(struct tracer *tracer)
{
    if (!tracer)
        return;
    fault_events_close(&tracer->thread_faults);
    fault_events_close(&tracer->cpu_faults);
    rings_free(tracer->rings);
    syscall_queues_close(&tracer->syscalls);
    mapped_array_close(&tracer->fronts);
    cpu_logs_close(&tracer->logs);
    span_decoder_free(&tracer->decoder);
    span_programs_detach(&tracer->programs);
    spans_bpf__destroy(tracer->skeleton);
    split_load_close(&tracer->split);
    free(tracer);
}

/* Without fault events the rest still works; the next drain says what is missing. */
static void add_fault_events(struct tracer *tracer, struct fault_events *events, pid_t tid, int cpu)
{
    if (!(tracer->options.sources & SOURCE_FAULT))
        return;
    int error = fault_events_add(events, tracer->skeleton, tid, cpu);
    bool gone = error == -ENODEV || error == -ESRCH;
    if (error && !gone)
        tracer->fault_error = error;
}

int tracer_refresh_cpus(struct tracer *tracer)
{
    const struct span_targets *targets = &tracer->skeleton->bss->targets;
    struct fault_events stale = tracer->cpu_faults;

    if (!targets->has_processes && !targets->has_cgroups && !targets->has_cpus)
        return 0;
    tracer->cpu_faults = (struct fault_events){0};
    cpu_mask_for_each (cpu, &tracer->options.cpus)
        add_fault_events(tracer, &tracer->cpu_faults, -1, cpu);
    fault_events_close(&stale);
    return 0;
}

static int add_target(struct tracer *tracer, struct target_key key, uint32_t participant)
{
    struct span_targets *targets = &tracer->skeleton->bss->targets;
    int error = bpf_map_update_elem(bpf_map__fd(tracer->skeleton->maps.participant_of), &key,
                                    &participant, BPF_ANY);

    if (error)
        return log_failure(error, "cannot trace one more target: %s",
                           error == -E2BIG ? "the table is full; name fewer" : strerror(-error));
    tracer->has_participant[participant] = true;
    targets->has_threads |= key.type == TARGET_THREAD;
    targets->has_processes |= key.type == TARGET_PROCESS;
    targets->has_cgroups |= key.type == TARGET_CGROUP;
    targets->has_cpus |= key.type == TARGET_CPU;
    __atomic_add_fetch(&targets->generation, 1, __ATOMIC_RELEASE);
    if (key.type == TARGET_THREAD)
        add_fault_events(tracer, &tracer->thread_faults, (pid_t)key.id, -1);
    else if (!tracer->cpu_faults.fds.count)
        return tracer_refresh_cpus(tracer);
    return 0;
}

int tracer_add_thread(struct tracer *tracer, pid_t tid, unsigned participant)
{
    return add_target(tracer, (struct target_key){(uint32_t)tid, TARGET_THREAD}, participant);
}

int tracer_add_process(struct tracer *tracer, pid_t pid)
{
    return add_target(tracer, (struct target_key){(uint32_t)pid, TARGET_PROCESS},
                      PARTICIPANT_LOCAL);
}

int tracer_replace_cgroup(struct tracer *tracer, uint64_t old_id, uint64_t id)
{
    if (old_id)
        bpf_map_delete_elem(bpf_map__fd(tracer->skeleton->maps.participant_of),
                            &(struct target_key){(uint32_t)old_id, TARGET_CGROUP});
    return id ? add_target(tracer, (struct target_key){(uint32_t)id, TARGET_CGROUP},
                           PARTICIPANT_LOCAL)
              : 0;
}

int tracer_add_cpus(struct tracer *tracer, const struct cpu_mask *cpus)
{
    int error = 0;

    cpu_mask_for_each (cpu, cpus)
        if (!error)
            error = add_target(tracer, (struct target_key){(uint32_t)cpu, TARGET_CPU},
                               PARTICIPANT_LOCAL);
    return error;
}

int tracer_add_own_process(struct tracer *tracer, pid_t pid)
{
    return vector_push(&tracer->decoder.own_pids, (uint32_t)pid);
}

void tracer_ignore_calls(struct tracer *tracer)
{
    tracer->skeleton->bss->targets.ignores_turns = true;
}
