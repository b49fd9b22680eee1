/* A region of --verbs, which the input overwrites between reads; the events must stay sound. */
#include <assert.h>
#include <unistd.h>

#include "model/event_check.h"
#include "sources/verbs/verbs_reader.h"
#include "verbs_layout.h"
#include "whylat/mark_region.h"

#define REQUESTS 4
#define STEP_BYTES 11
#define AREA_BYTES 1024
#define AREAS 5

static char *areas[AREAS]; /* the control block, and the start of each block */
static char pristine[AREAS][AREA_BYTES];
static uint64_t start_ns;

static int check_event(void *context, const struct event *event)
{
    uint32_t *series_count = context;

    assert(event_is_sound(event, *series_count));
    if (event->type == EVENT_SERIES && event->series.id == *series_count)
        ++*series_count;
    if (event->type == EVENT_ITERATION)
        assert(event->iteration.index >= 0 && start_ns <= event->iteration.start_ns);
    if (event->type == EVENT_SPAN)
        assert(start_ns <= event->span.start_ns && event->span.end_ns <= clock_now_ns());
    return 0;
}

static void *add_block(int area, uint32_t type, size_t size)
{
    return areas[area] = (char *)whylat_new_block(type, (uint32_t)size);
}

static uint32_t offset_of(const void *block)
{
    return (uint32_t)((const char *)block - whylat_process_v2.chunk);
}

static void make_region(void)
{
    start_ns = clock_now_ns();
    areas[0] = (char *)(whylat_process_v2.control = whylat_open_region());
    struct verbs_journal *journal = add_block(1, VERBS_BLOCK_JOURNAL, sizeof(*journal));
    struct verbs_polls *polls = add_block(2, VERBS_BLOCK_POLLS, sizeof(*polls));
    struct verbs_queue *queue =
        add_block(3, VERBS_BLOCK_QUEUE, sizeof(*queue) + REQUESTS * sizeof(struct verbs_request));
    struct verbs_tracks *tracks = add_block(4, VERBS_BLOCK_TRACKS, sizeof(*tracks));

    whylat_publish_blocks();
    queue->tracks = offset_of(tracks);
    queue->polls = offset_of(polls);
    for (uint64_t i = 0; i < REQUESTS; i++) {
        uint64_t ns = clock_now_ns();

        queue->requests[i] = (struct verbs_request){i + 1, 0, ns, ns + 1, 1, (uint32_t)i * 2};
        journal->slots[journal->head++] = (struct verbs_slot){
            i + 1,
            {ns, ns + 1, ns + 2, ns + 3, ns + 4, ns + 5, i, queue->tracks, 1, .flags = 1 << i}};
        tracks->tracks[0].buckets[5] = (uint32_t)++tracks->tracks[0].count;
    }
    polls->empty_ns = clock_now_ns();
    for (int area = 0; area < AREAS; area++)
        memcpy(pristine[area], areas[area], AREA_BYTES);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint32_t series_count = 0;
    struct names *names = names_new(NAMES_DEFAULT_LIMIT);
    struct series_table *table = series_table_new(
        &(struct series_table_options){.feed = {{check_event, &series_count}, names}});
    struct verbs_reader *reader = NULL;

    if (!start_ns)
        make_region();
    for (int area = 0; area < AREAS; area++)
        memcpy(areas[area], pristine[area], AREA_BYTES);
    struct verbs_session session = {.table = table, .start_ns = start_ns, .free_bytes = 1 << 20};
    int error = verbs_reader_open(&session, whylat_process_v2.descriptor, getpid(), &reader);

    assert(!error);
    for (int reads = 0; size >= STEP_BYTES && reads < 4; data += STEP_BYTES, size -= STEP_BYTES) {
        memcpy(areas[data[0] % AREAS] + MIN(data[1] * 4, AREA_BYTES - 8), data + 3,
               1 + data[2] % 8);
        if (data[2] >= 0xe0 && ++reads)
            error = verbs_reader_read(reader, VERBS_READ_ON) < 0 ||
                    series_table_flush(table, false, NULL);
        assert(!error);
    }
    error = verbs_reader_read(reader, size % 2 ? VERBS_READ_LAST : VERBS_READ_ENDED) < 0 ||
            series_table_flush(table, true, NULL);
    assert(!error);
    verbs_reader_close(reader);
    series_table_free(table);
    names_free(names);
    return 0;
}
