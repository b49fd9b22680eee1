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
    const size_t *texts; /* the offset of each column in an item */
    size_t text_count;
    const size_t *numbers;
    size_t number_count;
    bool has_event; /* as its first number */
};

/* A column's place in its list is its number in every recording: only append. */
#define AT(field) offsetof(ITEM, field)
#define HITS                                                                                       \
    AT(hits.count), AT(hits.weight), AT(hits.levels[LEVEL_L1]),                                    \
        AT(hits.levels[LEVEL_FILL_BUFFER]), AT(hits.levels[LEVEL_L2]), AT(hits.levels[LEVEL_L3]),  \
        AT(hits.levels[LEVEL_RAM]), AT(hits.levels[LEVEL_REMOTE]), AT(hits.levels[LEVEL_OTHER]),   \
        AT(hits.latency_count), AT(hits.latency_sum), AT(hits.latency_max)

#define ITEM struct profile_event
static const size_t event_texts[] = {AT(name), AT(mechanism)};
static const size_t event_numbers[] = {
    AT(precise), AT(nature),      AT(flags),     AT(period),  AT(frequency),  AT(exact_samples),
    AT(lost),    AT(min_latency), AT(throttles), AT(counted), AT(enabled_ns), AT(running_ns),
    HITS};
#undef ITEM

#define ITEM struct profile_address
static const size_t address_texts[] = {AT(symbol), AT(object), AT(path), AT(file)};
static const size_t address_numbers[] = {AT(event), AT(ip),    AT(offset), AT(object_address),
                                         AT(line),  AT(flags), HITS};
#undef ITEM

#define ITEM struct profile_process
static const size_t process_texts[] = {AT(comm)};
static const size_t process_numbers[] = {AT(event), AT(pid), HITS};
#undef ITEM

#define ITEM struct profile_frame
static const size_t frame_texts[] = {AT(name)};
static const size_t frame_numbers[] = {AT(event), AT(parent), AT(count), AT(weight)};
#undef ITEM

#define ITEM struct profile_data
static const size_t data_texts[] = {AT(symbol), AT(region)};
static const size_t data_numbers[] = {AT(event), AT(pid), AT(address), AT(offset), HITS};
#undef ITEM

#define ITEM struct profile_instruction
static const size_t instruction_texts[] = {AT(symbol), AT(object), AT(text), AT(file)};
static const size_t instruction_numbers[] = {AT(event), AT(object_address), AT(offset),
                                             AT(line),  AT(flags),          AT(count)};
#undef ITEM

#define ITEM struct profile_uneven
static const size_t uneven_texts[] = {AT(symbol), AT(object), AT(reason), AT(explanation)};
static const size_t uneven_numbers[] = {AT(event),   AT(offset), AT(instructions),
                                        AT(samples), AT(fewest), AT(most)};
#undef ITEM

#define ITEM struct profile_counter
static const size_t counter_texts[] = {AT(name)};
static const size_t counter_numbers[] = {AT(value), AT(enabled_ns), AT(running_ns)};
#undef ITEM

#define TABLE(list, item, has_event)                                                               \
    {                                                                                              \
        "profile." #list, offsetof(struct profile, list), sizeof(struct profile_##item),           \
            item##_texts, ARRAY_SIZE(item##_texts), item##_numbers, ARRAY_SIZE(item##_numbers),    \
            has_event                                                                              \
    }

static const struct table tables[] = {
    TABLE(events, event, false),       TABLE(addresses, address, true),
    TABLE(processes, process, true),   TABLE(frames, frame, true),
    TABLE(data, data, true),           TABLE(regions, data, true),
    TABLE(listing, instruction, true), TABLE(uneven, uneven, true),
    TABLE(counters, counter, false),
};

_Static_assert(ARRAY_SIZE(event_numbers) <= ROW_NUMBERS, "the widest table must fit a row");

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

    for (size_t i = 0; i < table->text_count; i++)
        row.texts[i] = names_intern(feed->names, *(const char *const *)(item + table->texts[i]));
    for (size_t i = 0; i < table->number_count; i++)
        row.numbers[i] = *(const uint64_t *)(item + table->numbers[i]);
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
    memset(item, 0, table->item_bytes);
    for (size_t i = 0; i < table->text_count; i++)
        *(const char **)(item + table->texts[i]) = row->texts[i];
    for (size_t i = 0; i < table->number_count; i++)
        *(uint64_t *)(item + table->numbers[i]) = row->numbers[i];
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
