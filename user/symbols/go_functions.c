#include "symbols/go_functions.h"

#include <stddef.h>
#include <string.h>

#define MAGIC_GO_1_18 0xfffffff0

struct header {
    uint32_t magic;
    uint8_t unused[3];
    uint8_t pointer_size;
    uint64_t function_count;
    uint64_t file_count;
    uint64_t text;
    uint64_t names; /* this and the rest are offsets in the section */
    uint64_t other_tables[3];
    uint64_t functions;
};

/* A row, and the start of the next. */
struct row {
    uint32_t start;
    uint32_t details;
    uint32_t end;
};

int go_functions_each(const unsigned char *table, size_t size, uint64_t text,
                      int (*visit)(void *context, const char *name, const GElf_Sym *symbol),
                      void *context)
{
    struct header header;
    int error = 0;

    if (size < sizeof(header))
        return 0;
    memcpy(&header, table, sizeof(header));
    if ((header.magic & ~1U) != MAGIC_GO_1_18 || header.pointer_size != 8 || header.names > size ||
        header.functions > size)
        return 0;
    for (uint64_t i = 0; i < header.function_count && !error; i++) {
        uint64_t at = header.functions + i * offsetof(struct row, end);
        uint32_t details[2]; /* its start again, and its name */
        struct row row;

        if (at + sizeof(row) > size)
            break;
        memcpy(&row, table + at, sizeof(row));
        if (header.functions + row.details + sizeof(details) > size || row.end < row.start)
            break;
        memcpy(details, table + header.functions + row.details, sizeof(details));
        uint64_t name = header.names + details[1];
        if (name >= size || !memchr(table + name, 0, size - name))
            break;
        error = visit(context, (const char *)table + name,
                      &(GElf_Sym){.st_info = GELF_ST_INFO(STB_GLOBAL, STT_FUNC),
                                  .st_value = (header.text ?: text) + row.start,
                                  .st_size = row.end - row.start});
    }
    return error;
}
