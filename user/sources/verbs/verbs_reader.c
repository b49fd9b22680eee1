#include "sources/verbs/verbs_reader.h"

#include <errno.h>
#include <string.h>

#include "host/live_thread.h"
#include "host/process_ids.h"
#include "host/thread_map.h"
#include "sources/marks/mark_mapping.h"
#include "sources/marks/mark_track.h"
#include "sources/verbs/verbs_stages.h"

/* Bounds one round's claims of loss, so that their sum cannot overflow. */
#define MAX_CLAIMED UINT32_MAX
#define LIFE_SIGN_PERIOD_NS (10 * NS_PER_MS)

struct known_track {
    struct timed_name *timed; /* NULL until it has had a request */
    struct track_copy *copy;
    uint64_t dropped;
    uint64_t abandoned;
};

struct known_block {
    uint32_t offset;
    uint32_t type;
    uint32_t request_count; /* of a queue */
    bool is_software;       /* these two are of tracks */
    struct known_track *tracks;
};

enum complaint {
    COMPLAINT_DAMAGED = 1 << 0,
    COMPLAINT_TOO_LARGE = 1 << 1,
    COMPLAINT_UNTIMED = 1 << 2,
    COMPLAINT_DROPPED = 1 << 3,
    COMPLAINT_BYPASS = 1 << 4,
};

struct verbs_reader {
    struct verbs_session *session;
    const struct feed *feed;
    struct mark_mapping mapping;
    struct thread_map threads;
    VECTOR(struct known_block) blocks; /* by offset */
    uint64_t walked;
    uint64_t tail;
    uint64_t untimed;
    uint64_t pair_count;
    uint64_t alive_ns; /* when the process was last seen to live, with an old request pending */
    int64_t clock_offset_ns;
    unsigned complaints;
    unsigned reported;
    enum verbs_read when;
    bool knows_threads; /* in this round */
};

int verbs_reader_open(struct verbs_session *session, int file, pid_t pid,
                      struct verbs_reader **reader)
{
    struct verbs_reader *made = calloc(1, sizeof(*made));
    int error = made ? mark_mapping_open(file, &made->mapping) : -ENOMEM;

    if (error) {
        free(made);
        return error;
    }
    made->session = session;
    made->feed = &series_table_options(session->table)->feed;
    made->walked = WHYLAT_FIRST_BLOCK;
    made->clock_offset_ns = process_clock_offset_ns(pid);
    thread_map_init(&made->threads, pid, SHARED_READ(made->mapping.control->pid));
    *reader = made;
    return 0;
}

void verbs_reader_close(struct verbs_reader *reader)
{
    reader->session->free_bytes += reader->walked - WHYLAT_FIRST_BLOCK;
    vector_for_each (block, &reader->blocks) {
        for (size_t i = 0; block->tracks && i < VERBS_TRACKS; i++)
            free(block->tracks[i].copy);
        free(block->tracks);
    }
    vector_free(&reader->blocks);
    thread_map_free(&reader->threads);
    mark_mapping_close(&reader->mapping);
    free(reader);
}

static void *block_at(const struct verbs_reader *reader, uint64_t offset)
{
    return reader->mapping.bytes + offset;
}

static uint32_t request_count_of(uint32_t size)
{
    return SATURATING_SUB(size, sizeof(struct verbs_queue)) / sizeof(struct verbs_request);
}

static bool is_sound(struct whylat_block block, uint64_t offset)
{
    uint32_t count = request_count_of(block.size);

    if (offset == WHYLAT_FIRST_BLOCK)
        return block.type == VERBS_BLOCK_JOURNAL && block.size == sizeof(struct verbs_journal);
    switch (block.type) {
    case VERBS_BLOCK_TRACKS:
        return block.size == sizeof(struct verbs_tracks);
    case VERBS_BLOCK_POLLS:
        return block.size == sizeof(struct verbs_polls);
    case VERBS_BLOCK_QUEUE:
        return count && !(count & (count - 1)) && count <= VERBS_MOST_REQUESTS &&
               block.size == sizeof(struct verbs_queue) + count * sizeof(struct verbs_request);
    case WHYLAT_BLOCK_PADDING:
        return block.size == WHYLAT_CHUNK_BYTES - offset % WHYLAT_CHUNK_BYTES;
    default:
        return false;
    }
}

static bool is_software(const struct verbs_session *session, const struct verbs_tracks *tracks)
{
    vector_for_each (port, &session->ports.list)
        if (!strncmp(port->device, tracks->device, sizeof(tracks->device)))
            return port->software;
    return false;
}

static int add_block(struct verbs_reader *reader, struct whylat_block block)
{
    struct known_block known = {(uint32_t)reader->walked, block.type,
                                .request_count = request_count_of(block.size)};

    if (block.size > reader->session->free_bytes ||
        vector_reserve(&reader->blocks, reader->blocks.count + 1))
        return -E2BIG;
    if (block.type == VERBS_BLOCK_TRACKS) {
        known.is_software = is_software(reader->session, block_at(reader, known.offset));
        if (!(known.tracks = calloc(VERBS_TRACKS, sizeof(*known.tracks))))
            return -E2BIG;
    }
    reader->blocks.items[reader->blocks.count++] = known;
    reader->session->free_bytes -= block.size;
    reader->walked += block.size;
    return 0;
}

static void find_new_blocks(struct verbs_reader *reader)
{
    uint64_t used = SHARED_READ(reader->mapping.control->used);
    int error = mark_mapping_extend(&reader->mapping, used);

    while (!error && reader->walked + sizeof(struct whylat_block) <= used) {
        const struct whylat_block *shared = block_at(reader, reader->walked);
        const struct whylat_block block = {SHARED_READ(shared->type), SHARED_READ(shared->size)};

        error = is_sound(block, reader->walked) && reader->walked + block.size <= used
                    ? add_block(reader, block)
                    : -EBADMSG;
    }
    if (error)
        reader->complaints |= error == -EBADMSG ? COMPLAINT_DAMAGED : COMPLAINT_TOO_LARGE;
}

static int compare_offset(const void *offset, const void *block)
{
    return COMPARE(*(const uint32_t *)offset, ((const struct known_block *)block)->offset);
}

static struct known_block *find_block(struct verbs_reader *reader, uint32_t offset, uint32_t type)
{
    struct known_block *block = bsearch(&offset, reader->blocks.items, reader->blocks.count,
                                        sizeof(*block), compare_offset);

    return block && block->type == type ? block : NULL;
}

static struct timed_name *need_name(struct verbs_reader *reader, const struct known_block *block,
                                    unsigned track)
{
    struct known_track *known = &block->tracks[track];

    if (known->timed)
        return known->timed;
    const char *name =
        verbs_track_name(reader->feed->names, block_at(reader, block->offset), track);

    known->copy = known->copy ?: calloc(1, sizeof(*known->copy));
    return known->timed =
               known->copy ? series_table_find(reader->session->table, name, strlen(name)) : NULL;
}

/* How much a counter of the program has grown. */
static uint64_t growth(uint64_t claimed, uint64_t *seen)
{
    uint64_t added = MIN(SATURATING_SUB(claimed, *seen), MAX_CLAIMED);

    *seen = MAX(claimed, *seen);
    return added;
}

static void count_lost(struct verbs_reader *reader, enum loss_reason reason, uint64_t count,
                       enum complaint complaint)
{
    series_table_note_lost(reader->session->table, reason, count);
    reader->complaints |= count ? complaint : 0;
}

static int read_track(struct verbs_reader *reader, const struct known_block *block, unsigned index)
{
    struct whylat_track *track =
        &((struct verbs_tracks *)block_at(reader, block->offset))->tracks[index];
    struct known_track *known = &block->tracks[index];

    if (!known->timed && !SHARED_READ(track->count) && !SHARED_READ(track->abandoned))
        return 0;
    if (!need_name(reader, block, index))
        return -ENOMEM;
    uint64_t threshold_ns = timed_name_threshold_ns(known->timed);

    if (threshold_ns && SHARED_READ(track->threshold_ns) != threshold_ns)
        SHARED_WRITE(track->threshold_ns, threshold_ns);
    if (reader->when != VERBS_READ_ON ||
        series_table_wants_histogram(reader->session->table, known->timed))
        mark_track_collect(track, known->copy, timed_name_histogram(known->timed));
    count_lost(reader, LOSS_ITERATION_RECORDS, growth(SHARED_READ(track->dropped), &known->dropped),
               COMPLAINT_DROPPED);
    timed_name_count_abandoned(known->timed,
                               growth(SHARED_READ(track->abandoned), &known->abandoned));
    return 0;
}

static uint32_t outer_tid(struct verbs_reader *reader, uint32_t tid)
{
    if (!thread_map_outer(&reader->threads, tid) && !reader->knows_threads) {
        thread_map_refresh(&reader->threads);
        reader->knows_threads = true;
    }
    return thread_map_outer(&reader->threads, tid);
}

static int take_record(struct verbs_reader *reader, struct verbs_record record, bool is_open)
{
    const struct known_block *block = find_block(reader, record.tracks, VERBS_BLOCK_TRACKS);
    uint64_t *instants[] = {&record.start_ns,    &record.posted_ns, &record.asked_ns,
                            &record.launched_ns, &record.empty_ns,  &record.end_ns};

    for (size_t i = 0; i < ARRAY_SIZE(instants); i++)
        *instants[i] -= *instants[i] ? (uint64_t)reader->clock_offset_ns : 0;
    if (!block || record.track >= VERBS_TRACKS || record.start_ns < reader->session->start_ns ||
        record.end_ns < record.start_ns || record.end_ns > clock_now_ns()) {
        count_lost(reader, LOSS_ITERATION_RECORDS, 1, COMPLAINT_DAMAGED);
        return 0;
    }
    record.tid = outer_tid(reader, record.tid);
    const struct verbs_event event = {record, need_name(reader, block, record.track),
                                      block->is_software, is_open};

    if (!event.timed)
        return -ENOMEM;
    /* It ended after the last histogram was read. */
    if (reader->when != VERBS_READ_ON && !is_open && !(record.flags & VERBS_ABANDONED) &&
        record.index >= block->tracks[record.track].copy->count)
        return 0;
    return verbs_event_send(reader->feed, &event);
}

static bool copy_if_pending(const struct verbs_request *shared, struct verbs_request *copy)
{
    uint64_t ticket = SHARED_READ(shared->ticket);

    *copy = *shared;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return ticket && !(ticket & VERBS_TICKET_DONE) && SHARED_READ(shared->ticket) == ticket;
}

static uint64_t program_now_ns(const struct verbs_reader *reader)
{
    return clock_now_ns() + (uint64_t)reader->clock_offset_ns;
}

/* A program that hangs and is then killed leaves no word of how long its request had waited. */
static void look_for_life(struct verbs_reader *reader, uint64_t pending_since_ns)
{
    uint64_t now_ns = program_now_ns(reader);

    if (SATURATING_SUB(now_ns, MAX(pending_since_ns, reader->alive_ns)) > LIFE_SIGN_PERIOD_NS &&
        !live_thread_has_exited(live_thread_of(reader->threads.pid)))
        reader->alive_ns = now_ns;
}

/* An unsignalled request may have been done long ago, so it gets no duration. */
static int take_unfinished(struct verbs_reader *reader, const struct verbs_queue *queue,
                           const struct verbs_request *request)
{
    const struct known_block *cq = find_block(reader, SHARED_READ(queue->polls), VERBS_BLOCK_POLLS);
    const struct verbs_polls *polls = cq ? block_at(reader, cq->offset) : &(struct verbs_polls){0};
    bool is_open = reader->when == VERBS_READ_LAST;
    uint64_t empty_ns = SHARED_READ(polls->empty_ns);
    uint64_t end_ns = is_open ? program_now_ns(reader) : MAX(empty_ns, reader->alive_ns);
    const struct verbs_record record = {
        .start_ns = request->start_ns,
        .posted_ns = request->posted_ns,
        .asked_ns = request->start_ns,
        .launched_ns = request->posted_ns,
        .empty_ns = empty_ns,
        .end_ns = MAX(request->start_ns, request->track < VERBS_TRACK_UNSIGNALLED ? end_ns : 0),
        .index = request->ticket - 1,
        .tracks = SHARED_READ(queue->tracks),
        .tid = request->tid,
        .track = (uint8_t)MIN(request->track, VERBS_TRACKS),
        .flags = (is_open ? 0 : VERBS_ABANDONED) | (SHARED_READ(polls->is_armed) ? VERBS_ARMED : 0),
    };

    return take_record(reader, record, is_open);
}

static int read_queue(struct verbs_reader *reader, const struct known_block *block)
{
    const struct verbs_queue *queue = block_at(reader, block->offset);
    struct verbs_request request;
    int error = 0;

    if (reader->when == VERBS_READ_ON) {
        if (!copy_if_pending(&queue->requests[SHARED_READ(queue->tail) % block->request_count],
                             &request))
            return 0;
        /* The kernel's spans are needed from the oldest request on. */
        series_table_note_open(reader->session->table,
                               request.start_ns - (uint64_t)reader->clock_offset_ns);
        look_for_life(reader, request.start_ns);
        return 0;
    }
    for (size_t i = 0; i < block->request_count && !error; i++)
        if (copy_if_pending(&queue->requests[i], &request))
            error = take_unfinished(reader, queue, &request);
    return error;
}

static int read_blocks(struct verbs_reader *reader, uint32_t type)
{
    int error = 0;

    vector_for_each (block, &reader->blocks) {
        if (block->type != type || error)
            continue;
        error = type == VERBS_BLOCK_QUEUE ? read_queue(reader, block) : 0;
        for (unsigned track = 0; block->tracks && track < VERBS_TRACKS && !error; track++)
            error = read_track(reader, block, track);
    }
    return error;
}

static int read_journal(struct verbs_reader *reader)
{
    uint64_t head =
        SHARED_READ(((struct verbs_journal *)block_at(reader, WHYLAT_FIRST_BLOCK))->head);
    int error = 0;

    find_new_blocks(reader); /* the records up to that head can name newer ones */
    struct verbs_journal *journal = block_at(reader, WHYLAT_FIRST_BLOCK);

    if (head - reader->tail > VERBS_RECORDS) {
        reader->complaints |= COMPLAINT_DAMAGED;
        reader->tail = head;
    }
    int fill_percent = (int)((head - reader->tail) * 100 / VERBS_RECORDS);

    for (; reader->tail != head && !error; reader->tail++) {
        const struct verbs_slot *slot = &journal->slots[reader->tail % VERBS_RECORDS];

        if (SHARED_READ(slot->ticket) == reader->tail + 1)
            error = take_record(reader, slot->record, false);
        else if (reader->when == VERBS_READ_ON) /* a thread is still writing it */
            break;
    }
    SHARED_WRITE(journal->tail, reader->tail);
    uint64_t untimed = growth(SHARED_READ(journal->untimed), &reader->untimed);

    count_lost(reader, LOSS_UNTIMED, untimed, COMPLAINT_UNTIMED);
    reader->session->untimed_count += untimed;
    reader->session->pair_count += growth(SHARED_READ(journal->pair_count), &reader->pair_count);
    if (SHARED_READ(journal->is_bypassed)) {
        reader->complaints |= COMPLAINT_BYPASS;
        reader->session->is_bypassed = true;
    }
    return error ?: fill_percent;
}

static int report_complaints(struct verbs_reader *reader)
{
    static const char *const texts[] = {
        "has overwritten the memory that it shares with whylat; some requests are missing",
        "has more queue pairs than there is room for; the last ones are missing",
        "has untimed requests: no completion for them was seen, or their queue pair is a parent's",
        "had slow requests faster than they could be read; a higher --threshold helps",
        "has direct access to queues of the NIC; the requests that bypass libibverbs are not timed",
    };
    unsigned fresh = reader->complaints & ~reader->reported;
    int error = 0;

    reader->reported |= fresh;
    if (fresh & (COMPLAINT_DAMAGED | COMPLAINT_TOO_LARGE))
        series_table_note_lost(reader->session->table, LOSS_PROCESSES, 1);
    for (unsigned bit = 0; bit < ARRAY_SIZE(texts) && !error; bit++)
        if (fresh & 1U << bit)
            error = feed_note(reader->feed, PARTICIPANT_LOCAL, "process %d %s", reader->threads.pid,
                              texts[bit]);
    return error;
}

int verbs_reader_read(struct verbs_reader *reader, enum verbs_read when)
{
    reader->when = when;
    reader->knows_threads = false;
    find_new_blocks(reader);
    if (!reader->blocks.count)
        return report_complaints(reader);
    /* In this order no request counts twice, and each open one is held or has its record. */
    int error = read_blocks(reader, VERBS_BLOCK_TRACKS) ?: read_blocks(reader, VERBS_BLOCK_QUEUE);
    int fill_percent = error ?: read_journal(reader);

    return fill_percent < 0 ? fill_percent : report_complaints(reader) ?: fill_percent;
}
