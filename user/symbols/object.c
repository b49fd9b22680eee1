#include "symbols/object.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "symbols/elf_image.h"
#include "symbols/perf_map.h"
#include "symbols/plt.h"
#include "symbols/source_lines.h"
#include "symbols/symbol_table.h"
#include "symbols/vdso.h"

struct object {
    int fd;
    int root;
    struct stat opened;
    bool image_tried;
    bool symbols_tried;
    struct elf_image image;
    struct symbol_table symbols;
    struct source_lines lines;
    struct perf_map *perf_map;
    char path[];
};

struct object *object_new(const char *path, int fd, int root)
{
    size_t size = strlen(path) + 1;
    struct object *object = calloc(1, sizeof(*object) + size);

    if (!object) {
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    object->fd = fd;
    object->root = root;
    memcpy(object->path, path, size);
    if (fd >= 0)
        fstat(fd, &object->opened);
    return object;
}

struct object *object_of_perf_map(struct perf_map *map)
{
    struct object *object = map ? object_new("[anon]", -1, AT_FDCWD) : NULL;

    if (object)
        object->perf_map = map;
    else
        perf_map_free(map);
    return object;
}

void object_free(struct object *object)
{
    if (!object)
        return;
    perf_map_free(object->perf_map);
    source_lines_free(&object->lines);
    symbol_table_free(&object->symbols);
    elf_image_close(&object->image);
    if (object->fd >= 0)
        close(object->fd);
    free(object);
}

const char *object_path(const struct object *object)
{
    return object->path;
}

bool object_has_file(const struct object *object)
{
    return object->fd >= 0;
}

int object_descriptor(const struct object *object)
{
    return object->fd;
}

bool object_is_stale(const struct object *object)
{
    struct stat now;

    return object->fd >= 0 && fstat(object->fd, &now) == 0 &&
           (now.st_size != object->opened.st_size ||
            memcmp(&now.st_mtim, &object->opened.st_mtim, sizeof(now.st_mtim)) != 0);
}

const struct elf_image *object_image(struct object *object)
{
    if (!object->image_tried && object->fd >= 0 && !object_is_stale(object) &&
        elf_image_open(&object->image, object->fd, object->path, object->root))
        elf_image_close(&object->image);
    object->image_tried = true;
    return object->image.module ? &object->image : NULL;
}

static int add_symbol(void *table, const char *name, const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    int binding = GELF_ST_BIND(symbol->st_info);

    if (!symbol->st_size || type == STT_TLS || type == STT_SECTION || type == STT_FILE)
        return 0;
    return symbol_table_add(table, name,
                            (struct symbol){.start = symbol->st_value,
                                            .size = symbol->st_size,
                                            .rank = binding == STB_LOCAL});
}

void object_load_symbols(struct object *object)
{
    if (object->symbols_tried)
        return;
    object->symbols_tried = true;
    const struct elf_image *image = object_image(object);
    if (!image || object_is_stale(object))
        return;
    if (elf_image_each_symbol(image, add_symbol, &object->symbols) ||
        plt_add_symbols(image, &object->symbols) ||
        (text_equal(object->path, "[vdso]") && vdso_add_bodies(image, &object->symbols)))
        log_warning("out of memory: some code of %s stays unnamed", object->path);
    symbol_table_sort(&object->symbols);
    symbol_table_seal(&object->symbols);
}

uint64_t object_address_of(struct object *object, uint64_t offset)
{
    const struct elf_image *image = object_image(object);
    uint64_t address = 0;

    return image && elf_image_address_of(image, offset, &address) ? address : offset;
}

struct code_name object_name(struct object *object, uint64_t address)
{
    const char *slash = strrchr(object->path, '/');
    struct code_name name = {.object = slash && slash[1] ? slash + 1 : object->path,
                             .path = object->path,
                             .address = address,
                             .offset = address};
    const struct perf_map_entry *compiled =
        object->perf_map ? perf_map_find(object->perf_map, address) : NULL;

    if (compiled)
        return (struct code_name){
            compiled->name, "[jit]", "[jit]", address, address - compiled->start, compiled->size};
    object_load_symbols(object);
    struct symbol *symbol = symbol_table_find(&object->symbols, address);
    if (symbol) {
        name.symbol = symbol_table_name(&object->symbols, symbol);
        name.offset = address - symbol->start;
        name.size = symbol->size;
    }
    return name;
}

const char *object_line(struct object *object, uint64_t address, int *line)
{
    const struct elf_image *image = object_image(object);

    return image && !object_is_stale(object)
               ? source_lines_find(&object->lines, image, address, line)
               : NULL;
}

bool object_read(struct object *object, uint64_t address, void *bytes, size_t size)
{
    const struct elf_image *image = object_image(object);
    uint64_t offset = 0;

    return image && !object_is_stale(object) && elf_image_offset_of(image, address, &offset) &&
           pread(object->fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

Dwarf_Frame *object_frame(struct object *object, uint64_t address)
{
    const struct elf_image *image = object_image(object);
    Dwarf_Frame *frame = NULL;
    Dwarf_Addr bias = 0;

    if (!image || object_is_stale(object))
        return NULL;
    Dwarf_CFI *table = dwfl_module_eh_cfi(image->module, &bias);
    if (table && dwarf_cfi_addrframe(table, address - bias, &frame) == 0)
        return frame;
    table = dwfl_module_dwarf_cfi(image->module, &bias);
    return table && dwarf_cfi_addrframe(table, address - bias, &frame) == 0 ? frame : NULL;
}
