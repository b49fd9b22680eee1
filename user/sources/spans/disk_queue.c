#include "sources/spans/disk_queue.h"

#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

#define MAX_OWNERS 16
/* A request costs a disk about as much as this many more bytes. */
#define REQUEST_BYTES (32U << 10)
#define LEAST_BYTES (128U << 10)
/* A flush waits for what was written since the one before it, but a cache also empties by itself.
 */
#define CACHE_MEMORY_NS NS_PER_SECOND

struct search {
    const struct sleep_record *sleep;
    uint64_t from_ns;
    uint64_t all_bytes;
    struct owner {
        struct record_task task;
        uint64_t bytes;
    } owners[MAX_OWNERS];
};

static bool is_same_disk(const struct search *search, const struct sleep_record *entry)
{
    return !strncmp(entry->request.disk, search->sleep->request.disk, sizeof(entry->request.disk));
}

static int find_last_flush(void *context, const struct sleep_record *entry)
{
    struct search *search = context;

    if (!entry->request.is_flush || !is_same_disk(search, entry) ||
        entry->record.head.end_ns > search->sleep->record.head.start_ns)
        return 0;
    search->from_ns = MAX(search->from_ns, entry->request.issued_ns);
    return 1;
}

static int add_request(void *context, const struct sleep_record *entry)
{
    struct search *search = context;
    const struct record_head *head = &entry->record.head;
    uint64_t bytes = (uint64_t)MAX(head->number, 0) + REQUEST_BYTES;
    struct owner *place = search->owners;

    if (!is_same_disk(search, entry) || entry->request.is_flush ||
        entry->request.issued_ns > search->sleep->record.head.end_ns)
        return 0;
    search->all_bytes += bytes;
    for (struct owner *owner = search->owners; owner < search->owners + MAX_OWNERS; owner++) {
        if (owner->bytes && owner->task.tid == entry->record.task.tid) {
            owner->bytes += bytes;
            return 0;
        }
        place = owner->bytes < place->bytes ? owner : place;
    }
    /* Kernel threads write for others, who are not known here. */
    if (!(head->flags & RECORD_KERNEL_THREAD))
        *place = (struct owner){entry->record.task, bytes};
    return 0;
}

struct record_task disk_queue_ahead(const struct cpu_logs *logs, const struct sleep_record *sleep,
                                    uint64_t from_ns)
{
    struct search search = {.sleep = sleep, .from_ns = from_ns};
    const struct owner *largest = search.owners;

    /* A kernel thread may have been idle long before its request was made. */
    if (sleep->record.head.flags & RECORD_KERNEL_THREAD && !sleep->awaits_io)
        search.from_ns = MAX(from_ns, sleep->request.queued_ns);
    if (sleep->request.is_flush) {
        search.from_ns = SATURATING_SUB(search.from_ns, CACHE_MEMORY_NS);
        cpu_logs_each(logs, LOG_REQUESTS, search.from_ns, find_last_flush, &search, NULL);
    }
    cpu_logs_each(logs, LOG_REQUESTS, search.from_ns, add_request, &search, NULL);
    for (size_t i = 1; i < MAX_OWNERS; i++)
        largest = search.owners[i].bytes > largest->bytes ? &search.owners[i] : largest;
    return largest->bytes >= MAX(LEAST_BYTES, search.all_bytes / 2) &&
                   largest->task.tid != sleep->sleeper.tid
               ? largest->task
               : (struct record_task){0};
}
