/* A BPF array that is mapped whole, for values of which user space knows only the start. */
#pragma once

#include <stddef.h>

struct bpf_map;

/* Zeroed means closed. */
struct mapped_array {
    char *values;
    size_t value_size;
    unsigned count;
};

int mapped_array_open(struct mapped_array *array, const struct bpf_map *map, int protection);
void mapped_array_close(struct mapped_array *array);

static inline void *mapped_array_at(const struct mapped_array *array, unsigned index)
{
    return array->values + array->value_size * index;
}
