/* The USDT probes of an ELF file, from its .note.stapsdt section. */
#pragma once

#include "symbols/elf_image.h"

/* Its text lasts as long as the image. */
struct usdt_note {
    const char *provider;
    const char *name;
    const char *arguments; /* in the assembler's syntax: "8@%rdi -4@12(%rsp)" */
    uint64_t address;
    uint64_t semaphore; /* the address of a counter that the program tests first, or 0 */
};

NAMED_VECTOR(usdt_notes, struct usdt_note);

/* Where an argument is: a constant, in a register, or in memory at a register plus `offset`. */
struct usdt_argument {
    enum {
        USDT_CONSTANT,
        USDT_REGISTER,
        USDT_MEMORY
    } place;
    int size;            /* in bytes; negative if it has a sign */
    int register_offset; /* in the kernel's struct pt_regs */
    int64_t offset;      /* or the constant */
};

/* Returns 0 or -ENOMEM. */
int usdt_notes_read(const struct elf_image *image, struct usdt_notes *notes);
/* Counts from 0. Returns 0; -ERANGE if there are fewer; -ENOTSUP for another kind of place. */
int usdt_argument_parse(const char *arguments, unsigned index, struct usdt_argument *argument);
