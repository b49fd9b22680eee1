#include "sources/sampler/sampler.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "bpfload/kernel_btf.h"
#include "bpfload/loader.h"
#include "bpfload/refusal.h"
#include "bpfload/rings.h"
#include "bpfload/slim_btf.h"
#include "host/process_ids.h"
#include "host/small_file.h"
#include "sample_record.h"
#include "sources/sampler/sample_streams.h"
#include "sources/sampler/space_watch.h"

#include "sample.skel.h"

#define ROOT_PID_NAMESPACE 0xeffffffcU
#define ATTACH_ATTEMPTS 4
/* Reserved up front, so that a drain beside a measured loop does not have to map memory. */
#define EXPECTED_BATCH 4096

_Static_assert(SAMPLE_MAX_EVENTS == PROFILE_MAX_EVENTS, "the program keeps totals for each event");

struct batch_entry {
    uint64_t time_ns;
    size_t first_word;
};

struct sampler {
    struct sample_bpf *skeleton;
    struct rings *rings;
    struct space_watch *watch; /* NULL while only threads are sampled */
    struct cpu_mask online;
    struct perf_targets targets;
    struct sample_streams streams;
    VECTOR(uint64_t) batch_words;
    VECTOR(struct batch_entry) batch;
};

static int add_rings(struct sampler *sampler, size_t ring_bytes)
{
    VECTOR(uint32_t) indices = {0};
    int error = 0;

    sampler->rings = rings_new(bpf_map__fd(sampler->skeleton->maps.rings));
    cpu_mask_for_each (cpu, &sampler->online)
        error = error ?: vector_push(&indices, (uint32_t)cpu);
    /* A sample with its stack is a hundred times the size, so its rings get a larger total. */
    size_t sharers = sampler->streams.request.stacks ? howmany(indices.count, 4) : indices.count;
    if (!error && sampler->rings)
        error = rings_add(sampler->rings, indices.items, indices.count,
                          ring_bytes ?: rings_default_bytes(sharers));
    vector_free(&indices);
    return sampler->rings ? error : -ENOMEM;
}

static int load(struct sampler *sampler, const struct sampler_options *options)
{
    uint32_t namespace = process_own_pid_namespace();
    int possible_cpus = libbpf_num_possible_cpus();

    if (possible_cpus < 0)
        return possible_cpus;
    if (small_file_cpus(&sampler->online, "/sys/devices/system/cpu/online"))
        cpu_mask_get_affinity(0, &sampler->online);
    struct slim_btf types = slim_btf_open();
    struct sample_bpf *skeleton = sampler->skeleton =
        sample_bpf__open_opts(slim_btf_options(&types));
    int error = skeleton ? slim_btf_fill(&types, skeleton->obj) : -errno;

    kernel_btf_release();
    if (!skeleton) {
        slim_btf_close(&types);
        return error;
    }
    bool stacks = options->request.stacks;
    skeleton->rodata->pid_namespace = namespace == ROOT_PID_NAMESPACE ? 0 : namespace;
    skeleton->rodata->spare_ring = (uint32_t)cpu_mask_next(&sampler->online, -1);
    bpf_map__set_max_entries(skeleton->maps.rings, (uint32_t)possible_cpus);
    bpf_program__set_autoload(skeleton->progs.take_sample, !stacks);
    bpf_program__set_autoload(skeleton->progs.take_sample_with_stack, stacks);
    error = error ?: sample_bpf__load(skeleton);
    slim_btf_close(&types);
    if (error)
        return error;
    sampler->streams.program_fd = bpf_program__fd(stacks ? skeleton->progs.take_sample_with_stack
                                                         : skeleton->progs.take_sample);
    if (vector_reserve(&sampler->batch, EXPECTED_BATCH) ||
        vector_reserve(&sampler->batch_words, EXPECTED_BATCH * sizeof(struct sample_record) / 8))
        return -ENOMEM;
    return add_rings(sampler, options->ring_bytes);
}

int sampler_open(const struct sampler_options *options, struct sampler **sampler)
{
    struct sampler *made = calloc(1, sizeof(*made));

    if (!made)
        return log_failure(-ENOMEM, "out of memory");
    loader_prepare();
    if (options->events)
        made->streams.events = *options->events;
    made->streams.request = options->request;
    int error = sample_streams_plan(&made->streams);
    if (!error) {
        error = load(made, options);
        if (error)
            refusal_log(error);
    }
    if (error)
        sampler_close(made);
    else
        *sampler = made;
    return error;
}

void sampler_close(struct sampler *sampler)
{
    if (!sampler)
        return;
    sample_streams_truncate(&sampler->streams, 0);
    space_watch_close(sampler->watch);
    rings_free(sampler->rings);
    sample_bpf__destroy(sampler->skeleton);
    vector_free(&sampler->streams.list);
    vector_free(&sampler->targets.list);
    vector_free(&sampler->batch_words);
    vector_free(&sampler->batch);
    free(sampler);
}

_Static_assert(SAMPLER_PARTICIPANTS == SAMPLE_PARTICIPANTS, "the tag must hold each");

int sampler_add_thread(struct sampler *sampler, pid_t tid, unsigned participant)
{
    return sample_streams_add(&sampler->streams, &(struct perf_target){.tid = tid, .cpu = -1},
                              participant);
}

static int attach(struct sampler *sampler, bool whole_host)
{
    int error = 0;

    for (size_t i = 0; i < sampler->targets.list.count && !error; i++)
        error = sample_streams_add(&sampler->streams, &sampler->targets.list.items[i],
                                   PARTICIPANT_LOCAL);
    space_watch_close(sampler->watch);
    sampler->watch = NULL;
    return error
               ?: space_watch_open(whole_host ? NULL : &sampler->targets, &sampler->online,
                                   sampler->streams.request.data_addresses, &sampler->watch);
}

static bool has_new_threads(pid_t pid, const struct perf_targets *known)
{
    struct perf_targets now = {0};

    perf_targets_of_process(pid, false, &now);
    /* The list is in the order of birth. */
    pid_t youngest = now.list.count ? now.list.items[now.list.count - 1].tid : 0;
    vector_free(&now.list);
    vector_for_each (target, &known->list)
        if (target->tid == youngest)
            return false;
    return youngest != 0;
}

/* A thread born meanwhile may or may not have inherited the events; only a new start settles it. */
int sampler_add_process(struct sampler *sampler, pid_t pid, bool on_exec)
{
    size_t before = sampler->streams.list.count;

    for (int attempt = 1;; attempt++) {
        sample_streams_truncate(&sampler->streams, before);
        sampler->targets.list.count = 0;
        int error = perf_targets_of_process(pid, on_exec, &sampler->targets);
        if (error)
            return log_failure(error, "cannot list the threads of process %d: %s", pid,
                               strerror(-error));
        error = attach(sampler, false);
        if (error || !has_new_threads(pid, &sampler->targets))
            return error;
        if (attempt == ATTACH_ATTEMPTS) {
            log_warning("process %d keeps starting threads; one or two may go unsampled", pid);
            return 0;
        }
    }
}

int sampler_add_cpus(struct sampler *sampler, const struct cpu_mask *cpus)
{
    sampler->targets.list.count = 0;
    cpu_mask_for_each (cpu, cpus) {
        if (!cpu_mask_has(&sampler->online, cpu))
            return log_failure(-ENODEV, "CPU %d is not online; this host has %s", cpu,
                               cpu_mask_format(&sampler->online, (char[256]){0}, 256));
        if (vector_push(&sampler->targets.list, (struct perf_target){.tid = -1, .cpu = cpu}))
            return log_failure(-ENOMEM, "out of memory");
    }
    return attach(sampler, true);
}

const struct perf_targets *sampler_targets(const struct sampler *sampler)
{
    return &sampler->targets;
}

void sampler_enable(struct sampler *sampler, bool enable)
{
    sample_streams_enable(&sampler->streams, enable);
}

void sampler_vary(struct sampler *sampler)
{
    sample_streams_vary(&sampler->streams);
}

static int add_to_batch(void *context, const void *record, size_t size)
{
    struct sampler *sampler = context;
    struct batch_entry entry = {((const struct sample_record *)record)->time_ns,
                                sampler->batch_words.count};
    size_t words = howmany(size, sizeof(uint64_t));

    if (vector_reserve(&sampler->batch_words, entry.first_word + words))
        return -ENOMEM;
    memcpy(sampler->batch_words.items + entry.first_word, record, size);
    sampler->batch_words.count += words;
    return vector_push(&sampler->batch, entry);
}

static int compare_entries(const void *left, const void *right)
{
    return COMPARE(((const struct batch_entry *)left)->time_ns,
                   ((const struct batch_entry *)right)->time_ns);
}

static void decode_stack(const struct stack_record *record, struct raw_sample *sample)
{
    const uint64_t *words = (const uint64_t *)record->words;

    sample->kernel_chain = words;
    sample->kernel_chain_length = record->kernel_depth;
    sample->user = (struct user_stack){
        .registers = {record->user_ip, record->user_stack, record->user_frame, record->user_link},
        .chain = words + record->kernel_depth,
        .chain_length = record->user_depth,
        .bytes = (const unsigned char *)(words + record->kernel_depth + record->user_depth),
        .bytes_address = record->user_stack - record->user_stack % SAMPLE_STACK_CHUNK,
        .byte_count = record->stack_bytes,
    };
}

static int deliver_sample(struct sampler *sampler, const struct sample_record *record,
                          const struct sample_consumer *consumer)
{
    const struct pmu_event *event = &sampler->streams.events.list[record->tag.event];
    struct raw_sample sample = {
        .time_ns = record->time_ns,
        .ip = record->ip,
        .weight = record->tag.thinning ?: MAX(record->period, 1),
        .data_address = record->data_address,
        .data_source = record->data_source,
        .latency = record->latency,
        .pid = record->pid,
        .tid = record->tid,
        .cpu = record->cpu,
        .event = record->tag.event,
        .participant = record->tag.flags & TAG_PARTICIPANT,
        .in_kernel = record->flags & SAMPLE_KERNEL,
        .exact = record->flags & SAMPLE_EXACT,
        .comm = record->comm,
    };

    if (record->tag.stream < sampler->streams.list.count)
        sampler->streams.list.items[record->tag.stream].samples_since_draw++;
    if (sample.in_kernel ? event->user_only : event->kernel_only)
        return 0;
    if (sampler->streams.request.stacks)
        decode_stack((const struct stack_record *)record, &sample);
    int error = record->flags & SAMPLE_PICKED ? consumer->on_sample(consumer->context, &sample) : 0;
    sample.is_control = record->flags & SAMPLE_CONTROL;
    return !error && sample.is_control ? consumer->on_sample(consumer->context, &sample) : error;
}

static int deliver_changes(struct sampler *sampler, uint64_t until_ns,
                           const struct sample_consumer *consumer)
{
    const struct space_change *change = NULL;
    int error = 0;

    while (!error && sampler->watch && (change = space_watch_next(sampler->watch, until_ns)))
        error = consumer->on_change(consumer->context, change);
    return error;
}

/* The changes are collected second, so that each one before a sample of the batch is among them. */
long sampler_drain(struct sampler *sampler, const struct sample_consumer *consumer)
{
    uint64_t start_ns = clock_now_ns();

    sampler->batch.count = sampler->batch_words.count = 0;
    long count = rings_drain(sampler->rings, add_to_batch, sampler);
    if (count < 0 || (sampler->watch && space_watch_collect(sampler->watch)))
        return log_failure(-ENOMEM, "out of memory");
    vector_sort(&sampler->batch, compare_entries);
    vector_for_each (entry, &sampler->batch) {
        const void *record = sampler->batch_words.items + entry->first_word;
        int error = deliver_changes(sampler, entry->time_ns, consumer)
                        ?: deliver_sample(sampler, record, consumer);

        if (error)
            return error;
    }
    return deliver_changes(sampler, start_ns, consumer) ?: count;
}

size_t sampler_event_count(const struct sampler *sampler)
{
    return sampler->streams.events.count;
}

const struct pmu_event *sampler_event(const struct sampler *sampler, size_t index)
{
    return &sampler->streams.events.list[index];
}

struct profile_event sampler_describe(const struct sampler *sampler, size_t index)
{
    const struct sample_totals *totals = &sampler->skeleton->bss->totals[index];
    struct profile_event event = sample_streams_describe(&sampler->streams, index);

    for (int participant = 0; participant < SAMPLE_PARTICIPANTS; participant++)
        event.lost += totals->lost[participant];
    event.throttles = totals->throttles;
    return event;
}

struct profile_event sampler_read(const struct sampler *sampler, size_t index)
{
    struct profile_event event = sampler_describe(sampler, index);
    struct perf_reading reading = sample_streams_read(&sampler->streams, index);

    event.counted = reading.value;
    event.enabled_ns = reading.enabled_ns;
    event.running_ns = MIN(reading.running_ns, reading.enabled_ns);
    return event;
}

uint64_t sampler_lost_samples(const struct sampler *sampler, unsigned participant)
{
    uint64_t lost = 0;

    for (size_t i = 0; i < sampler->streams.events.count; i++)
        lost += sampler->skeleton->bss->totals[i].lost[participant];
    return lost;
}

uint64_t sampler_lost_changes(const struct sampler *sampler)
{
    return sampler->watch ? space_watch_lost(sampler->watch) : 0;
}
