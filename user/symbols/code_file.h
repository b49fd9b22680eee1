/* The code of an ELF file, read to find where probes go. Addresses are the file's own. */
#pragma once

#include "symbols/elf_image.h"
#include "symbols/flow.h"
#include "symbols/object.h"

NAMED_VECTOR(addresses, uint64_t);

struct code_file {
    struct object *object;
    const struct elf_image *image;
    struct flow_decoder *decoder;
    const unsigned char *bytes;
    size_t size;
    int fd; /* the object's */
    bool is_go;
    bool has_fixed_address;
};

/* A function, or a part of one that the compiler has moved away. */
struct extent {
    uint64_t start;
    uint64_t end;
    bool has_landing_pads; /* code that only an exception reaches */
};

/* Logs nothing. -ENOEXEC: not ELF; -ENOTSUP: not x86-64 or arm64. Close it either way. */
int code_file_open(struct code_file *file, const char *path);
void code_file_close(struct code_file *file);

bool code_file_read(const struct code_file *file, uint64_t address, void *out, size_t size);
bool code_file_decode(const struct code_file *file, uint64_t address, struct flow *flow);
/* From the unwind table, which stripped files keep, or from a symbol. False in the PLT. */
bool code_file_extent(const struct code_file *file, uint64_t address, struct extent *extent);
/* Whether decoding from the start of the extent arrives at the address. */
bool code_file_starts_instruction(const struct code_file *file, const struct extent *extent,
                                  uint64_t address);
/* The first instruction from `address` on that takes a probe with the stack as it is there. */
bool code_file_probe_point(const struct code_file *file, uint64_t address, struct flow *flow);

/* Appends the return address of each direct call of `target`; some may be data. 0 or -ENOMEM. */
int code_file_find_calls(const struct code_file *file, uint64_t target, struct addresses *found);
/* Whether an instruction starts at the address, and follows a call. */
bool code_file_follows_call(const struct code_file *file, uint64_t address);
