/*
 * A hash map of fixed-size keys and values. Keys are compared as bytes, so they must hold no
 * padding. A pointer to a value lasts until the next insertion or removal.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map {
    size_t key_size;
    size_t value_size;
    size_t count;
    size_t slot_count;
    unsigned char *slots;
};

typedef bool map_entry_test(const void *key, void *value, const void *context);

#define MAP_OF(key_type, value_type)                                                               \
    ((struct map){.key_size = sizeof(key_type), .value_size = sizeof(value_type)})

void *map_find(const struct map *map, const void *key);
/* Finds the value, or adds a zeroed one. NULL when out of memory. */
void *map_insert(struct map *map, const void *key);
void map_remove(struct map *map, const void *key);
/* `is_stale` may free what a value holds if it says yes. It may see a value that stays twice. */
void map_remove_if(struct map *map, map_entry_test *is_stale, const void *context);
/* Start with *cursor = 0. Returns NULL at the end; `key` may be NULL. */
void *map_next(const struct map *map, size_t *cursor, const void **key);
/* Empties the map, which stays usable. */
void map_free(struct map *map);

uint64_t hash_bytes(const void *bytes, size_t length);
