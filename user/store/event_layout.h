/* The fields of each event as a block holds them; the encoder and the decoder share this table. */
#pragma once

#include <string.h>

#include "model/event.h"

/*
 * A record's head is its type << 2, with these bits. Type 0 defines text; events follow from 1.
 * An event is of participant 0, or with RECORD_SELECTED of the selected one. That is participant 1,
 * until a record of type 0 with that bit gives another as its field 0.
 */
#define RECORD_SELECTED 1U
#define RECORD_HAS_BYTES 2U
#define RECORD_TYPE_SHIFT 2
#define RECORD_TYPE_TEXT 0U

#define VARINT_MAX_BYTES 10

enum field_coding {
    FIELD_PLAIN,
    FIELD_TEXT,   /* the number of a text record, from 1; 0 for none */
    FIELD_DELTA,  /* zigzag of the change since the last record with the same head */
    FIELD_OFFSET, /* the distance from field 0; such fields come right after it */
};

struct field {
    uint16_t offset;
    uint8_t size;
    uint8_t coding;
};

struct event_layout {
    const struct field *fields;
    uint16_t size;
    uint8_t field_count;
    bool timed; /* field 0 is an instant */
};

/* A latency snapshot without its buckets, which follow as the record's bytes. */
struct latency_fields {
    uint64_t time_ns, count, sum, min, max, squares_low, squares_high;
    uint32_t series;
};

/* Room for the fields of any event. */
union event_fields {
    struct span span;
    struct series series;
    struct counter counter;
    struct latency_fields latency;
    struct row row;
};

extern const struct event_layout event_layouts[EVENT_TYPE_COUNT];

static inline uint64_t field_load(const struct field *field, const void *fields)
{
    uint64_t value = 0;
    const char *at = (const char *)fields + field->offset;

    /* Constant sizes compile to single loads. */
    if (field->size == 8)
        memcpy(&value, at, 8);
    else if (field->size == 4)
        memcpy(&value, at, 4);
    else if (field->size == 2)
        memcpy(&value, at, 2);
    else
        memcpy(&value, at, 1);
    return value;
}

static inline void field_store(const struct field *field, void *fields, uint64_t value)
{
    char *at = (char *)fields + field->offset;

    if (field->size == 8)
        memcpy(at, &value, 8);
    else if (field->size == 4)
        memcpy(at, &value, 4);
    else if (field->size == 2)
        memcpy(at, &value, 2);
    else
        memcpy(at, &value, 1);
}
