#include <errno.h>

#include "base/random.h"
#include "store/event_codec.h"
#include "store/event_layout.h"
#include "unit.h"

#define EVENTS 4000

struct kept {
    struct event event;
    struct row row;
    uint64_t histogram_seed;
};

struct expectation {
    const struct kept *events;
    size_t seen;
};

/* Extremes, repeats and small steps each take another path through the coding. */
static uint64_t random_value(uint64_t *seed)
{
    static const uint64_t edges[] = {0, 0, 1, 127, 128, INT64_MAX, 1ULL << 63, UINT64_MAX};
    uint64_t choice = random_next(seed);

    return choice & 1 ? edges[(choice >> 1) % ARRAY_SIZE(edges)]
                      : random_next(seed) >> (choice >> 1) % 64;
}

static void fill_histogram(struct histogram *histogram, uint64_t seed)
{
    memset(histogram, 0, sizeof(*histogram));
    for (uint64_t left = random_between(&seed, 0, 40); left; left--)
        histogram_add(histogram, random_value(&seed));
}

static const void *fields_of(const struct event *event)
{
    return event->type == EVENT_ROW ? (const void *)event->row : &event->span;
}

static void make_event(struct kept *kept, struct names *names, uint64_t *seed)
{
    struct event *event = &kept->event;

    event->type = random_next(seed) % EVENT_TYPE_COUNT;
    event->participant = random_next(seed) % 3 * 2047;
    if (event->type == EVENT_LATENCY) {
        kept->histogram_seed = random_next(seed);
        event->latency = (struct latency_snapshot){NULL, random_value(seed), random_value(seed)};
        return;
    }
    if (event->type == EVENT_ROW)
        event->row = &kept->row;

    const struct event_layout *layout = &event_layouts[event->type];
    for (unsigned i = 0; i < layout->field_count; i++) {
        uint64_t value = random_value(seed);

        if (layout->fields[i].coding == FIELD_TEXT && value)
            value = (uintptr_t)names_format(names, "text \xc3\xa9 %u", (unsigned)(value % 300));
        field_store(&layout->fields[i], (void *)fields_of(event), value);
    }
    if (event->type == EVENT_SPAN) {
        event->span.kind %= KIND_COUNT;
        event->span.mechanism %= MECHANISM_COUNT;
    }
    if (event->type == EVENT_PARTICIPANT)
        event->described.role %= ROLE_COUNT;
    if (event->type == EVENT_SERIES)
        event->series.shape %= SHAPE_COUNT;
    if (event->type == EVENT_COUNTER)
        event->counter.role %= COUNTER_ROLE_COUNT;
}

static int expect_next(void *context, const struct event *event)
{
    static struct histogram histogram;
    struct expectation *expectation = context;
    const struct kept *kept = &expectation->events[expectation->seen++];
    const struct event_layout *layout = &event_layouts[event->type];
    bool same = event->type == kept->event.type && event->participant == kept->event.participant;

    if (same && event->type == EVENT_LATENCY) {
        fill_histogram(&histogram, kept->histogram_seed);
        same = event->latency.time_ns == kept->event.latency.time_ns &&
               event->latency.series == kept->event.latency.series &&
               !memcmp((const char *)event->latency.histogram, (const char *)&histogram,
                       sizeof(histogram));
    }
    for (unsigned i = 0; same && event->type != EVENT_LATENCY && i < layout->field_count; i++)
        same = field_load(&layout->fields[i], fields_of(event)) ==
               field_load(&layout->fields[i], fields_of(&kept->event));
    if (!same)
        ck_abort_msg("event %zu, of type %d, changed", expectation->seen - 1, kept->event.type);
    return 0;
}

START_TEST(any_events_come_back_the_same)
{
    static struct kept events[EVENTS];
    static struct histogram histogram;
    struct expectation expectation = {events, 0};
    struct feed feed = {{expect_next, &expectation}, names_new(NAMES_DEFAULT_LIMIT)};
    struct event_encoder *encoder = event_encoder_new();
    struct event_decoder *decoder = event_decoder_new();
    uint64_t seed = 1;

    for (size_t i = 0; i < EVENTS; i++) {
        make_event(&events[i], feed.names, &seed);
        struct event event = events[i].event;
        if (event.type == EVENT_LATENCY) {
            fill_histogram(&histogram, events[i].histogram_seed);
            event.latency.histogram = &histogram;
        }
        ck_assert_int_eq(event_encoder_add(encoder, &event), 0);
        if (i + 1 == EVENTS || event_encoder_is_full(encoder) || random_next(&seed) % 500 == 0) {
            struct event_block block = event_encoder_take(encoder);

            ck_assert_int_eq(event_decoder_run(decoder, block.bytes, block.size, &feed), 0);
        }
    }
    ck_assert_uint_eq(expectation.seen, EVENTS);
    event_decoder_free(decoder);
    event_encoder_free(encoder);
    names_free(feed.names);
}
END_TEST

/* A field that is added to an event but not to its layout would be missing from every replay. */
START_TEST(layouts_leave_only_padding_out)
{
    /* Of an iteration's 12, 8 are its usual time, which only the node of a job needs. */
    static const unsigned padding[EVENT_TYPE_COUNT] = {
        [EVENT_SPAN] = 4,   [EVENT_LOSS] = 7,       [EVENT_PAUSE] = 4,   [EVENT_PARTICIPANT] = 1,
        [EVENT_GAP] = 4,    [EVENT_ITERATION] = 12, [EVENT_SAMPLE] = 2,  [EVENT_SYNC] = 4,
        [EVENT_SERIES] = 1, [EVENT_LATENCY] = 4,    [EVENT_COUNTER] = 7,
    };

    for (int type = 0; type < EVENT_TYPE_COUNT; type++) {
        unsigned covered = 0;

        for (unsigned i = 0; i < event_layouts[type].field_count; i++)
            covered += event_layouts[type].fields[i].size;
        ck_assert_msg(covered + padding[type] == event_layouts[type].size, "event type %d", type);
    }
}
END_TEST

static int ignore(UNUSED void *context, UNUSED const struct event *event)
{
    return 0;
}

START_TEST(malformed_records_are_refused)
{
#define BYTES(text)                                                                                \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }
    static const struct {
        const char *bytes;
        size_t size;
    } blocks[] = {
        BYTES("\x04"),                                             /* no field mask */
        BYTES("\x04\x01\x80"),                                     /* a number that never ends */
        BYTES("\x04\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02"), /* 65 bits */
        BYTES("\x04\x04\x01"),                                     /* text that is not defined */
        BYTES("\x04\x40\x80\x80\x04"),                             /* CPU 65536 */
        BYTES("\x02\x00\x05xyz"),                                  /* text beyond the block */
        BYTES("\x22\x00\x03\x80\x28\x01"),                         /* bucket 5120 */
    };
    struct feed feed = {{ignore, NULL}, names_new(NAMES_DEFAULT_LIMIT)};
    struct event_decoder *decoder = event_decoder_new();

    for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
        ck_assert_msg(event_decoder_run(decoder, blocks[i].bytes, blocks[i].size, &feed) ==
                          -EBADMSG,
                      "block %zu", i);
    event_decoder_free(decoder);
    names_free(feed.names);
}
END_TEST

UNIT_SUITE(event_codec, any_events_come_back_the_same, layouts_leave_only_padding_out,
           malformed_records_are_refused)
