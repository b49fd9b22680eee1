/* A field's place in its list is its number in every recording: only append. */
#include "store/event_layout.h"

#include <stddef.h>

#include "base/macros.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(char *) == 8,
               "field_load and field_store assume a 64-bit little-endian machine");
_Static_assert(HISTOGRAM_SUB_BITS == 7 && HISTOGRAM_VALUE_BITS == 46,
               "recordings hold bucket numbers of this histogram");
_Static_assert(ROW_TEXTS == 8 && ROW_NUMBERS == 24, "append the new columns to row_fields");

#define FIELD(type, member, coding)                                                                \
    {                                                                                              \
        offsetof(struct type, member), sizeof(__typeof__(((struct type *)0)->member)),             \
            FIELD_##coding                                                                         \
    }

/* Those that change most come first, so that one byte usually says which are present. */
static const struct field span_fields[] = {
    FIELD(span, start_ns, DELTA),  FIELD(span, end_ns, OFFSET),       FIELD(span, name, TEXT),
    FIELD(span, kind, PLAIN),      FIELD(span, detail, TEXT),         FIELD(span, tid, PLAIN),
    FIELD(span, cpu, PLAIN),       FIELD(span, flags, PLAIN),         FIELD(span, address, PLAIN),
    FIELD(span, source, TEXT),     FIELD(span, pid, PLAIN),           FIELD(span, stack, TEXT),
    FIELD(span, mechanism, PLAIN), FIELD(span, waker.time_ns, DELTA), FIELD(span, waker.tid, PLAIN),
    FIELD(span, waker.cpu, PLAIN), FIELD(span, object, TEXT),
};

static const struct field gap_fields[] = {
    FIELD(gap, start_ns, DELTA),
    FIELD(gap, end_ns, OFFSET),
    FIELD(gap, tid, PLAIN),
};

static const struct field iteration_fields[] = {
    FIELD(iteration, start_ns, DELTA), FIELD(iteration, middle_ns, OFFSET),
    FIELD(iteration, end_ns, OFFSET),  FIELD(iteration, index, DELTA),
    FIELD(iteration, flags, PLAIN),    FIELD(iteration, series, PLAIN),
    FIELD(iteration, tid, PLAIN),      FIELD(iteration, cpu, PLAIN),
    FIELD(iteration, label, TEXT),     FIELD(iteration, backlog_ns, PLAIN),
};

static const struct field sample_fields[] = {
    FIELD(sample, time_ns, DELTA), FIELD(sample, ip, PLAIN),    FIELD(sample, offset, PLAIN),
    FIELD(sample, symbol, TEXT),   FIELD(sample, object, TEXT), FIELD(sample, tid, PLAIN),
    FIELD(sample, cpu, PLAIN),
};

static const struct field loss_fields[] = {
    FIELD(loss, start_ns, DELTA),
    FIELD(loss, end_ns, OFFSET),
    FIELD(loss, count, PLAIN),
    FIELD(loss, reason, PLAIN),
};

static const struct field sync_fields[] = {
    FIELD(sync, keep_from_ns, DELTA),
    FIELD(sync, next_index, DELTA),
    FIELD(sync, series, PLAIN),
};

static const struct field series_fields[] = {
    FIELD(series, id, PLAIN),
    FIELD(series, name, TEXT),
    FIELD(series, message_bytes, PLAIN),
    FIELD(series, threshold_ns, PLAIN),
    FIELD(series, median_ns, PLAIN),
    FIELD(series, gap_floor_ns, PLAIN),
    FIELD(series, flags, PLAIN),
    FIELD(series, shape, PLAIN),
    FIELD(series, abandoned_count, PLAIN),
};

static const struct field latency_fields[] = {
    FIELD(latency_fields, time_ns, DELTA),     FIELD(latency_fields, series, PLAIN),
    FIELD(latency_fields, count, PLAIN),       FIELD(latency_fields, sum, PLAIN),
    FIELD(latency_fields, min, PLAIN),         FIELD(latency_fields, max, PLAIN),
    FIELD(latency_fields, squares_low, PLAIN), FIELD(latency_fields, squares_high, PLAIN),
};

static const struct field fact_fields[] = {FIELD(fact, key, TEXT), FIELD(fact, value, TEXT)};

static const struct field note_fields[] = {{0, sizeof(const char *), FIELD_TEXT}};

static const struct field counter_fields[] = {
    FIELD(counter, start_ns, DELTA), FIELD(counter, end_ns, OFFSET), FIELD(counter, name, TEXT),
    FIELD(counter, increase, PLAIN), FIELD(counter, role, PLAIN),
};

static const struct field clock_offset_fields[] = {
    FIELD(clock_offset, offset_ns, DELTA),
    FIELD(clock_offset, error_ns, PLAIN),
};

static const struct field participant_fields[] = {
    FIELD(participant, host, PLAIN),
    FIELD(participant, clock, PLAIN),
    FIELD(participant, role, PLAIN),
};

static const struct field pause_fields[] = {
    FIELD(pause, start_ns, DELTA),
    FIELD(pause, end_ns, OFFSET),
    FIELD(pause, series, PLAIN),
};

#define TEXT_AT(column) FIELD(row, texts[column], TEXT)
#define NUMBER_AT(column) FIELD(row, numbers[column], PLAIN)
#define FOUR(at, from) at(from), at((from) + 1), at((from) + 2), at((from) + 3)

static const struct field row_fields[] = {
    FIELD(row, table, TEXT), FOUR(TEXT_AT, 0),    FOUR(TEXT_AT, 4),
    FOUR(NUMBER_AT, 0),      FOUR(NUMBER_AT, 4),  FOUR(NUMBER_AT, 8),
    FOUR(NUMBER_AT, 12),     FOUR(NUMBER_AT, 16), FOUR(NUMBER_AT, 20),
};

#define LAYOUT(fields, type, timed)                                                                \
    {                                                                                              \
        fields, sizeof(type), ARRAY_SIZE(fields), timed                                            \
    }

const struct event_layout event_layouts[EVENT_TYPE_COUNT] = {
    [EVENT_SPAN] = LAYOUT(span_fields, struct span, true),
    [EVENT_GAP] = LAYOUT(gap_fields, struct gap, true),
    [EVENT_ITERATION] = LAYOUT(iteration_fields, struct iteration, true),
    [EVENT_SAMPLE] = LAYOUT(sample_fields, struct sample, true),
    [EVENT_LOSS] = LAYOUT(loss_fields, struct loss, false),
    [EVENT_SYNC] = LAYOUT(sync_fields, struct sync, false),
    [EVENT_SERIES] = LAYOUT(series_fields, struct series, false),
    [EVENT_LATENCY] = LAYOUT(latency_fields, struct latency_fields, false),
    [EVENT_FACT] = LAYOUT(fact_fields, struct fact, false),
    [EVENT_NOTE] = LAYOUT(note_fields, const char *, false),
    [EVENT_COUNTER] = LAYOUT(counter_fields, struct counter, false),
    [EVENT_CLOCK_OFFSET] = LAYOUT(clock_offset_fields, struct clock_offset, false),
    [EVENT_ROW] = LAYOUT(row_fields, struct row, false),
    [EVENT_PARTICIPANT] = LAYOUT(participant_fields, struct participant, false),
    [EVENT_PAUSE] = LAYOUT(pause_fields, struct pause, false),
};

_Static_assert(EVENT_PAUSE + 1 == EVENT_TYPE_COUNT, "give the new event type a layout");
