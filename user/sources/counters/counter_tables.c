/* Reads the counter's tables out of the kernel. */
#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "sources/counters/counter_internal.h"

#define BATCH 512
/* A CPU needs nanoseconds to move counts, unless its hypervisor takes it away just then. */
#define SETTLE_ATTEMPTS 100
#define SETTLE_NS NS_PER_MS
/* A process that has ended leaves some dozens of entries: collect at about an eighth full. */
#define CROWDED_AT_ENTRIES_PER_DEATH 256

_Static_assert(COUNT_BUCKETS == DURATION_BUCKETS, "the buckets are copied one to one");

typedef int entry_reader(void *context, const void *key, const void *value);

/* A batch takes whole buckets, so no entry is missed or repeated while the table changes. */
static int each_entry(const struct bpf_map *map, entry_reader *read_entry, void *context)
{
    size_t key_size = bpf_map__key_size(map);
    size_t value_size = bpf_map__value_size(map);
    char *values = malloc(BATCH * (key_size + value_size));
    uint32_t position = 0;
    int error = 0;

    if (!values)
        return -ENOMEM;
    char *keys = values + BATCH * value_size;
    for (bool first = true, last = false; !last && !error; first = false) {
        uint32_t count = BATCH;
        int outcome = bpf_map_lookup_batch(bpf_map__fd(map), first ? NULL : &position, &position,
                                           keys, values, &count, NULL);

        last = outcome == -ENOENT;
        error = last ? 0 : outcome;
        for (uint32_t i = 0; i < count && !error; i++)
            error = read_entry(context, keys + i * key_size, values + i * value_size);
    }
    free(values);
    return error;
}

struct collection {
    struct counter_session *counter;
    struct map identities;
    VECTOR(struct count_key) finished_keys;
    VECTOR(uint32_t) finished_serials;
    counter_visitor *visit;
    void *context;
};

static int read_identity(void *context, const void *key, const void *value)
{
    struct collection *collection = context;
    struct count_identity *identity = map_insert(&collection->identities, key);

    if (!identity)
        return -ENOMEM;
    memcpy(identity, value, sizeof(*identity));
    identity->comm[sizeof(identity->comm) - 1] = '\0';
    return identity->is_dead ? vector_push(&collection->finished_serials, *(const uint32_t *)key)
                             : 0;
}

static struct counted_task task_of(const struct count_identity *identity, uint32_t serial)
{
    bool is_idle = identity->process == IDLE_PROCESS_ID;
    const char *comm = identity->is_leader ? identity->comm : identity->leader_comm;

    return (struct counted_task){
        .process_id = identity->process,
        .thread_id = serial,
        /* After an exec from a thread, the process has had two leaders. */
        .comm_rank = identity->is_leader ? 1ULL + identity->exec_count : 0,
        .comm = is_idle ? "idle" : comm,
        .thread_comm = identity->comm,
        .pid = identity->pid,
        .tid = identity->tid,
        .cgroup_id = identity->cgroup_id,
        .has_ended = identity->is_dead,
    };
}

static int read_count(void *context, const void *key_bytes, const void *value_bytes)
{
    struct collection *collection = context;
    struct counter_session *counter = collection->counter;
    const struct count_key *key = key_bytes;
    const struct count_value *now = value_bytes;
    const struct count_identity *identity = map_find(&collection->identities, &key->owner);

    if (!identity) /* a thread that began just now waits for the next collection */
        return 0;
    struct count_value *before = map_insert(&counter->collected, key);
    struct event_name name = counter_name_of(counter, key);
    if (!before || !name.text ||
        (identity->is_dead && vector_push(&collection->finished_keys, *key)))
        return -ENOMEM;
    /* The table can be behind an earlier reading, which had what a CPU owed to it. */
    struct tally_entry gain = {name.text, SATURATING_SUB(now->count, before->count),
                               SATURATING_SUB(now->user, before->user),
                               SATURATING_SUB(now->ns, before->ns), name.class};
    gain.user = MIN(gain.user, gain.count); /* the two were read an instant apart */
    *before = (struct count_value){before->count + gain.count, before->user + gain.user,
                                   before->ns + gain.ns};
    if (!gain.count && !gain.ns)
        return 0;
    struct counted_task task = task_of(identity, key->owner);
    return collection->visit(collection->context, &task, &gain);
}

static uint32_t settled_version(const struct count_owed *owed)
{
    uint32_t version = __atomic_load_n(&owed->version, __ATOMIC_ACQUIRE);

    for (int attempt = 0; version % 2 && attempt < SETTLE_ATTEMPTS; attempt++) {
        clock_sleep_ns(SETTLE_NS);
        version = __atomic_load_n(&owed->version, __ATOMIC_ACQUIRE);
    }
    return version;
}

/* What moves to the table meanwhile is left to the walk of the table, which comes next. */
static int read_owed(struct collection *collection, const struct count_owed *shared)
{
    int table = bpf_map__fd(collection->counter->skeleton->maps.counts);
    uint32_t version = settled_version(shared);
    struct count_value value;

    if (version % 2 || !__atomic_load_n(&shared->key.owner, __ATOMIC_ACQUIRE))
        return 0;
    const struct count_owed owed = *shared;

    if (bpf_map_lookup_elem(table, &owed.key, &value) ||
        __atomic_load_n(&shared->version, __ATOMIC_ACQUIRE) != version)
        return 0;
    value =
        (struct count_value){value.count + owed.count, value.user + owed.count, value.ns + owed.ns};
    return read_count(collection, &owed.key, &value);
}

static int read_cpus(struct collection *collection)
{
    const struct mapped_array *states = &collection->counter->cpu_states;
    int error = 0;

    for (unsigned cpu = 0; cpu < states->count && !error; cpu++) {
        const struct count_owed *owed = mapped_array_at(states, cpu);

        for (int slot = 0; slot < COUNT_OWED_SLOTS && !error; slot++)
            error = read_owed(collection, &owed[slot]);
    }
    return error;
}

static int delete_all(const struct bpf_map *map, const void *keys, size_t count)
{
    uint32_t deleted = (uint32_t)count;

    return count ? bpf_map_delete_batch(bpf_map__fd(map), keys, &deleted, NULL) : 0;
}

int counter_collect(struct counter_session *counter, counter_visitor *visit, void *context)
{
    const struct count_bpf *skeleton = counter->skeleton;
    struct collection collection = {.counter = counter,
                                    .identities = MAP_OF(uint32_t, struct count_identity),
                                    .visit = visit,
                                    .context = context};

    counter->collected_deaths = skeleton->bss->status.deaths;
    /* In this order, the counts of a thread that reads as dead are final. */
    int error = each_entry(skeleton->maps.identities, read_identity, &collection);
    if (!error)
        error = read_cpus(&collection);
    if (!error)
        error = each_entry(skeleton->maps.counts, read_count, &collection);
    if (!error)
        error = delete_all(skeleton->maps.counts, collection.finished_keys.items,
                           collection.finished_keys.count);
    if (!error)
        error = delete_all(skeleton->maps.identities, collection.finished_serials.items,
                           collection.finished_serials.count);
    vector_for_each (key, &collection.finished_keys)
        map_remove(&counter->collected, key);
    vector_free(&collection.finished_keys);
    vector_free(&collection.finished_serials);
    map_free(&collection.identities);
    return error ? log_failure(error, "cannot collect the counts: %s", strerror(-error)) : 0;
}

bool counter_is_crowded(const struct counter_session *counter)
{
    uint64_t deaths = __atomic_load_n(&counter->skeleton->bss->status.deaths, __ATOMIC_RELAXED);

    return (deaths - counter->collected_deaths) * CROWDED_AT_ENTRIES_PER_DEATH >
           counter->options.table_size;
}

struct row_walk {
    struct counter_session *counter;
    int (*visit)(void *context, const struct counter_row *row);
    void *context;
};

static int read_row(void *context, const void *key_bytes, const void *value_bytes)
{
    const struct row_walk *walk = context;
    const struct count_key *key = key_bytes;
    const struct count_value *value = value_bytes;

    return walk->visit(walk->context, &(struct counter_row){counter_row_of(walk->counter, key),
                                                            value->count, (int)key->owner});
}

int counter_each_row(struct counter_session *counter,
                     int (*visit)(void *context, const struct counter_row *row), void *context)
{
    int error = each_entry(counter->skeleton->maps.cpu_counts, read_row,
                           &(struct row_walk){counter, visit, context});

    return error ? log_failure(error, "cannot read the counts by CPU: %s", strerror(-error)) : 0;
}

int counter_read_durations(const struct counter_session *counter, enum kind kind,
                           struct durations *durations)
{
    static const uint32_t histograms[] = {
        [KIND_TIMER] = COUNT_HISTOGRAM_TIMER,     [KIND_IRQ] = COUNT_HISTOGRAM_IRQ,
        [KIND_IPI] = COUNT_HISTOGRAM_IPI,         [KIND_NMI] = COUNT_HISTOGRAM_NMI,
        [KIND_SOFTIRQ] = COUNT_HISTOGRAM_SOFTIRQ, [KIND_PREEMPT] = COUNT_HISTOGRAM_PREEMPT};

    if ((size_t)kind >= ARRAY_SIZE(histograms))
        return -ENOENT;
    size_t cpus = (size_t)libbpf_num_possible_cpus();
    struct count_durations *by_cpu = calloc(cpus, sizeof(*by_cpu));
    int error = by_cpu ? bpf_map_lookup_elem(bpf_map__fd(counter->skeleton->maps.histograms),
                                             &histograms[kind], by_cpu)
                       : -ENOMEM;

    *durations = (struct durations){0};
    for (size_t cpu = 0; cpu < cpus && !error; cpu++) {
        for (int bucket = 0; bucket < COUNT_BUCKETS; bucket++)
            durations->buckets[bucket] += by_cpu[cpu].buckets[bucket];
        durations->sum_ns += by_cpu[cpu].sum_ns;
    }
    free(by_cpu);
    return error;
}
