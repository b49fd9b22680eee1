#include "sources/sampler/space_watch.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"

/* Within the kernel's default allowance of locked memory for each CPU. */
#define BUFFER_BYTES (256U << 10)
/* With more threads times CPUs than this, one event for each CPU watches the whole host. */
#define MAX_EVENTS 2048

struct space_watch {
    size_t page_bytes;
    VECTOR(int) fds;
    VECTOR(struct perf_event_mmap_page *) buffers;
    VECTOR(struct space_change) changes; /* in time order; they own their paths */
    size_t next;
    uint64_t lost;
};

union record {
    struct perf_event_header header;
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t start, length, offset;
        uint32_t major, minor;
        uint64_t inode, generation;
        uint32_t protection, flags;
        char path[PATH_MAX + 16];
    } map;
    struct {
        struct perf_event_header header;
        uint32_t pid, parent, tid;
    } task;
    struct {
        struct perf_event_header header;
        uint64_t id, count;
    } lost;
};

/* The first event of a CPU gets a buffer, and the others write to it. */
static int watch_target(struct space_watch *watch, const struct perf_target *target, bool with_data,
                        int *buffer_fd)
{
    const struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .mmap = 1,
        .mmap2 = 1,
        .mmap_data = with_data,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
    };

    if (vector_reserve(&watch->fds, watch->fds.count + 1) ||
        vector_reserve(&watch->buffers, watch->buffers.count + 1))
        return -ENOMEM;
    int fd = perf_target_open(target, attr, -1);
    if (fd < 0)
        return fd == -ESRCH ? 0 : fd;
    watch->fds.items[watch->fds.count++] = fd;
    if (*buffer_fd < 0) {
        void *buffer =
            mmap(NULL, watch->page_bytes + BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

        if (buffer == MAP_FAILED)
            return -errno;
        watch->buffers.items[watch->buffers.count++] = buffer;
        *buffer_fd = fd;
    } else if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, *buffer_fd)) {
        return -errno;
    }
    return ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) ? -errno : 0;
}

static int watch_cpu(struct space_watch *watch, const struct perf_targets *targets, int cpu,
                     bool with_data)
{
    int buffer_fd = -1;
    int error = 0;

    if (!targets)
        return watch_target(watch, &(struct perf_target){.tid = -1, .cpu = cpu}, with_data,
                            &buffer_fd);
    for (size_t i = 0; i < targets->list.count && !error; i++) {
        struct perf_target target = {targets->list.items[i].tid, cpu, .inherit = true};

        error = watch_target(watch, &target, with_data, &buffer_fd);
    }
    return error;
}

int space_watch_open(const struct perf_targets *targets, const struct cpu_mask *online,
                     bool with_data, struct space_watch **watch)
{
    *watch = calloc(1, sizeof(**watch));
    if (!*watch)
        return log_failure(-ENOMEM, "out of memory");
    (*watch)->page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    if (targets && targets->list.count * (size_t)cpu_mask_count(online) > MAX_EVENTS)
        targets = NULL;
    cpu_mask_for_each (cpu, online) {
        int error = watch_cpu(*watch, targets, cpu, with_data);

        if (error)
            return log_failure(error,
                               "cannot follow memory mappings (%s): it needs root or CAP_PERFMON, "
                               "and room in 'ulimit -l' and 'ulimit -n'",
                               strerror(-error));
    }
    return 0;
}

static void drop_delivered(struct space_watch *watch)
{
    struct space_change *changes = watch->changes.items;

    if (!watch->next)
        return;
    for (size_t i = 0; i < watch->next; i++)
        free((char *)changes[i].mapping.path);
    watch->changes.count -= watch->next;
    memmove(changes, changes + watch->next, watch->changes.count * sizeof(*changes));
    watch->next = 0;
}

void space_watch_close(struct space_watch *watch)
{
    if (!watch)
        return;
    watch->next = watch->changes.count;
    drop_delivered(watch);
    vector_for_each (buffer, &watch->buffers)
        munmap(*buffer, watch->page_bytes + BUFFER_BYTES);
    vector_for_each (fd, &watch->fds)
        close(*fd);
    vector_free(&watch->changes);
    vector_free(&watch->buffers);
    vector_free(&watch->fds);
    free(watch);
}

static int add_mapping(struct space_watch *watch, const union record *record,
                       struct space_change change)
{
    /* Another tool's event can make the kernel put a build id in place of the inode. */
    bool has_inode = !(record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID);

    change.type = SPACE_MAP;
    change.mapping = (struct file_mapping){
        .start = record->map.start,
        .end = record->map.start + record->map.length,
        .offset = record->map.offset,
        .device = makedev(record->map.major, record->map.minor),
        .inode = has_inode ? record->map.inode : MAPPING_ANY_INODE,
        .path = strdup(record->map.path),
        .executable = record->map.protection & PROT_EXEC,
    };
    if (change.mapping.path && vector_push(&watch->changes, change) == 0)
        return 0;
    free((char *)change.mapping.path);
    return -ENOMEM;
}

static int add_record(struct space_watch *watch, const union record *record)
{
    struct space_change change = {.pid = record->task.pid};
    uint32_t type = record->header.type;

    memcpy(&change.time_ns, (const char *)record + record->header.size - sizeof(uint64_t),
           sizeof(uint64_t));
    if (type == PERF_RECORD_MMAP2)
        return add_mapping(watch, record, change);
    if (type == PERF_RECORD_LOST)
        watch->lost += record->lost.count;
    if (type == PERF_RECORD_COMM && record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        change.type = SPACE_EXEC;
    } else if ((type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) &&
               record->task.pid == record->task.tid) {
        change.type = type == PERF_RECORD_FORK ? SPACE_FORK : SPACE_EXIT;
        change.parent = record->task.parent;
    } else {
        return 0;
    }
    return vector_push(&watch->changes, change);
}

static void copy_out(const char *data, uint64_t position, void *out, size_t size)
{
    size_t at = position % BUFFER_BYTES;
    size_t first = MIN(size, BUFFER_BYTES - at);

    memcpy(out, data + at, first);
    memcpy((char *)out + first, data, size - first);
}

static int collect_buffer(struct space_watch *watch, struct perf_event_mmap_page *buffer)
{
    const char *data = (const char *)buffer + watch->page_bytes;
    uint64_t head = __atomic_load_n(&buffer->data_head, __ATOMIC_ACQUIRE);
    union record record;
    int error = 0;

    for (uint64_t tail = buffer->data_tail; tail < head && !error; tail += record.header.size) {
        copy_out(data, tail, &record.header, sizeof(record.header));
        if (record.header.size < sizeof(record.header))
            break;
        if (record.header.size > sizeof(record))
            continue;
        copy_out(data, tail, &record, record.header.size);
        error = add_record(watch, &record);
    }
    __atomic_store_n(&buffer->data_tail, head, __ATOMIC_RELEASE);
    return error;
}

static int compare_changes(const void *left, const void *right)
{
    return COMPARE(((const struct space_change *)left)->time_ns,
                   ((const struct space_change *)right)->time_ns);
}

int space_watch_collect(struct space_watch *watch)
{
    drop_delivered(watch);
    vector_for_each (buffer, &watch->buffers)
        if (collect_buffer(watch, *buffer))
            return -ENOMEM;
    vector_sort(&watch->changes, compare_changes);
    return 0;
}

const struct space_change *space_watch_next(struct space_watch *watch, uint64_t until_ns)
{
    if (watch->next == watch->changes.count || watch->changes.items[watch->next].time_ns > until_ns)
        return NULL;
    return &watch->changes.items[watch->next++];
}

uint64_t space_watch_lost(const struct space_watch *watch)
{
    return watch->lost;
}
