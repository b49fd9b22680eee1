/* A profile's way into EVENT_ROWs and back. */
#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "model/profile.h"

struct list {
    char *items;
    size_t count;
    size_t capacity;
};

struct table {
    const char *name;
    size_t list_offset;
    size_t item_bytes;
    size_t text_bytes;
    bool has_event; /* as its first number */
};

#define TABLE(list, type, first_number, has_event)                                                 \
    {                                                                                              \
        "profile." #list, offsetof(struct profile, list), sizeof(struct type),                     \
            offsetof(struct type, first_number), has_event                                         \
    }

static const struct table tables[] = {
    TABLE(events, profile_event, precise, false),
    TABLE(addresses, profile_address, event, true),
    TABLE(processes, profile_process, event, true),
    TABLE(frames, profile_frame, event, true),
    TABLE(data, profile_data, event, true),
    TABLE(regions, profile_data, event, true),
    TABLE(listing, profile_instruction, event, true),
    TABLE(uneven, profile_uneven, event, true),
    TABLE(counters, profile_counter, value, false),
};

_Static_assert(sizeof(struct profile_event) - offsetof(struct profile_event, precise) <=
                   ROW_NUMBERS * sizeof(uint64_t),
               "the widest table must fit a row");

/* By copy, since the lists differ in their types. */
static struct list list_of(const struct profile *profile, const struct table *table)
{
    struct list list;

    memcpy(&list, (const char *)profile + table->list_offset, sizeof(list));
    return list;
}

static int send_item(const struct table *table, const char *item, const struct feed *feed)
{
    struct row row = {.table = names_intern(feed->names, table->name)};

    memcpy(row.texts, item, table->text_bytes);
    memcpy(row.numbers, item + table->text_bytes, table->item_bytes - table->text_bytes);
    for (int i = 0; i < ROW_TEXTS; i++)
        row.texts[i] = names_intern(feed->names, row.texts[i]);
    return sink_send(&feed->sink, &(struct event){.type = EVENT_ROW, .row = &row});
}

int profile_send(const struct profile *profile, const struct feed *feed)
{
    int error = 0;

    for (const struct table *table = tables; table < tables + ARRAY_SIZE(tables); table++) {
        struct list list = list_of(profile, table);

        for (size_t i = 0; i < list.count && !error; i++)
            error = send_item(table, list.items + i * table->item_bytes, feed);
    }
    return error;
}

static int receive_item(struct profile *profile, const struct table *table, const struct row *row)
{
    struct list list = list_of(profile, table);

    if (table->has_event && row->numbers[0] >= profile->events.count)
        return 0;
    if (list.count == list.capacity &&
        vector_grow(&list.items, &list.capacity, list.count + 1, table->item_bytes))
        return -ENOMEM;
    char *item = list.items + list.count++ * table->item_bytes;
    memcpy(item, row->texts, table->text_bytes);
    memcpy(item + table->text_bytes, row->numbers, table->item_bytes - table->text_bytes);
    memcpy((char *)profile + table->list_offset, &list, sizeof(list));
    return 0;
}

int profile_from_report(const struct report *report, struct profile *profile)
{
    *profile = (struct profile){0};
    vector_for_each (row, &report->rows)
        for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
            if (text_equal(row->table, tables[i].name) && receive_item(profile, &tables[i], row))
                return -ENOMEM;
    /* A damaged recording must not make a frame its own ancestor. */
    vector_for_each (frame, &profile->frames)
        if (frame->parent > (uint64_t)(frame - profile->frames.items))
            frame->parent = 0;
    return 0;
}

void profile_free(struct profile *profile)
{
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        free(list_of(profile, &tables[i]).items);
    *profile = (struct profile){0};
}
