/*
 * libbpf searches all of the kernel's BTF once for each struct that a program reads, which takes
 * longer than anything else at start. For a struct that is missing it goes on to the modules, which
 * needs CAP_SYS_ADMIN. So every object is loaded with only the structs in question.
 */
#pragma once

#include <bpf/libbpf.h>
#include <stdbool.h>

/* Open the object with slim_btf_options(); then fill, load, and close. */
struct slim_btf {
    char path[32];
    int fd;
    bool usable;
    struct bpf_object_open_opts options;
};

struct slim_btf slim_btf_open(void);
const struct bpf_object_open_opts *slim_btf_options(struct slim_btf *file);
/*
 * Writes the kernel's structs and enums that `object` also names, and the types that they embed.
 * That serves every CO-RE relocation but those for a type's id. Returns 0 or a negative errno.
 */
int slim_btf_fill(const struct slim_btf *file, const struct bpf_object *object);
void slim_btf_close(const struct slim_btf *file);
