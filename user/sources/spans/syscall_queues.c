#include "sources/spans/syscall_queues.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/macros.h"
#include "bpfload/loader.h"
#include "spans.skel.h"
#include "store_order.h"

#define ENTRIES_AT_ONCE 1024 /* that are given back during a drain */

static struct syscall_queue *queue_of(const struct syscall_queues *queues, unsigned cpu)
{
    return &((struct cpu_front *)mapped_array_at(&queues->fronts, cpu))->syscalls;
}

void syscall_queues_plan(struct syscall_queues *queues, struct spans_bpf *skeleton,
                         const struct cpu_mask *cpus, size_t bytes)
{
    uint32_t count = (uint32_t)cpu_mask_count(cpus);

    *queues = (struct syscall_queues){0};
    if (!STORES_KEEP_ORDER || !count || bytes < sizeof(struct record_head))
        return;
    for (queues->size = 1; 2 * sizeof(struct record_head) * queues->size <= bytes;)
        queues->size *= 2;
    queues->entry_bytes = sizeof(struct record_head) * queues->size * count;
    bpf_map__set_max_entries(skeleton->maps.queued_syscalls, queues->size * count);
}

int syscall_queues_open(struct syscall_queues *queues, const struct spans_bpf *skeleton,
                        const struct mapped_array *fronts, const struct cpu_mask *cpus)
{
    uint32_t first = 0;
    int error = 0;

    if (!queues->size)
        return 0;
    queues->fronts = *fronts;
    queues->cursors = calloc(fronts->count, sizeof(*queues->cursors));
    queues->entries = loader_mmap(skeleton->maps.queued_syscalls, PROT_READ, &error);
    if (error || !queues->cursors)
        return error ?: -ENOMEM;
    cpu_mask_for_each (cpu, cpus) {
        if ((unsigned)cpu >= fronts->count)
            break;
        *queue_of(queues, (unsigned)cpu) = (struct syscall_queue){
            .limit = queues->size, .first = first, .mask = queues->size - 1, .next = first};
        queues->cpu_count = (unsigned)cpu + 1;
        first += queues->size;
    }
    return 0;
}

void syscall_queues_close(struct syscall_queues *queues)
{
    if (queues->entries)
        munmap((void *)queues->entries, queues->entry_bytes);
    free(queues->cursors);
    *queues = (struct syscall_queues){0};
}

size_t syscall_queues_look(struct syscall_queues *queues)
{
    size_t longest = 0;

    for (unsigned cpu = 0; cpu < queues->cpu_count; cpu++) {
        struct syscall_cursor *cursor = &queues->cursors[cpu];

        cursor->head = __atomic_load_n(&queue_of(queues, cpu)->head, __ATOMIC_ACQUIRE);
        longest = MAX(longest, (size_t)(cursor->head - cursor->taken));
    }
    return longest;
}

static void give_room_back(struct syscall_queues *queues, unsigned cpu)
{
    __u64 *limit = &queue_of(queues, cpu)->limit;
    uint64_t raised = queues->cursors[cpu].taken + queues->size;

    /* A needless store would take the line from that CPU's cache. */
    if (*limit && *limit != raised)
        __atomic_store_n(limit, raised, __ATOMIC_RELEASE);
}

static int take_until(struct syscall_queues *queues, unsigned cpu, uint64_t head, uint64_t end_ns,
                      syscall_taker *take, void *context)
{
    const struct record_head *entries = queues->entries + queue_of(queues, cpu)->first;
    struct syscall_cursor *cursor = &queues->cursors[cpu];
    int error = 0;

    while (cursor->taken < head && !error) {
        struct record_head entry = entries[cursor->taken & (queues->size - 1)];

        if (entry.end_ns > end_ns)
            break;
        entry.cpu = (uint16_t)cpu;
        entry.type = RECORD_SYSCALL;
        error = take(context, &entry);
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
    return take_until(queues, cpu, __atomic_load_n(&queue_of(queues, cpu)->head, __ATOMIC_ACQUIRE),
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
