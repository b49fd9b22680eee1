/*
 * Follows what processes map, and turns their addresses into names. Locating is cheap and must
 * keep step with the changes; naming reads files and can wait until the processes are gone.
 */
#pragma once

#include "model/mapping.h"
#include "symbols/object.h"

/* The same for every process that maps the file. It holds no padding, so it can be a key. */
struct place {
    struct object *object; /* NULL for the kernel */
    uint64_t offset;       /* in the object's file; the address itself where there is none */
};

struct data_name {
    const char *symbol; /* may be NULL */
    const char *region; /* "libc.so.6", "[heap]", "[stack]", "[anon]" */
    uint64_t start;     /* of the symbol, or else of the region */
};

struct symbolizer;

/* `with_data`: keep mappings that are not executable too. */
struct symbolizer *symbolizer_new(bool with_data);
void symbolizer_free(struct symbolizer *symbolizer);

/* Reads a process's present mappings. Returns 0 or a negative errno, and logs nothing. */
int symbolizer_learn(struct symbolizer *symbolizer, uint32_t pid);
/* Ignores processes that it has not learnt and that descend from none. 0 or -ENOMEM. */
int symbolizer_apply(struct symbolizer *symbolizer, const struct space_change *change);
/* Reads the symbols of a learnt process and of the kernel now, not at the first name. */
void symbolizer_preload(struct symbolizer *symbolizer, uint32_t pid);

/* A user address. Outside every executable mapping it gives false, and a place in "[unknown]". */
bool symbolizer_locate(struct symbolizer *symbolizer, uint32_t pid, uint64_t address,
                       struct place *place);
struct code_name symbolizer_name(struct symbolizer *symbolizer, struct place place);
struct data_name symbolizer_name_data(struct symbolizer *symbolizer, uint32_t pid,
                                      uint64_t address);

/* Once a kernel address was asked for: -EACCES if the kernel hides its symbols, or -ENOMEM. */
int symbolizer_kernel_error(const struct symbolizer *symbolizer);
