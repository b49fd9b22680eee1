#include "commands/profile/data_addresses.h"

#include <errno.h>

#define MAX_ADDRESSES 100000

struct data_key {
    const char *symbol;
    const char *region;
    uint64_t address;
    uint32_t pid;
    uint32_t event;
};

struct data_tally data_tally_for(struct symbolizer *symbolizer)
{
    return (struct data_tally){.symbolizer = symbolizer,
                               .addresses = MAP_OF(struct data_key, struct profile_data),
                               .regions = MAP_OF(struct data_key, struct profile_data)};
}

void data_tally_free(struct data_tally *tally)
{
    map_free(&tally->addresses);
    map_free(&tally->regions);
}

static int add_to(struct map *map, const struct data_key *key, uint64_t start,
                  const struct hits *hits)
{
    struct profile_data *data = map_insert(map, key);

    if (!data)
        return -ENOMEM;
    *data = (struct profile_data){key->symbol,  key->region,          key->event, key->pid,
                                  key->address, key->address - start, data->hits};
    hits_add(&data->hits, hits);
    return 0;
}

/* Named at once: the same address can be in another mapping a moment later. */
int data_tally_add(struct data_tally *tally, const struct raw_sample *sample,
                   const struct hits *hits)
{
    struct data_name name =
        symbolizer_name_data(tally->symbolizer, sample->pid, sample->data_address);
    struct data_key key = {name.symbol, name.region, name.start, sample->pid, sample->event};
    int error = add_to(&tally->regions, &key, name.start, hits);

    key.address = sample->data_address;
    if (tally->addresses.count < MAX_ADDRESSES || map_find(&tally->addresses, &key))
        return error ?: add_to(&tally->addresses, &key, name.start, hits);
    tally->unlisted++;
    return error;
}

static int compare_data(const void *left, const void *right)
{
    const struct profile_data *a = left;
    const struct profile_data *b = right;

    return COMPARE(a->event, b->event)
               ?: hits_compare(&a->hits, &b->hits)
               ?: COMPARE(a->pid, b->pid)
                  ?: COMPARE(a->address, b->address);
}

static int take_heaviest(const struct map *map, profile_data_list *list)
{
    size_t taken[PROFILE_MAX_EVENTS] = {0};
    size_t cursor = 0;
    size_t kept = 0;

    for (const struct profile_data *data; (data = map_next(map, &cursor, NULL));)
        if (vector_push(list, *data))
            return -ENOMEM;
    vector_sort(list, compare_data);
    vector_for_each (data, list)
        if (taken[data->event]++ < PROFILE_DATA_ROWS)
            list->items[kept++] = *data;
    list->count = kept;
    return 0;
}

int data_tally_resolve(const struct data_tally *tally, struct profile *profile)
{
    return take_heaviest(&tally->addresses, &profile->data)
               ?: take_heaviest(&tally->regions, &profile->regions);
}
