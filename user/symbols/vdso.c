#include "symbols/vdso.h"

#include <string.h>

#include "base/text.h"

#define X86_JUMP 0xe9
#define X86_JUMP_BYTES 5
#define X86_ENDBR_BYTES 4

struct search {
    const struct elf_image *image;
    struct symbol_table *table;
    Elf_Data *frames;
    uint64_t frames_address;
};

static uint64_t jump_target(const struct elf_image *image, const GElf_Sym *symbol)
{
    uint64_t end = symbol->st_value + symbol->st_size;
    uint64_t offset = 0;
    size_t size = 0;
    int32_t distance = 0;
    const unsigned char *file = (const unsigned char *)elf_rawfile(image->elf, &size);

    if ((symbol->st_size != X86_JUMP_BYTES &&
         symbol->st_size != X86_JUMP_BYTES + X86_ENDBR_BYTES) ||
        !file || !elf_image_offset_of(image, end - X86_JUMP_BYTES, &offset) ||
        offset + X86_JUMP_BYTES > size || file[offset] != X86_JUMP)
        return 0;
    memcpy(&distance, file + offset + 1, sizeof(distance));
    return end + (uint64_t)(int64_t)distance;
}

/* The kernel's toolchains start each entry with a relative address and a size, of 32 bits each. */
static uint64_t size_of_function(const struct search *search, uint64_t start)
{
    const unsigned char *identity = (unsigned char *)elf_getident(search->image->elf, NULL);
    Dwarf_CFI_Entry entry;
    int32_t fields[2];

    for (Dwarf_Off at = 0; dwarf_next_cfi(identity, search->frames, true, at, &at, &entry) == 0;) {
        if (dwarf_cfi_cie_p(&entry) || entry.fde.start + sizeof(fields) > entry.fde.end)
            continue;
        memcpy(fields, entry.fde.start, sizeof(fields));
        int64_t relative = entry.fde.start - (uint8_t *)search->frames->d_buf + fields[0];
        if (search->frames_address + (uint64_t)relative == start)
            return (uint32_t)fields[1];
    }
    return 0;
}

static int add_body(void *context, const char *name, const GElf_Sym *symbol)
{
    const struct search *search = context;
    uint64_t start = jump_target(search->image, symbol);
    struct symbol body = {.start = start, .size = start ? size_of_function(search, start) : 0};

    return body.size ? symbol_table_add(search->table, name, body) : 0;
}

int vdso_add_bodies(const struct elf_image *image, struct symbol_table *table)
{
    GElf_Shdr header;
    size_t names = 0;

    if (image->machine != EM_X86_64 || elf_getshdrstrndx(image->elf, &names))
        return 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        if (!gelf_getshdr(section, &header) ||
            !text_equal(elf_strptr(image->elf, names, header.sh_name), ".eh_frame"))
            continue;
        struct search search = {image, table, elf_getdata(section, NULL), header.sh_addr};
        return search.frames ? elf_image_each_symbol(image, add_body, &search) : 0;
    }
    return 0;
}
