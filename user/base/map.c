#include "base/map.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/random.h"

/* A slot is the key's hash (0 when free), the key and the value, each aligned to a word. */
#define WORD sizeof(uint64_t)

uint64_t hash_bytes(const void *bytes, size_t length)
{
    const unsigned char *next = bytes;
    uint64_t hash = length;
    uint64_t word = 0;

    for (; length >= WORD; length -= WORD, next += WORD) {
        memcpy(&word, next, WORD);
        hash = random_mix(hash ^ word);
    }
    for (word = 0; length > 0; length--)
        word = word << 8 | *next++;
    return random_mix(hash ^ word);
}

static size_t value_offset(const struct map *map)
{
    return WORD + roundup(map->key_size, WORD);
}

static size_t slot_size(const struct map *map)
{
    return value_offset(map) + roundup(map->value_size, WORD);
}

static unsigned char *slot_at(const struct map *map, size_t index)
{
    return map->slots + (index & (map->slot_count - 1)) * slot_size(map);
}

static uint64_t hash_in(const unsigned char *slot)
{
    uint64_t hash = 0;

    memcpy(&hash, slot, WORD);
    return hash;
}

static uint64_t hash_key(const struct map *map, const void *key)
{
    return hash_bytes(key, map->key_size) | 1ULL << 63;
}

/* The index of the key's slot, or of the free slot where it belongs. */
static size_t probe(const struct map *map, const void *key, uint64_t hash)
{
    for (size_t index = hash & (map->slot_count - 1);; index++) {
        const unsigned char *slot = slot_at(map, index);
        uint64_t found = hash_in(slot);

        if (!found || (found == hash && memcmp(slot + WORD, key, map->key_size) == 0))
            return index;
    }
}

void *map_find(const struct map *map, const void *key)
{
    if (!map->count)
        return NULL;
    unsigned char *slot = slot_at(map, probe(map, key, hash_key(map, key)));
    return hash_in(slot) ? slot + value_offset(map) : NULL;
}

static bool grow(struct map *map)
{
    struct map grown = *map;

    grown.slot_count = MAX(map->slot_count * 2, 16);
    grown.slots = calloc(grown.slot_count, slot_size(map));
    if (!grown.slots)
        return false;
    for (size_t index = 0; index < map->slot_count; index++) {
        const unsigned char *slot = slot_at(map, index);

        if (hash_in(slot))
            memcpy(slot_at(&grown, probe(&grown, slot + WORD, hash_in(slot))), slot,
                   slot_size(map));
    }
    free(map->slots);
    map->slots = grown.slots;
    map->slot_count = grown.slot_count;
    return true;
}

void *map_insert(struct map *map, const void *key)
{
    if (map->count * 4 >= map->slot_count * 3 && !grow(map))
        return NULL;
    uint64_t hash = hash_key(map, key);
    unsigned char *slot = slot_at(map, probe(map, key, hash));
    if (!hash_in(slot)) {
        memcpy(slot, &hash, WORD);
        memcpy(slot + WORD, key, map->key_size);
        map->count++;
    }
    return slot + value_offset(map);
}

static void empty_slot(struct map *map, size_t hole)
{
    size_t mask = map->slot_count - 1;

    /* Entries that probed past the hole move into it, so that no tombstones build up. */
    for (size_t next = hole + 1; hash_in(slot_at(map, next)); next++) {
        if (((next - hash_in(slot_at(map, next))) & mask) >= next - hole) {
            memcpy(slot_at(map, hole), slot_at(map, next), slot_size(map));
            hole = next;
        }
    }
    memset(slot_at(map, hole), 0, slot_size(map));
    map->count--;
}

void map_remove(struct map *map, const void *key)
{
    if (map_find(map, key))
        empty_slot(map, probe(map, key, hash_key(map, key)));
}

void map_remove_if(struct map *map, map_entry_test *is_stale, const void *context)
{
    const void *key = NULL;
    size_t cursor = 0;

    /* Another entry may move into an emptied slot, so the walk looks there again. */
    for (void *value; (value = map_next(map, &cursor, &key));)
        if (is_stale(key, value, context))
            empty_slot(map, --cursor);
}

void *map_next(const struct map *map, size_t *cursor, const void **key)
{
    while (*cursor < map->slot_count) {
        unsigned char *slot = slot_at(map, (*cursor)++);

        if (!hash_in(slot))
            continue;
        if (key)
            *key = slot + WORD;
        return slot + value_offset(map);
    }
    return NULL;
}

void map_free(struct map *map)
{
    free(map->slots);
    map->slots = NULL;
    map->count = map->slot_count = 0;
}
