#include "preload/verbs/symbols.h"

#include <link.h>
#include <stdbool.h>
#include <string.h>

#define VERSION_HIDDEN 0x8000

struct tables {
    const Elf64_Sym *symbols;
    const char *strings;
    const Elf64_Half *versions;
    const uint32_t *gnu_hash;
    const uint32_t *hash;
};

struct search {
    const char *name;
    void *found;
    bool is_past_us;
};

static const Elf64_Dyn *dynamic_of(const struct dl_phdr_info *object)
{
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            return (const Elf64_Dyn *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    return NULL;
}

static const void *table_of(const Elf64_Dyn *entry, Elf64_Addr base, Elf64_Sxword tag)
{
    for (; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) /* the loader has added the base only where it could write */
            return (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0));
    return NULL;
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
    const Elf64_Sym *symbol = &tables->symbols[index];

    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
           !(tables->versions && tables->versions[index] & VERSION_HIDDEN) &&
           !strcmp(tables->strings + symbol->st_name, name);
}

/* These two return the symbol's index, or 0. */
static uint32_t find_by_gnu_hash(const struct tables *tables, const char *name)
{
    const uint32_t *header = tables->gnu_hash; /* buckets, first symbol, words of the filter */
    const uint32_t *buckets = header + 4 + 2 * (size_t)header[2];
    const uint32_t *chain = buckets + header[0];
    uint32_t hash = 5381;

    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    for (uint32_t index = header[0] ? buckets[hash % header[0]] : 0; index; index++) {
        if (defines(tables, index, name))
            return index;
        if (chain[index - header[1]] & 1)
            break;
    }
    return 0;
}

static uint32_t find_among_all(const struct tables *tables, const char *name)
{
    for (uint32_t index = 1; tables->hash && index < tables->hash[1]; index++)
        if (defines(tables, index, name))
            return index;
    return 0;
}

static int search_object(struct dl_phdr_info *object, size_t size, void *context)
{
    struct search *search = context;
    const Elf64_Dyn *dynamic = dynamic_of(object);
    Elf64_Addr base = object->dlpi_addr;

    (void)size;
    if (!search->is_past_us || !dynamic) {
        search->is_past_us |= dynamic == _DYNAMIC;
        return 0;
    }
    const struct tables tables = {
        table_of(dynamic, base, DT_SYMTAB), table_of(dynamic, base, DT_STRTAB),
        table_of(dynamic, base, DT_VERSYM), table_of(dynamic, base, DT_GNU_HASH),
        table_of(dynamic, base, DT_HASH)};

    if (!tables.symbols || !tables.strings)
        return 0;
    uint32_t index = tables.gnu_hash ? find_by_gnu_hash(&tables, search->name)
                                     : find_among_all(&tables, search->name);

    search->found = index ? (void *)(base + tables.symbols[index].st_value) : NULL;
    return index != 0;
}

void *symbol_next(const char *name)
{
    struct search search = {.name = name};

    dl_iterate_phdr(search_object, &search);
    return search.found;
}
