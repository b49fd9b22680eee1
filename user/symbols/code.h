/* The machine code around a sampled place. */
#pragma once

#include "symbols/symbolizer.h"

struct code {
    int machine; /* EM_X86_64, ... */
    uint64_t address;
    size_t size;
    unsigned char *bytes; /* to be freed */
};

/*
 * Where the function around a named place lies. Without a symbol it is the stretch that one rule of
 * the unwind table covers; `size` is 0 where even that is unknown.
 */
struct code code_around(struct place place, const struct code_name *name);
/* Reads the bytes, from the object's file or from /proc/kcore. */
bool code_read(struct object *object, struct code *code);
