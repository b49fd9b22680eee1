/* The mappings of one process, in order and without overlaps. Zeroed means empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

struct area {
    uint64_t start;
    uint64_t end;
    uint64_t offset;       /* of `start` in the object's file */
    struct object *object; /* NULL unless it is executable */
    const char *name;
    bool is_compiled; /* executable memory without a file of code, as a JIT makes */
};

struct address_space {
    VECTOR(struct area) areas;
};

/* Replaces whatever it overlaps, as mmap does. These two return 0 or -ENOMEM. */
int address_space_map(struct address_space *space, const struct area *area);
int address_space_copy(struct address_space *into, const struct address_space *from);
const struct area *address_space_find(const struct address_space *space, uint64_t address);
