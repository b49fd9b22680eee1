/* A file of code that processes map. It is held open from the start, and read at first use. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct object;
struct elf_image;
struct perf_map;

/* Its text lasts as long as the object. */
struct code_name {
    const char *symbol; /* NULL outside every symbol */
    const char *object; /* "libc.so.6" */
    const char *path;
    uint64_t address; /* as the object's own file has it */
    uint64_t offset;  /* into the symbol; without one, `address` */
    uint64_t size;    /* of the symbol */
};

/* Takes over `fd`, which is negative where there is no file. `root` is borrowed. */
struct object *object_new(const char *path, int fd, int root);
/* The code that one process has compiled. It takes over the map. */
struct object *object_of_perf_map(struct perf_map *map);
void object_free(struct object *object);

const char *object_path(const struct object *object);
bool object_has_file(const struct object *object);
int object_descriptor(const struct object *object);
/* Whether its file has been written to since it was opened, so that it can't be read any more. */
bool object_is_stale(const struct object *object);
/* NULL if it has no file, or not one in ELF. */
const struct elf_image *object_image(struct object *object);
/* Reads the symbols now, not at the first name. */
void object_load_symbols(struct object *object);

/* The address for an offset in the file; the offset itself where that is unknown. */
uint64_t object_address_of(struct object *object, uint64_t offset);
struct code_name object_name(struct object *object, uint64_t address);
/* The source file, or NULL. */
const char *object_line(struct object *object, uint64_t address, int *line);
/* The unwind rules at an address, to be freed; or NULL. */
struct Dwarf_Frame_s *object_frame(struct object *object, uint64_t address);
bool object_read(struct object *object, uint64_t address, void *bytes, size_t size);
