/* Adds events, their durations and the CPU's meters to a thread's counts. */
#pragma once

#include "store_order.h"
#include "threads.bpf.h"

#define NO_HISTOGRAM COUNT_HISTOGRAMS
#define NMI_HANDLERS 8
#define CURRENT_CPU 0xffffffffULL

const volatile bool timing;
const volatile bool keeps_histograms;
const volatile bool verifying;
const volatile __u32 meter_count; /* the first so many of enum count_meter are read */

/* Only its own thread writes an entry, and events that nest have different keys: no atomics. */
struct counts_table {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, struct count_key);
    __type(value, struct count_value);
};
struct counts_table counts SEC(".maps");
struct counts_table cpu_counts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, COUNT_HISTOGRAMS);
    __type(key, __u32);
    __type(value, struct count_durations);
} histograms SEC(".maps");

struct perf_events {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
};
struct perf_events instructions SEC(".maps");
struct perf_events cycles SEC(".maps");

struct cpu_state {
    struct count_owed owed[COUNT_OWED_SLOTS];
    __u64 meters[COUNT_METERS]; /* at the last settling */
    __u64 nmi_handlers[NMI_HANDLERS];
    struct count_value deferred_nmis;
    __u32 nmi_handler_count;
    volatile __u32 settling;
    volatile __u32 caller; /* the running thread's serial number, from its first syscall on */
    volatile __u32 syscall_mark;
    /* A syscall that stays on its CPU is timed here, which spares finding its thread. */
    struct frame syscall;
    volatile __u64 accounted_ns; /* as a thread's */
} __attribute__((aligned(128))); /* so that no two CPUs share a cache line */

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_state);
} cpu_states SEC(".maps");

static __always_inline struct cpu_state *this_cpu(void)
{
    return bpf_map_lookup_elem(&cpu_states, &(__u32){bpf_get_smp_processor_id()});
}

static __always_inline struct count_key key_of(__u32 owner, enum count_group group, __u64 id,
                                               __u32 tag)
{
    return (struct count_key){owner, group << 24 | (id < COUNT_ID_LIMIT ? id : COUNT_ID_LIMIT),
                              tag};
}

/* False if the table is full. */
static __always_inline bool add_to(void *table, const struct count_key *key, __u64 count,
                                   __u64 user)
{
    struct count_value *value = bpf_map_lookup_elem(table, key);

    if (value) {
        value->count += count;
        value->user += user;
        return true;
    }
    struct count_value first = {.count = count, .user = user};
    if (!bpf_map_update_elem(table, key, &first, BPF_NOEXIST))
        return true;
    atomic_add(&status.dropped_events, 1);
    return false;
}

static __noinline void add_to_histogram(__u32 histogram, __u64 ns)
{
    struct count_durations *durations = bpf_map_lookup_elem(&histograms, &histogram);
    __u32 bucket = 0;

    if (!durations)
        return;
    while (bucket < COUNT_BUCKETS - 1 && ns > 1000ULL << bucket)
        bucket++;
    durations->buckets[bucket]++;
    durations->sum_ns += ns;
}

static __always_inline void add_ns(const struct count_key *key, __u64 ns)
{
    struct count_value *value = bpf_map_lookup_elem(&counts, key);

    if (value)
        value->ns += ns;
}

/* Leaves it without a key, since the table forgets threads that have ended. */
static __noinline void pay(struct count_owed *owed)
{
    if (!owed->key.owner)
        return;
    struct count_value *value = bpf_map_lookup_elem(&counts, &owed->key);

    owed->version++;
    barrier();
    if (value) {
        value->count += owed->count;
        value->user += owed->count;
        value->ns += owed->ns;
    }
    owed->count = owed->ns = 0;
    owed->key.owner = 0;
    barrier();
    owed->version++;
}

/* Global, so that the verifier walks it once. */
__noinline int pay_all(void)
{
    struct cpu_state *cpu = this_cpu();

    for (int slot = 0; cpu && slot < COUNT_OWED_SLOTS; slot++)
        pay(&cpu->owed[slot]);
    return 0;
}

static __always_inline void add_time(struct thread *thread, const struct count_key *key, __u64 ns)
{
    struct cpu_state *cpu = this_cpu();

    add_ns(key, ns);
    atomic_add(&thread->accounted_ns, ns);
    if (cpu)
        atomic_add(&cpu->accounted_ns, ns);
}

/* Gives the time of a frame that ends now, without that of the frames inside it. */
static __always_inline __u64 end_frame(struct frame *frame, const volatile __u64 *accounted_ns)
{
    __u64 nested_ns = *accounted_ns - frame->accounted_ns;
    __u64 whole_ns = bpf_ktime_get_ns() - frame->start_ns;

    frame->start_ns = 0;
    return whole_ns > nested_ns ? whole_ns - nested_ns : 0;
}

static __always_inline void open_frame(struct thread *thread, enum level level,
                                       const struct count_key *key, __u32 histogram)
{
    struct frame *frame = &thread->frames[level];

    if (!timing)
        return;
    frame->key = *key;
    frame->histogram = histogram;
    frame->start_ns = bpf_ktime_get_ns();
    frame->accounted_ns = thread->accounted_ns;
}

static __always_inline void close_frame(struct task_struct *task, enum level level)
{
    struct thread *thread = timing && counting ? find_thread(task) : NULL;

    if (!thread || !thread->frames[level].start_ns)
        return;
    struct frame *frame = &thread->frames[level];
    __u64 own_ns = end_frame(frame, &thread->accounted_ns);

    add_time(thread, &frame->key, own_ns);
    if (keeps_histograms && TASK_FIELD(task, pid))
        add_to_histogram(frame->histogram, own_ns);
}

/* 0 if the counter is not on the PMU all of the time. */
static __always_inline __u64 read_pmu(void *events)
{
    struct bpf_perf_event_value value;

    if (!bpf_perf_event_read_value(events, CURRENT_CPU, &value, sizeof(value)) &&
        value.running == value.enabled)
        return value.counter + 1;
    atomic_add(&status.unreadable_meters, 1);
    return 0;
}

static __always_inline void settle_meter(struct cpu_state *cpu, __u32 serial,
                                         enum count_meter meter, __u64 now)
{
    struct count_key key = key_of(serial, COUNT_METER, meter, 0);
    __u64 before = cpu->meters[meter];

    cpu->meters[meter] = now;
    if (serial && before && now > before)
        add_to(&counts, &key, now - before, false);
}

/* Gives what this CPU's meters gained since the last call to a thread, or to nobody (0). */
static __noinline void settle_meters(__u32 serial)
{
    struct cpu_state *cpu = meter_count ? this_cpu() : NULL;

    if (!cpu || cpu->settling)
        return;
    cpu->settling = 1;
    settle_meter(cpu, serial, COUNT_CPU_NS, bpf_ktime_get_ns());
    if (meter_count == COUNT_METERS) {
        settle_meter(cpu, serial, COUNT_INSTRUCTIONS, read_pmu(&instructions));
        settle_meter(cpu, serial, COUNT_CYCLES, read_pmu(&cycles));
    }
    cpu->settling = 0;
}
