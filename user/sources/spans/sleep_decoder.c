#include "sources/spans/sleep_decoder.h"

#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "sources/spans/disk_queue.h"
#include "sources/spans/kernel_names.h"
#include "spans.skel.h"

#define SHORTEST_PART_NS NS_PER_US
#define SLOW_WAKE_UP_NS (5 * NS_PER_US)
#define LONG_DISK_WAIT_NS (500 * NS_PER_US) /* worth a look at what was ahead */
#define LONG_PACKET_WAIT_NS (100 * NS_PER_US)

static const char *text(struct span_decoder *decoder, const char *literal)
{
    return names_intern(decoder->names, literal);
}

static size_t functions_at(struct span_decoder *decoder, uint32_t place,
                           const char *functions[SPAN_PLACE_DEPTH])
{
    uint64_t frames[SPAN_PLACE_DEPTH];
    size_t count = 0;

    if (bpf_map_lookup_elem(bpf_map__fd(decoder->skeleton->maps.places), &place, frames))
        return 0;
    for (; count < SPAN_PLACE_DEPTH && frames[count]; count++) {
        const char *name = kernel_names_function(decoder, frames[count] - 1).name;

        /* Without the module, and what the compiler appends to a copy. */
        functions[count] = names_intern_bytes(decoder->names, name, strcspn(name, " ."));
    }
    return count;
}

/* A stack is either of a sleep or of an interrupt, so the two readers can share a cache. */
static struct sleep_place place_of(struct span_decoder *decoder, uint32_t id,
                                   struct sleep_place (*read)(const char *const *functions,
                                                              size_t count, struct names *names))
{
    struct sleep_place *known = id ? map_find(&decoder->places, &id) : NULL;
    const char *functions[SPAN_PLACE_DEPTH];
    size_t count = known || !id ? 0 : functions_at(decoder, id, functions);

    if (!count)
        return known ? *known : (struct sleep_place){0};
    struct sleep_place place = read(functions, count, decoder->names);

    known = map_insert(&decoder->places, &id);
    if (known)
        *known = place;
    return place;
}

static void set_cgroup(struct span_decoder *decoder, const struct record_cgroup *cgroup,
                       struct span *span)
{
    span->name =
        kernel_names_cgroup(decoder, cgroup->name, cgroup->id) ?: text(decoder, "a cgroup");
    span->address = cgroup->id;
}

static void make_throttled(struct span_decoder *decoder, struct sleep_place place,
                           const struct sleep_record *sleep, struct span *span)
{
    *span = (struct span){span->start_ns,       span->end_ns,     place.words,
                          .stack = span->stack, .cpu = span->cpu, .kind = KIND_THROTTLED};
    if (place.type != PLACE_MEMORY_HIGH)
        return;
    span->detail = place.words;
    span->mechanism = MECHANISM_MEMORY_HIGH;
    set_cgroup(decoder, &sleep->cgroup, span);
}

/* A part of the sleep, clipped to it. NULL if nothing is left. */
static struct span *add_part(struct decoded *decoded, enum kind kind, const char *name,
                             uint64_t start_ns, uint64_t end_ns)
{
    const struct span *sleep = decoded->spans;
    const struct span part = {MAX(start_ns, sleep->start_ns), MIN(end_ns, sleep->end_ns), name,
                              .cpu = sleep->cpu, .kind = kind};

    if (part.start_ns >= part.end_ns || decoded->count == ARRAY_SIZE(decoded->spans))
        return NULL;
    decoded->spans[decoded->count] = part;
    return &decoded->spans[decoded->count++];
}

/* The sleep is over from this instant on; the rest is the way back to a CPU. */
static struct span *cut_at(struct decoded *decoded, const char *name, uint64_t from_ns)
{
    struct span *sleep = decoded->spans;
    struct span *part = from_ns + SHORTEST_PART_NS <= sleep->end_ns
                            ? add_part(decoded, KIND_BLOCKED, name, from_ns, UINT64_MAX)
                            : NULL;

    if (part)
        sleep->end_ns = part->start_ns;
    return part;
}

/* Makes a part into the interrupt or the task that this record would give. */
static void name_part(struct span_decoder *decoder, struct span *part, struct record record)
{
    struct decoded named;

    if (!part)
        return;
    record.head.start_ns = part->start_ns;
    record.head.end_ns = part->end_ns;
    record.head.cpu = part->cpu;
    span_decode(decoder, &record, sizeof(record.head), &named);
    *part = named.spans[0];
}

static void add_holder(struct span_decoder *decoder, const struct sleep_record *sleep,
                       struct decoded *decoded)
{
    const struct record_holder *holder = &sleep->holder;
    const char *code = place_of(decoder, holder->place, interrupted_place_of).words;
    struct record record = {{.type = holder->type, .number = holder->number},
                            .function = holder->function};
    bool is_task = holder->type == RECORD_OCCUPANT || holder->type == RECORD_WAIT;

    if (holder->type == RECORD_OCCUPANT && !code)
        return;
    record.head.type = is_task ? RECORD_OCCUPANT : holder->type;
    memcpy(record.name, holder->task.comm, sizeof(holder->task.comm));
    record.task.pid = holder->task.pid;
    /* A nanosecond later, so that it lies inside the late interrupt. */
    struct span *part = add_part(decoded, KIND_PREEMPT, NULL, sleep->timer.held_from_ns + 1,
                                 sleep->timer.held_to_ns);

    name_part(decoder, part, record);
    if (part && is_task) {
        part->detail = code;
        part->flags &= SPAN_SELF;
        part->mechanism = MECHANISM_NONE;
    }
}

static void split_by_timer(struct span_decoder *decoder, const struct sleep_record *sleep,
                           struct decoded *decoded)
{
    const struct record_timer *timer = &sleep->timer;
    bool was_idle = sleep->record.head.flags & RECORD_IDLE;

    if (timer->held_to_ns)
        add_holder(decoder, sleep, decoded);
    if (timer->interrupt_ns)
        name_part(decoder, cut_at(decoded, NULL, MAX(timer->interrupt_ns, timer->latest_ns)),
                  (struct record){{.type = RECORD_VECTOR, .number = VECTOR_LOCAL_TIMER},
                                  .function = sleep->record.function});
    cut_at(decoded, text(decoder, was_idle ? NAME_IDLE_EXIT : "late timer interrupt"),
           timer->latest_ns);
    struct span *slack = cut_at(decoded, text(decoder, "timer slack"), timer->due_ns);

    if (slack)
        slack->mechanism = MECHANISM_TIMER_SLACK;
}

static void split_by_disk(struct span_decoder *decoder, const struct sleep_record *sleep,
                          bool has_no_request, struct decoded *decoded)
{
    const struct record_request *request = &sleep->request;
    uint64_t issued_ns = has_no_request ? UINT64_MAX : request->issued_ns;
    const struct span *span = decoded->spans;
    const char *disk = names_intern_bytes(decoder->names, request->disk, sizeof(request->disk))
                           ?: text(decoder, "a disk");
    const char *work = kernel_names_function(decoder, request->work_function).name;
    uint64_t from_ns = span->start_ns;
    struct record_task ahead = {0};

    /* That worker hands on the requests that a cgroup's limit has held back. */
    if (text_starts_with(work, "blk_throtl_")) {
        struct span *held = add_part(decoded, KIND_THROTTLED, NULL, from_ns, request->queued_ns);

        if (held) {
            set_cgroup(decoder, &sleep->cgroup, held);
            held->detail = text(decoder, "io.max");
            from_ns = held->end_ns;
        }
    }
    if (span->end_ns - from_ns >= LONG_DISK_WAIT_NS)
        ahead = disk_queue_ahead(decoder->logs, sleep, from_ns);
    struct span *parts[] = {
        add_part(decoded, KIND_DISK, disk, from_ns, issued_ns),
        add_part(decoded, KIND_DISK, disk, MAX(from_ns, issued_ns), UINT64_MAX)};

    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (!parts[i])
            continue;
        parts[i]->detail = text(decoder, !i                  ? "queued"
                                         : request->is_flush ? "flushing its cache"
                                                             : "on the device");
        parts[i]->source = names_intern_bytes(decoder->names, ahead.comm, sizeof(ahead.comm));
        parts[i]->pid = ahead.pid;
        parts[i]->mechanism = ahead.comm[0] ? MECHANISM_SHARED_DISK : MECHANISM_NONE;
    }
}

/* NULL for a socket without a peer. */
static const char *peer_of(struct span_decoder *decoder, const struct sleep_record *sleep)
{
    const struct in6_addr *wide = (const void *)sleep->peer.address;
    bool is_mapped = sleep->peer.is_ipv6 && IN6_IS_ADDR_V4MAPPED(wide);
    bool is_wide = sleep->peer.is_ipv6 && !is_mapped;
    char address[INET6_ADDRSTRLEN];

    if (!sleep->peer.port ||
        !inet_ntop(is_wide ? AF_INET6 : AF_INET, sleep->peer.address + (is_mapped ? 12 : 0),
                   address, sizeof(address)))
        return NULL;
    return names_format(decoder->names, is_wide ? "[%s]:%u" : "%s:%u", address, sleep->peer.port);
}

/* What the socket or a local timer shows to have gone wrong, or NULL. */
static const char *trouble_of(const struct sleep_record *sleep, const char *timer)
{
    if (sleep->troubles & TROUBLE_WINDOW)
        return "zero window";
    if (sleep->troubles & TROUBLE_RETRANSMISSION || text_equal(timer, "tcp_write_timer"))
        return "retransmission";
    if (sleep->troubles & TROUBLE_NAGLE || text_equal(timer, "tcp_delack_timer"))
        return "delayed ACK";
    if (sleep->troubles & TROUBLE_DROP)
        return "packet dropped at the socket";
    return sleep->troubles & TROUBLE_OUT_OF_ORDER ? "packet lost or reordered" : NULL;
}

static void split_by_packet(struct span_decoder *decoder, const struct sleep_record *sleep,
                            struct decoded *decoded)
{
    struct span *span = decoded->spans;
    const char *peer = span->object = peer_of(decoder, sleep);
    const char *timer = kernel_names_function(decoder, sleep->record.function).name;
    const char *trouble = text(decoder, trouble_of(sleep, timer));
    /* Once the data that was held or lost has gone out, the wait is for the peer. */
    bool has_end = sleep->troubles & (TROUBLE_NAGLE | TROUBLE_RETRANSMISSION) &&
                   sleep->peer.sent_ns > span->start_ns && !timer;
    uint64_t from_ns = span->start_ns;

    if (span->waker.tid && sleep->troubles & TROUBLE_WINDOW) {
        span->detail = trouble; /* the local peer does not read, and the chain says why */
        return;
    }
    if (trouble && (has_end || timer || !(sleep->troubles & TROUBLE_NAGLE))) {
        struct span *part = add_part(decoded, KIND_NETWORK, trouble, from_ns,
                                     has_end ? sleep->peer.sent_ns : UINT64_MAX);

        if (part && sleep->troubles == TROUBLE_NAGLE) {
            part->detail = text(decoder, "Nagle's algorithm held a small write");
            part->mechanism = MECHANISM_NAGLE;
        }
        from_ns = part ? part->end_ns : from_ns;
    }
    if (!span->waker.tid)
        add_part(decoded, KIND_NETWORK,
                 names_format(decoder->names, "waiting for %s", peer ?: "a packet"), from_ns,
                 UINT64_MAX);
}

static const char *words_for_file(const struct sleep_record *sleep)
{
    return sleep->file_type == FILE_PIPE   ? "a pipe"
           : sleep->file_type == FILE_UNIX ? "a Unix socket"
                                           : NULL;
}

void sleep_decode(struct span_decoder *decoder, const struct record *record, size_t size,
                  struct decoded *decoded)
{
    static const struct sleep_record unknown;
    const struct sleep_record *sleep = size < sizeof(*sleep) ? &unknown : (const void *)record;
    struct sleep_place place = place_of(decoder, record->stack.place, sleep_place_of);
    struct span *span = decoded->spans;

    if (place.type >= PLACE_LIMIT) {
        make_throttled(decoder, place, sleep, span);
        return;
    }
    if (place.type == PLACE_FAULT && record->head.number < 0)
        span->name = text(decoder, "page fault");
    span->detail = place.words ?: sleep->lock ? text(decoder, "a lock") : NULL;
    span->object = text(decoder, words_for_file(sleep));
    if (sleep->file_type == FILE_REGULAR || sleep->file_type == FILE_OTHER)
        span->object = names_intern_bytes(decoder->names, record->name, sizeof(record->name));
    if (sleep->ended_by == ENDED_BY_TIMER) {
        split_by_timer(decoder, sleep, decoded);
        return;
    }
    if (span->waker.time_ns && span->waker.time_ns + SLOW_WAKE_UP_NS <= span->end_ns)
        cut_at(decoded,
               text(decoder, record->head.flags & RECORD_IDLE ? NAME_IDLE_EXIT : NAME_FAR_WAKE_UP),
               span->waker.time_ns);
    if (sleep->ended_by == ENDED_BY_DISK)
        split_by_disk(decoder, sleep, place.type == PLACE_DISK_QUEUE, decoded);
    else if (sleep->ended_by == ENDED_BY_PACKET && sleep->file_type != FILE_OTHER &&
             span->end_ns - span->start_ns >= LONG_PACKET_WAIT_NS)
        split_by_packet(decoder, sleep, decoded);
}
