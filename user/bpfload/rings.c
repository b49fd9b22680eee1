#include "bpfload/rings.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/vector.h"
#include "bpfload/map_array.h"

#define LARGEST_DEFAULT_RING (4U << 20)
#define SMALLEST_DEFAULT_RING (128U << 10)
#define DEFAULT_TOTAL (32U << 20)
/* Ends libbpf's loop once a ring has given its share. */
#define RING_SHARE_TAKEN (-EINPROGRESS)

struct ring {
    int fd;
    size_t bytes;
    struct ring_buffer *reader;
};

struct rings {
    int array_fd;
    VECTOR(struct ring) list;
    unsigned fill_percent;

    /* The drain in progress. */
    rings_record_fn on_record;
    void *context;
    size_t taken_bytes;
    size_t share_bytes;
    long records;
};

struct rings *rings_new(int array_of_maps_fd)
{
    struct rings *rings = calloc(1, sizeof(*rings));

    if (rings)
        rings->array_fd = array_of_maps_fd;
    return rings;
}

size_t rings_default_bytes(size_t ring_count)
{
    size_t bytes = LARGEST_DEFAULT_RING;

    while (bytes > SMALLEST_DEFAULT_RING && bytes * ring_count > DEFAULT_TOTAL)
        bytes /= 2;
    return bytes;
}

static int take_record(void *context, void *record, size_t size)
{
    struct rings *rings = context;
    int error = rings->on_record(rings->context, record, size);

    rings->records++;
    rings->taken_bytes += roundup(size, 8) + BPF_RINGBUF_HDR_SZ;
    if (error)
        return error;
    return rings->taken_bytes >= rings->share_bytes ? RING_SHARE_TAKEN : 0;
}

static int open_ring(struct rings *rings, size_t bytes, int *fd)
{
    if (vector_reserve(&rings->list, rings->list.count + 1))
        return -ENOMEM;
    *fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "whylat_ring", 0, 0, (__u32)bytes, NULL);
    if (*fd < 0)
        return *fd;
    struct ring ring = {*fd, bytes, ring_buffer__new(*fd, take_record, rings, NULL)};
    int error = ring.reader ? 0 : -errno;
    rings->list.items[rings->list.count++] = ring;
    return error;
}

int rings_add(struct rings *rings, const uint32_t *indices, size_t count, size_t bytes)
{
    size_t rounded = (size_t)sysconf(_SC_PAGESIZE);
    int *fds = calloc(MAX(count, 1), sizeof(*fds));
    int error = fds ? 0 : -ENOMEM;

    while (rounded < bytes && rounded < 1U << 30)
        rounded *= 2;
    for (size_t i = 0; i < count && !error; i++)
        error = open_ring(rings, rounded, &fds[i]);
    if (!error && count)
        error = map_array_fill(rings->array_fd, indices, fds, count);
    free(fds);
    return error;
}

long rings_drain(struct rings *rings, rings_record_fn on_record, void *context)
{
    rings->on_record = on_record;
    rings->context = context;
    rings->records = 0;
    rings->fill_percent = 0;
    vector_for_each (ring, &rings->list) {
        rings->taken_bytes = 0;
        rings->share_bytes = ring->bytes;
        int result = ring_buffer__consume(ring->reader);
        if (result < 0 && result != RING_SHARE_TAKEN)
            return result;
        unsigned percent = (unsigned)MIN(rings->taken_bytes * 100 / ring->bytes, 100);
        rings->fill_percent = MAX(rings->fill_percent, percent);
    }
    return rings->records;
}

unsigned rings_fill_percent(const struct rings *rings)
{
    return rings->fill_percent;
}

void rings_free(struct rings *rings)
{
    if (!rings)
        return;
    vector_for_each (ring, &rings->list) {
        ring_buffer__free(ring->reader);
        close(ring->fd);
    }
    vector_free(&rings->list);
    free(rings);
}
