#include "sources/spans/syscall_queues.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/macros.h"
#include "bpfload/loader.h"
#include "spans.skel.h"

/* Elsewhere stores can pass each other, and before Linux 6.15 BPF has no cheap way to stop that. */
#if defined(__x86_64__)
#define STORES_KEEP_ORDER true
#else
#define STORES_KEEP_ORDER false
#endif
#define ENTRIES_AT_ONCE 1024 /* that are given back during a drain */

void syscall_queues_plan(struct syscall_queues *queues, struct spans_bpf *skeleton,
                         const struct cpu_mask *cpus, size_t bytes)
{
    uint32_t count = (uint32_t)cpu_mask_count(cpus);

    *queues = (struct syscall_queues){0};
    if (!STORES_KEEP_ORDER || !count || bytes < sizeof(struct record_head))
        return;
    for (queues->size = 1; 2 * sizeof(struct record_head) * queues->size <= bytes;)
        queues->size *= 2;
    cpu_mask_for_each (cpu, cpus)
        queues->cpu_count = (unsigned)cpu + 1;
    queues->entry_bytes = sizeof(struct record_head) * queues->size * count;
    skeleton->rodata->settings.syscall_queue_size = queues->size;
    bpf_map__set_max_entries(skeleton->maps.syscall_queues, queues->cpu_count);
    bpf_map__set_max_entries(skeleton->maps.queued_syscalls, queues->size * count);
}

int syscall_queues_open(struct syscall_queues *queues, const struct spans_bpf *skeleton,
                        const struct cpu_mask *cpus)
{
    uint64_t first = 0;
    int error = 0;

    if (!queues->size)
        return 0;
    queues->cursors = calloc(queues->cpu_count, sizeof(*queues->cursors));
    queues->entries = loader_mmap(skeleton->maps.queued_syscalls, PROT_READ, &error);
    queues->shared = loader_mmap(skeleton->maps.syscall_queues, PROT_READ | PROT_WRITE, &error);
    if (error || !queues->cursors)
        return error ?: -ENOMEM;
    cpu_mask_for_each (cpu, cpus) {
        queues->shared[cpu].first = first;
        queues->shared[cpu].limit = queues->size;
        first += queues->size;
    }
    return 0;
}

void syscall_queues_close(struct syscall_queues *queues)
{
    if (queues->entries)
        munmap((void *)queues->entries, queues->entry_bytes);
    if (queues->shared)
        munmap(queues->shared, sizeof(*queues->shared) * queues->cpu_count);
    free(queues->cursors);
    *queues = (struct syscall_queues){0};
}

size_t syscall_queues_look(struct syscall_queues *queues)
{
    size_t longest = 0;

    for (unsigned cpu = 0; cpu < queues->cpu_count; cpu++) {
        struct syscall_cursor *cursor = &queues->cursors[cpu];

        cursor->head = __atomic_load_n(&queues->shared[cpu].head, __ATOMIC_ACQUIRE);
        longest = MAX(longest, (size_t)(cursor->head - cursor->taken));
    }
    return longest;
}

static void give_room_back(struct syscall_queues *queues, unsigned cpu)
{
    __u64 *limit = &queues->shared[cpu].limit;
    uint64_t raised = queues->cursors[cpu].taken + queues->size;

    /* A needless store would take the line from that CPU's cache. */
    if (*limit && *limit != raised)
        __atomic_store_n(limit, raised, __ATOMIC_RELEASE);
}

static int take_until(struct syscall_queues *queues, unsigned cpu, uint64_t head, uint64_t end_ns,
                      syscall_taker *take, void *context)
{
    const struct record_head *entries = queues->entries + queues->shared[cpu].first;
    struct syscall_cursor *cursor = &queues->cursors[cpu];
    int error = 0;

    while (cursor->taken < head && !error) {
        const struct record_head *entry = &entries[cursor->taken & (queues->size - 1)];

        if (entry->end_ns > end_ns)
            break;
        error = take(context, entry);
        if (++cursor->taken % ENTRIES_AT_ONCE == 0)
            give_room_back(queues, cpu);
    }
    return error;
}

int syscall_queues_take(struct syscall_queues *queues, unsigned cpu, uint64_t end_ns,
                        syscall_taker *take, void *context)
{
    if (cpu >= queues->cpu_count)
        return 0;
    struct syscall_cursor *cursor = &queues->cursors[cpu];
    int error = take_until(queues, cpu, cursor->head, end_ns, take, context);

    if (error || cursor->taken < cursor->head)
        return error;
    /* The ring's record may be younger than the drain, and so may syscalls that come before it. */
    return take_until(queues, cpu, __atomic_load_n(&queues->shared[cpu].head, __ATOMIC_ACQUIRE),
                      end_ns, take, context);
}

int syscall_queues_empty(struct syscall_queues *queues, syscall_taker *take, void *context)
{
    int error = 0;

    for (unsigned cpu = 0; cpu < queues->cpu_count && !error; cpu++) {
        error = take_until(queues, cpu, queues->cursors[cpu].head, UINT64_MAX, take, context);
        give_room_back(queues, cpu);
    }
    return error;
}

uint64_t syscall_queues_written(const struct syscall_queues *queues)
{
    uint64_t sum = 0;

    for (unsigned cpu = 0; cpu < queues->cpu_count; cpu++)
        sum += __atomic_load_n(&queues->shared[cpu].head, __ATOMIC_ACQUIRE);
    return sum;
}
