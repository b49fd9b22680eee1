#include "sources/marks/mark_reader.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "host/process_ids.h"
#include "host/thread_map.h"
#include "sources/marks/mark_mapping.h"
#include "sources/marks/mark_open_spans.h"
#include "sources/marks/mark_track.h"

#define TRACKS_PER_RING 15 /* in bytes, about */
#define LAST_READ_ATTEMPTS 4
/* Bounds one round's claims of loss, so that their sum cannot overflow. */
#define MAX_CLAIMED_LOSS UINT32_MAX

struct known_ring {
    uint32_t offset;
    uint32_t tid;
    uint64_t head;
    uint64_t tail;
};

struct known_track {
    uint32_t offset;
    uint64_t dropped;
    uint64_t first_index;
    struct timed_name *timed; /* NULL until it joins this session */
    struct track_copy *copy;
    struct open_spans open;
};

enum complaint {
    COMPLAINT_DAMAGED = 1 << 0,
    COMPLAINT_TOO_LARGE = 1 << 1,
    COMPLAINT_MISSED = 1 << 2,
    COMPLAINT_PAUSED = 1 << 3,
    COMPLAINT_UNKNOWN_THREAD = 1 << 4,
    COMPLAINT_BAD_RECORD = 1 << 5,
    COMPLAINT_DROPPED = 1 << 6,
};

struct mark_reader {
    struct mark_session *session;
    struct mark_mapping mapping;
    struct mark_owner owner;
    struct thread_map threads;
    VECTOR(struct known_ring) rings;
    VECTOR(struct known_track) tracks; /* by offset */
    uint64_t walked;
    uint64_t heartbeat;
    uint64_t missed;
    int64_t clock_offset_ns;
    uint32_t id;
    unsigned complaints;
    unsigned reported;
    bool is_on;
    bool is_last;
};

int mark_reader_open(struct mark_session *session, int file, pid_t pid, struct mark_reader **reader)
{
    struct mark_reader *made = calloc(1, sizeof(*made));
    int error = made ? mark_mapping_open(file, &made->mapping) : -ENOMEM;

    /* A search and the socket can each bring a region, with its process's end in between. */
    if (!error && SHARED_READ(made->mapping.control->finished_session) ==
                      (uint32_t)session->invitation.address) {
        mark_mapping_close(&made->mapping);
        error = -EALREADY;
    }
    if (error) {
        free(made);
        return error;
    }
    const struct whylat_control *control = made->mapping.control;
    made->session = session;
    made->id = (uint32_t)session->invitation.address;
    made->walked = WHYLAT_FIRST_BLOCK;
    made->heartbeat = SHARED_READ(control->heartbeat);
    made->missed = SHARED_READ(control->session) == made->id ? 0 : SHARED_READ(control->missed);
    made->clock_offset_ns = process_clock_offset_ns(pid);
    thread_map_init(&made->threads, pid, mark_reader_inner_pid(made));
    made->owner = (struct mark_owner){pid, made->mapping.inode, -1};
    *reader = made;
    return 0;
}

void mark_reader_close(struct mark_reader *reader)
{
    if (reader->is_on)
        mark_reader_switch_off(reader);
    reader->session->free_tracks += reader->tracks.count + reader->rings.count * TRACKS_PER_RING;
    vector_for_each (track, &reader->tracks)
        free(track->copy);
    vector_free(&reader->tracks);
    vector_free(&reader->rings);
    thread_map_free(&reader->threads);
    mark_mapping_close(&reader->mapping);
    free(reader);
}

uint32_t mark_reader_inner_pid(const struct mark_reader *reader)
{
    return SHARED_READ(reader->mapping.control->pid);
}

void mark_reader_renew(struct mark_reader *reader)
{
    struct whylat_control *control = reader->mapping.control;

    SHARED_WRITE(control->heartbeat, ++reader->heartbeat);
    if (SHARED_READ(control->session) != reader->id) {
        reader->complaints |= reader->is_on ? COMPLAINT_PAUSED : 0;
        control->invitation = reader->session->invitation;
        SHARED_WRITE(control->session, reader->id);
    }
    reader->is_on = true;
}

void mark_reader_switch_off(struct mark_reader *reader)
{
    if (SHARED_READ(reader->mapping.control->session) == reader->id)
        SHARED_WRITE(reader->mapping.control->session, 0);
    reader->is_on = false;
}

static void *block_at(const struct mark_reader *reader, uint64_t offset)
{
    return reader->mapping.bytes + offset;
}

/* 0 for a block that cannot be. */
static uint64_t block_size(const struct mark_reader *reader, uint32_t type, uint64_t offset)
{
    switch (type) {
    case WHYLAT_BLOCK_RING:
        return sizeof(struct whylat_ring);
    case WHYLAT_BLOCK_TRACK:
        return reader->mapping.version > 1 ? sizeof(struct whylat_track)
                                           : offsetof(struct whylat_track, earlier_ns);
    case WHYLAT_BLOCK_PADDING:
        return WHYLAT_CHUNK_BYTES - offset % WHYLAT_CHUNK_BYTES;
    default:
        return 0;
    }
}

static int add_block(struct mark_reader *reader, uint32_t type, uint32_t offset)
{
    size_t cost = type == WHYLAT_BLOCK_RING ? TRACKS_PER_RING : type == WHYLAT_BLOCK_TRACK;
    int error = cost > reader->session->free_tracks ? -E2BIG : 0;

    if (!error && type == WHYLAT_BLOCK_RING) {
        uint64_t tail = SHARED_READ(((struct whylat_ring *)block_at(reader, offset))->tail);

        error = vector_push(&reader->rings, (struct known_ring){offset, 0, tail, tail});
    } else if (!error && type == WHYLAT_BLOCK_TRACK) {
        error = vector_push(&reader->tracks, (struct known_track){.offset = offset});
    }
    reader->session->free_tracks -= error ? 0 : cost;
    return error;
}

static void find_new_blocks(struct mark_reader *reader)
{
    uint64_t used = SHARED_READ(reader->mapping.control->used);
    int error = mark_mapping_extend(&reader->mapping, used);

    while (!error && reader->walked + sizeof(struct whylat_block) <= used) {
        const struct whylat_block *block = block_at(reader, reader->walked);
        uint32_t type = SHARED_READ(block->type);
        uint64_t size = block_size(reader, type, reader->walked);

        if (!size || size != SHARED_READ(block->size) || reader->walked + size > used)
            error = -EBADMSG;
        else
            error = add_block(reader, type, (uint32_t)reader->walked);
        reader->walked += error ? 0 : size;
    }
    if (error)
        reader->complaints |= error == -EBADMSG ? COMPLAINT_DAMAGED : COMPLAINT_TOO_LARGE;
}

static void count_lost(struct mark_reader *reader, uint64_t claimed, uint64_t *seen,
                       enum complaint complaint, enum loss_reason reason)
{
    if (claimed <= *seen)
        return;
    series_table_note_lost(reader->session->table, reason, MIN(claimed - *seen, MAX_CLAIMED_LOSS));
    reader->complaints |= complaint;
    *seen = claimed;
}

static int join_track(struct mark_reader *reader, struct known_track *known)
{
    const struct whylat_track *track = block_at(reader, known->offset);
    char name[WHYLAT_NAME_BYTES];

    memcpy(name, track->name, sizeof(name));
    known->copy = known->copy ?: calloc(1, sizeof(*known->copy));
    known->timed =
        known->copy ? series_table_find(reader->session->table, name, sizeof(name)) : NULL;
    return known->timed ? 0 : -ENOMEM;
}

static int read_track(struct mark_reader *reader, struct known_track *known)
{
    struct whylat_track *track = block_at(reader, known->offset);
    struct span_starts starts;

    if (SHARED_READ(track->session) != reader->id)
        return 0;
    if (!known->timed && join_track(reader, known))
        return -ENOMEM;
    uint64_t threshold_ns = timed_name_threshold_ns(known->timed);
    bool collects =
        reader->is_last || series_table_wants_histogram(reader->session->table, known->timed);

    if (threshold_ns && SHARED_READ(track->threshold_ns) != threshold_ns)
        SHARED_WRITE(track->threshold_ns, threshold_ns);
    /* In the end each span must be in the histogram or open, and not in both. */
    for (int attempt = 0; attempt < LAST_READ_ATTEMPTS; attempt++) {
        if (collects)
            mark_track_collect(track, known->copy, timed_name_histogram(known->timed));
        span_starts_read(track, reader->mapping.version, &starts);
        if (!reader->is_last || SHARED_READ(track->count) == known->copy->count)
            break;
    }
    known->first_index = SHARED_READ(track->first_index);
    count_lost(reader, SHARED_READ(track->dropped), &known->dropped, COMPLAINT_DROPPED,
               LOSS_ITERATION_RECORDS);
    const struct open_spans_reading reading = {.timed = known->timed,
                                               .owner = &reader->owner,
                                               .tid =
                                                   thread_map_outer(&reader->threads, starts.tid),
                                               .clock_offset_ns = reader->clock_offset_ns,
                                               .earliest_ns = reader->session->start_ns,
                                               .is_last = reader->is_last};
    series_table_watch(
        reader->session->table, known->timed,
        (struct deadline){&track->open_ns, reader->clock_offset_ns, .tid = reading.tid});
    return open_spans_update(&known->open, &starts, &reading);
}

static int compare_offset(const void *offset, const void *track)
{
    return COMPARE(*(const uint32_t *)offset, ((const struct known_track *)track)->offset);
}

static int take_record(struct mark_reader *reader, const struct whylat_record *record, uint64_t now)
{
    const struct known_track *track =
        reader->tracks.count ? bsearch(&record->track, reader->tracks.items, reader->tracks.count,
                                       sizeof(*track), compare_offset)
                             : NULL;
    struct iteration iteration = {
        .index = (int64_t)(record->index & INT64_MAX),
        .start_ns = record->start_ns - (uint64_t)reader->clock_offset_ns,
        .end_ns = record->end_ns - (uint64_t)reader->clock_offset_ns,
        .tid = thread_map_outer(&reader->threads, record->tid),
        .cpu = record->cpu,
        .flags = record->flags & WHYLAT_RECORD_REFERENCE ? ITERATION_REFERENCE : 0,
    };

    if (record->session != reader->id) /* left over from an earlier reader */
        return 0;
    if (!track || !track->timed || iteration.start_ns < reader->session->start_ns ||
        iteration.end_ns < iteration.start_ns || iteration.end_ns > now) {
        series_table_note_lost(reader->session->table, LOSS_ITERATION_RECORDS, 1);
        reader->complaints |= COMPLAINT_BAD_RECORD;
        return 0;
    }
    /* It ended after the last histogram was read, and has been counted as open. */
    if (reader->is_last && record->tid == track->open.inner_tid &&
        record->index + track->first_index >= track->copy->count)
        return 0;
    reader->complaints |= iteration.tid ? 0 : COMPLAINT_UNKNOWN_THREAD;
    return timed_name_offer(track->timed, &iteration);
}

static int read_ring(struct mark_reader *reader, struct known_ring *known, uint64_t now)
{
    struct whylat_ring *ring = block_at(reader, known->offset);
    int error = 0;

    if (known->head == known->tail)
        return 0;
    if (known->head - known->tail > WHYLAT_RING_RECORDS) {
        reader->complaints |= COMPLAINT_DAMAGED;
        known->tail = known->head;
    }
    for (; known->tail != known->head && !error; known->tail++) {
        struct whylat_record record = ring->records[known->tail % WHYLAT_RING_RECORDS];

        __atomic_signal_fence(__ATOMIC_SEQ_CST); /* checks and uses see this one copy */
        error = take_record(reader, &record, now);
    }
    SHARED_WRITE(ring->tail, known->tail);
    return error;
}

static void learn_threads(struct mark_reader *reader)
{
    bool has_new_thread = false;

    vector_for_each (known, &reader->rings) {
        uint32_t tid =
            SHARED_READ(((const struct whylat_ring *)block_at(reader, known->offset))->tid);

        has_new_thread |= tid != known->tid;
        known->tid = tid;
    }
    if (has_new_thread)
        thread_map_refresh(&reader->threads);
}

/* Returns how full the fullest ring is, in percent. */
static int read_heads(struct mark_reader *reader)
{
    uint64_t fullest = 0;

    vector_for_each (known, &reader->rings) {
        known->head =
            SHARED_READ(((const struct whylat_ring *)block_at(reader, known->offset))->head);
        fullest = MAX(fullest, MIN(known->head - known->tail, WHYLAT_RING_RECORDS));
    }
    return (int)(fullest * 100 / WHYLAT_RING_RECORDS);
}

static int report_complaints(struct mark_reader *reader)
{
    static const char *const texts[] = {
        "has overwritten the memory of its marks; some of its spans are missing",
        "has more threads and names than there is room for; the last ones are missing",
        "could not measure some spans: it ran out of memory or closed the marks' descriptor",
        "switched its marks off while whylat stood still; that stretch is missing",
        "has threads that ended before their ids outside its pid namespace were known",
        "wrote spans whose times or names cannot be right; they count as lost",
        "made slow spans faster than they could be read; a higher --threshold helps",
    };
    const struct feed *feed = &series_table_options(reader->session->table)->feed;
    unsigned fresh = reader->complaints & ~reader->reported;
    int error = 0;

    reader->reported |= fresh;
    if (fresh & (COMPLAINT_DAMAGED | COMPLAINT_TOO_LARGE | COMPLAINT_PAUSED))
        series_table_note_lost(reader->session->table, LOSS_PROCESSES, 1);
    for (unsigned bit = 0; bit < ARRAY_SIZE(texts) && !error; bit++) {
        if (fresh & 1U << bit)
            error = feed_note(feed, PARTICIPANT_LOCAL, "process %d %s", reader->threads.pid,
                              texts[bit]);
    }
    return error;
}

int mark_reader_read(struct mark_reader *reader, bool is_last)
{
    int error = 0;

    reader->is_last = is_last;
    find_new_blocks(reader);
    learn_threads(reader);
    vector_for_each (track, &reader->tracks)
        error = error ?: read_track(reader, track);
    /* A span is open or has its record, so the heads are read second. */
    int fill_percent = read_heads(reader);
    uint64_t now = clock_now_ns();

    /* The records up to those heads can name newer tracks and threads. */
    find_new_blocks(reader);
    learn_threads(reader);
    vector_for_each (track, &reader->tracks)
        error = error ?: track->timed ? 0 : read_track(reader, track);
    vector_for_each (ring, &reader->rings)
        error = error ?: read_ring(reader, ring, now);
    count_lost(reader, SHARED_READ(reader->mapping.control->missed), &reader->missed,
               COMPLAINT_MISSED, LOSS_UNTIMED);
    if (is_last)
        SHARED_WRITE(reader->mapping.control->finished_session, reader->id);
    return error ?: report_complaints(reader) ?: fill_percent;
}
