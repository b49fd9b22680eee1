/*
 * libbpf searches all of the kernel's BTF once for each struct that a program reads, which takes
 * longer than anything else at start. Given only the structs in question, it takes no time.
 */
#pragma once

#include <stdbool.h>

struct bpf_object;

/* Open the object with `path` as its btf_custom_path if that is usable; fill, load, and close. */
struct slim_btf {
    char path[32];
    int fd;
    bool usable;
};

struct slim_btf slim_btf_open(void);
/*
 * Writes the kernel's structs and enums that `object` also names, and the types that they embed.
 * That serves every CO-RE relocation but those for a type's id. Returns 0 or a negative errno.
 */
int slim_btf_fill(const struct slim_btf *file, const struct bpf_object *object);
void slim_btf_close(const struct slim_btf *file);
