/*
 * libbpf searches all of the kernel's BTF once for each struct that a program reads, which takes
 * longer than anything else at start. Given only the structs in question, it takes no time.
 */
#pragma once

struct btf;

/*
 * Writes, as raw BTF, the kernel's structs that `object` also names, and the types that they embed.
 * That serves every CO-RE relocation but those for a type's id. Returns 0 or a negative errno.
 */
int slim_btf_write(int fd, const struct btf *kernel, const struct btf *object);
