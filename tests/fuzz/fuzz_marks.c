/* A real region, which the input overwrites between reads; the events must stay well formed. */
#include <assert.h>
#include <unistd.h>

#include "sources/marks/mark_reader.h"
#include "whylat/mark.h"

#define SESSION 6
#define SPANS 4
#define STEP_BYTES 11

static char *pristine;
static uint64_t start_ns;

static int check_event(void *context, const struct event *event)
{
    uint32_t *series_count = context;

    if (event->type == EVENT_SERIES && event->series.id == *series_count)
        ++*series_count;
    if (event->type == EVENT_ITERATION) {
        const struct iteration *iteration = &event->iteration;

        assert(iteration->series < *series_count && iteration->index >= 0);
        assert(start_ns <= iteration->start_ns && iteration->start_ns <= iteration->end_ns);
        assert(iteration->end_ns <= clock_now_ns());
    }
    return 0;
}

/* The control block, the ring's head and first records, and the track's head and first buckets. */
static char *place_of(uint8_t area, uint16_t offset)
{
    static const size_t starts[] = {0, WHYLAT_FIRST_BLOCK,
                                    WHYLAT_FIRST_BLOCK + sizeof(struct whylat_ring)};

    return whylat_process_v2.chunk + starts[area % ARRAY_SIZE(starts)] + offset % 512;
}

static void make_region(void)
{
    start_ns = clock_now_ns();
    whylat_init();
    whylat_process_v2.control->session = SESSION;
    for (int i = 0; i < SPANS; i++) {
        WHYLAT_SCOPE("fuzzed");
    }
    pristine = malloc(whylat_process_v2.used);
    assert(pristine);
    memcpy(pristine, whylat_process_v2.chunk, whylat_process_v2.used);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint32_t series_count = 0;
    struct names *names = names_new(NAMES_DEFAULT_LIMIT);
    struct series_table *table = series_table_new(
        &(struct series_table_options){.feed = {{check_event, &series_count}, names}});
    struct mark_reader *reader = NULL;

    if (!pristine)
        make_region();
    memcpy(whylat_process_v2.chunk, pristine, whylat_process_v2.used);
    struct mark_session session = {
        .table = table, .invitation.address = SESSION, .start_ns = start_ns, .free_tracks = 64};
    int error = mark_reader_open(&session, whylat_process_v2.descriptor, getpid(), &reader);
    assert(!error);
    for (int reads = 0; size >= STEP_BYTES && reads < 4; data += STEP_BYTES, size -= STEP_BYTES) {
        memcpy(place_of(data[0], (uint16_t)(data[1] * 4)), data + 3, 1 + data[2] % 8);
        if (data[2] >= 0xe0 && ++reads)
            error = mark_reader_read(reader, false) < 0 || series_table_flush(table, false, NULL);
        assert(!error);
    }
    error = mark_reader_read(reader, true) < 0 || series_table_flush(table, true, NULL);
    assert(!error);
    mark_reader_close(reader);
    series_table_free(table);
    names_free(names);
    return 0;
}
