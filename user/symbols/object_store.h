/* One object for each file that any process maps, found also in containers and after an exit. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "model/mapping.h"
#include "symbols/object.h"

struct known_root {
    uint64_t device;
    uint64_t inode;
    int fd;
};

struct object_store {
    struct map by_file;
    VECTOR(struct object *) all;
    VECTOR(struct known_root) roots;
};

void object_store_init(struct object_store *store);
void object_store_free(struct object_store *store);

/* The object of an executable mapping; NULL when out of memory. */
struct object *object_store_get(struct object_store *store, uint32_t pid,
                                const struct file_mapping *mapping);
