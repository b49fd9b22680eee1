#include "symbols/code.h"

#include <fcntl.h>
#include <unistd.h>

#include "symbols/elf_image.h"

#define LARGEST_FUNCTION (1U << 20)

struct code code_around(struct place place, const struct code_name *name)
{
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;

    if (name->symbol)
        return (struct code){.address = name->address - name->offset, .size = name->size};
    Dwarf_Frame *frame = place.object ? object_frame(place.object, name->address) : NULL;
    if (frame)
        dwarf_frame_info(frame, &start, &end, NULL);
    free(frame);
    return (struct code){.address = start, .size = end - start};
}

static bool read_kernel(struct code *code)
{
    int fd = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
    bool found = false;
    GElf_Ehdr header;
    GElf_Phdr segment;

    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    code->machine = gelf_getehdr(elf, &header) ? header.e_machine : EM_NONE;
    for (int i = 0; !found && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t into = code->address - segment.p_vaddr;

        found = segment.p_type == PT_LOAD && into < segment.p_filesz &&
                pread(fd, code->bytes, code->size, (off_t)(segment.p_offset + into)) ==
                    (ssize_t)code->size;
    }
    elf_end(elf);
    close(fd);
    return found;
}

bool code_read(struct object *object, struct code *code)
{
    code->bytes = code->size && code->size <= LARGEST_FUNCTION ? malloc(code->size) : NULL;
    if (!code->bytes)
        return false;
    if (!object)
        return read_kernel(code);
    if (!object_read(object, code->address, code->bytes, code->size))
        return false;
    code->machine = object_image(object)->machine;
    return true;
}
