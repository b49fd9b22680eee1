/* A stub is matched to its relocation by the GOT slot that it reads: their orders can differ. */
#include "symbols/plt.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"

#define STUB_BYTES 16
#define X86_JUMP_BYTES 6

static int read_relocations(Elf *elf, Elf_Scn *section, const GElf_Shdr *header, struct map *slots)
{
    Elf_Scn *symbols = elf_getscn(elf, header->sh_link);
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Shdr symbols_header;
    GElf_Rela relocation;
    GElf_Sym symbol;

    if (!data || !gelf_getshdr(symbols, &symbols_header) || symbols_header.sh_type != SHT_DYNSYM)
        return 0;
    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        int index = (int)GELF_R_SYM(relocation.r_info);

        if (!index || !gelf_getsym(elf_getdata(symbols, NULL), index, &symbol))
            continue;
        const char **name = map_insert(slots, &relocation.r_offset);
        if (!name)
            return -ENOMEM;
        *name = elf_strptr(elf, symbols_header.sh_link, symbol.st_name);
    }
    return 0;
}

/* "jmp *slot(%rip)", perhaps after endbr64 and bnd. */
static uint64_t x86_slot(const unsigned char *stub, size_t size, uint64_t address)
{
    size_t at = memcmp(stub, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    int32_t distance = 0;

    at += stub[at] == 0xf2;
    if (at + X86_JUMP_BYTES > size || stub[at] != 0xff || stub[at + 1] != 0x25)
        return 0;
    memcpy(&distance, stub + at + 2, sizeof(distance));
    return address + at + X86_JUMP_BYTES + (uint64_t)(int64_t)distance;
}

/* "adrp x16, page; ldr x17, [x16, offset]" */
static uint64_t arm64_slot(const unsigned char *stub, uint64_t address)
{
    uint32_t words[2];

    memcpy(words, stub, sizeof(words));
    if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211)
        return 0;
    uint64_t pages = (words[0] >> 5 & 0x7ffff) << 2 | (words[0] >> 29 & 3);
    pages -= pages & 1 << 20 ? 1 << 21 : 0;
    return (address & ~0xfffULL) + (pages << 12) + (uint64_t)(words[1] >> 10 & 0xfff) * 8;
}

static int name_stubs(const struct elf_image *image, Elf_Scn *section, const GElf_Shdr *header,
                      const struct map *slots, struct symbol_table *table)
{
    const Elf_Data *data = elf_getdata(section, NULL);
    size_t size = header->sh_entsize == 8 ? 8 : STUB_BYTES;
    int error = 0;

    for (size_t at = 0; data && data->d_buf && at + size <= data->d_size && !error; at += size) {
        const unsigned char *stub = (unsigned char *)data->d_buf + at;
        uint64_t address = header->sh_addr + at;
        uint64_t slot = image->machine == EM_AARCH64 ? arm64_slot(stub, address)
                                                     : x86_slot(stub, size, address);
        const char **target = slot ? map_find(slots, &slot) : NULL;
        char name[1024];

        if (target && *target &&
            snprintf(name, sizeof(name), "%s@plt", *target) < (int)sizeof(name))
            error = symbol_table_add(table, name, (struct symbol){.start = address, .size = size});
    }
    return error;
}

int plt_add_symbols(const struct elf_image *image, struct symbol_table *table)
{
    struct map slots = MAP_OF(uint64_t, const char *);
    Elf *elf = image->elf;
    GElf_Shdr header;
    size_t names = 0;
    int error = 0;

    if (elf_getshdrstrndx(elf, &names))
        return 0;
    for (Elf_Scn *section = NULL; !error && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA)
            error = read_relocations(elf, section, &header, &slots);
    for (Elf_Scn *section = NULL; !error && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) &&
            text_starts_with(elf_strptr(elf, names, header.sh_name), ".plt"))
            error = name_stubs(image, section, &header, &slots, table);
    map_free(&slots);
    return error;
}

uint64_t plt_stub_of(const struct elf_image *image, const char *function)
{
    struct symbol_table stubs = {0};
    uint64_t address = 0;

    plt_add_symbols(image, &stubs);
    vector_for_each (stub, &stubs.list) {
        const char *name = stubs.text.items + stub->name;

        if (text_starts_with(name, function) && text_equal(name + strlen(function), "@plt"))
            address = stub->start;
    }
    symbol_table_free(&stubs);
    return address;
}
