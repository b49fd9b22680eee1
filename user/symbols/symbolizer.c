#include "symbols/symbolizer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>

#include "base/text.h"
#include "host/process_maps.h"
#include "model/names.h"
#include "symbols/address_space.h"
#include "symbols/elf_image.h"
#include "symbols/kernel_symbols.h"
#include "symbols/object_store.h"
#include "symbols/perf_map.h"

#define UNKNOWN "[unknown]"
#define DELETED " (deleted)"
/* A process is forgotten this many exits after its own, when no sample of it can be on its way. */
#define EXITS_REMEMBERED 1024

/* Each holds two descriptors, so older ones are read once more and closed. */
#define MAX_OPEN_PERF_MAPS 256

struct compiled_code {
    struct object *object;
    struct perf_map *map; /* the object's */
};

struct symbolizer {
    bool with_data;
    bool kernel_read;
    struct map spaces;   /* by pid */
    struct map compiled; /* by pid */
    VECTOR(struct compiled_code) all_compiled;
    struct object_store objects;
    struct object *unknown;
    struct kernel_symbols *kernel;
    struct names *region_names;
    uint32_t exited[EXITS_REMEMBERED];
    size_t exit_count;
};

struct symbolizer *symbolizer_new(bool with_data)
{
    struct symbolizer *symbolizer = calloc(1, sizeof(*symbolizer));

    if (!symbolizer)
        return NULL;
    symbolizer->with_data = with_data;
    symbolizer->spaces = MAP_OF(uint32_t, struct address_space);
    symbolizer->compiled = MAP_OF(uint32_t, struct compiled_code);
    object_store_init(&symbolizer->objects);
    symbolizer->unknown = object_new(UNKNOWN, -1, AT_FDCWD);
    symbolizer->region_names = names_new(NAMES_DEFAULT_LIMIT);
    if (symbolizer->unknown && symbolizer->region_names)
        return symbolizer;
    symbolizer_free(symbolizer);
    return NULL;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    size_t cursor = 0;

    if (!symbolizer)
        return;
    for (struct address_space *space; (space = map_next(&symbolizer->spaces, &cursor, NULL));)
        vector_free(&space->areas);
    map_free(&symbolizer->spaces);
    vector_for_each (code, &symbolizer->all_compiled)
        object_free(code->object);
    vector_free(&symbolizer->all_compiled);
    map_free(&symbolizer->compiled);
    object_store_free(&symbolizer->objects);
    object_free(symbolizer->unknown);
    kernel_symbols_free(symbolizer->kernel);
    names_free(symbolizer->region_names);
    free(symbolizer);
}

struct learning {
    struct symbolizer *symbolizer;
    struct address_space *space;
    uint32_t pid;
};

static int add_mapping(void *context, const struct file_mapping *reported)
{
    const struct learning *learning = context;
    struct symbolizer *symbolizer = learning->symbolizer;
    struct file_mapping mapping = *reported;
    struct area area = {.start = mapping.start, .end = mapping.end};
    char path[PATH_MAX];

    if (!mapping.executable && !symbolizer->with_data)
        return 0;
    bool anonymous = !*mapping.path || text_equal(mapping.path, "//anon");
    text_copy(path, sizeof(path), anonymous ? "[anon]" : mapping.path);
    char *suffix = path + SATURATING_SUB(strlen(path), strlen(DELETED));
    if (text_equal(suffix, DELETED))
        *suffix = '\0';
    mapping.path = path;
    bool is_shared_memory = text_equal(path, "/dev/zero");
    area.name =
        names_intern(symbolizer->region_names, is_shared_memory ? "[shared]" : basename(path));
    area.offset = mapping.inode ? mapping.offset : text_equal(path, "[vdso]") ? 0 : mapping.start;
    if (mapping.executable) {
        area.object = object_store_get(&symbolizer->objects, learning->pid, &mapping);
        if (!area.object)
            return -ENOMEM;
        area.is_compiled =
            is_shared_memory || text_starts_with(path, "/anon_hugepage") ||
            (!mapping.inode && !text_starts_with(path, "[v") && !text_equal(path, "[uprobes]")) ||
            (text_starts_with(path, "/memfd:") && !object_image(area.object));
    }
    return address_space_map(learning->space, &area);
}

int symbolizer_learn(struct symbolizer *symbolizer, uint32_t pid)
{
    struct learning learning = {symbolizer, map_insert(&symbolizer->spaces, &pid), pid};

    return learning.space ? process_maps_each(pid, add_mapping, &learning) : -ENOMEM;
}

static void forget_compiled(struct symbolizer *symbolizer, uint32_t pid)
{
    const struct compiled_code *code = map_find(&symbolizer->compiled, &pid);

    if (code)
        perf_map_settle(code->map);
    map_remove(&symbolizer->compiled, &pid);
}

static void forget(struct symbolizer *symbolizer, uint32_t pid)
{
    struct address_space *space = map_find(&symbolizer->spaces, &pid);

    forget_compiled(symbolizer, pid);
    if (space) {
        vector_free(&space->areas);
        map_remove(&symbolizer->spaces, &pid);
    }
}

static int apply_fork(struct symbolizer *symbolizer, const struct space_change *change)
{
    forget(symbolizer, change->pid);
    if (!map_find(&symbolizer->spaces, &change->parent))
        return 0;
    struct address_space *child = map_insert(&symbolizer->spaces, &change->pid);
    return child ? address_space_copy(child, map_find(&symbolizer->spaces, &change->parent))
                 : -ENOMEM;
}

static void apply_exit(struct symbolizer *symbolizer, uint32_t pid)
{
    uint32_t *oldest = &symbolizer->exited[symbolizer->exit_count++ % EXITS_REMEMBERED];

    if (*oldest && kill((pid_t)*oldest, 0) && errno == ESRCH)
        forget(symbolizer, *oldest);
    *oldest = pid;
}

int symbolizer_apply(struct symbolizer *symbolizer, const struct space_change *change)
{
    struct address_space *space = map_find(&symbolizer->spaces, &change->pid);

    /* Processes outside our pid namespace all read as 0. */
    if (!change->pid)
        return 0;
    if (change->type == SPACE_FORK)
        return apply_fork(symbolizer, change);
    if (!space)
        return 0;
    if (change->type == SPACE_MAP)
        return add_mapping(&(struct learning){symbolizer, space, change->pid}, &change->mapping);
    if (change->type == SPACE_EXEC) {
        space->areas.count = 0;
        forget_compiled(symbolizer, change->pid);
    } else {
        apply_exit(symbolizer, change->pid);
    }
    return 0;
}

static const struct kernel_symbols *kernel_of(struct symbolizer *symbolizer)
{
    if (!symbolizer->kernel_read)
        symbolizer->kernel = kernel_symbols_read("/proc/kallsyms");
    symbolizer->kernel_read = true;
    return symbolizer->kernel;
}

void symbolizer_preload(struct symbolizer *symbolizer, uint32_t pid)
{
    const struct address_space *space = map_find(&symbolizer->spaces, &pid);

    kernel_of(symbolizer);
    if (!space)
        return;
    vector_for_each (area, &space->areas)
        if (area->object)
            object_load_symbols(area->object);
}

static const struct address_space *space_of(struct symbolizer *symbolizer, uint32_t pid)
{
    if (pid && !map_find(&symbolizer->spaces, &pid))
        symbolizer_learn(symbolizer, pid);
    return map_find(&symbolizer->spaces, &pid);
}

/* NULL when out of memory. */
static struct object *compiled_code_of(struct symbolizer *symbolizer, uint32_t pid)
{
    struct compiled_code *code = map_find(&symbolizer->compiled, &pid);
    size_t count = symbolizer->all_compiled.count;

    if (code) {
        perf_map_hold(code->map);
        return code->object;
    }
    struct compiled_code made = {.map = perf_map_of_process((pid_t)pid)};
    made.object = object_of_perf_map(made.map);
    if (!made.object || vector_push(&symbolizer->all_compiled, made)) {
        object_free(made.object);
        return NULL;
    }
    if (count >= MAX_OPEN_PERF_MAPS)
        perf_map_settle(symbolizer->all_compiled.items[count - MAX_OPEN_PERF_MAPS].map);
    code = map_insert(&symbolizer->compiled, &pid);
    if (code)
        *code = made;
    return made.object;
}

bool symbolizer_locate(struct symbolizer *symbolizer, uint32_t pid, uint64_t address,
                       struct place *place)
{
    const struct address_space *space = space_of(symbolizer, pid);
    const struct area *area = space ? address_space_find(space, address) : NULL;
    bool found = area && area->object;
    struct object *compiled = found && area->is_compiled ? compiled_code_of(symbolizer, pid) : NULL;

    if (compiled) {
        *place = (struct place){compiled, address};
        return true;
    }
    *place = found ? (struct place){area->object, address - area->start + area->offset}
                   : (struct place){symbolizer->unknown, address};
    return found;
}

struct code_name symbolizer_name(struct symbolizer *symbolizer, struct place place)
{
    return place.object ? object_name(place.object, object_address_of(place.object, place.offset))
                        : kernel_symbols_name(kernel_of(symbolizer), place.offset);
}

/* Goes by where each object's code lies, since its bss is mapped without a name. */
static bool name_variable(const struct area *code, uint64_t address, struct data_name *name)
{
    const struct elf_image *image = code->object ? object_image(code->object) : NULL;

    if (!image)
        return false;
    vector_for_each (segment, &image->segments) {
        uint64_t bias = code->start - code->offset + segment->p_offset - segment->p_vaddr;

        if (!(segment->p_flags & PF_X) || !elf_image_holds(image, address - bias))
            continue;
        struct code_name found = object_name(code->object, address - bias);
        *name = (struct data_name){found.symbol, found.object, address - found.offset};
        return true;
    }
    return false;
}

struct data_name symbolizer_name_data(struct symbolizer *symbolizer, uint32_t pid, uint64_t address)
{
    const struct address_space *space = space_of(symbolizer, pid);
    struct data_name name = {.region = address > INT64_MAX ? KERNEL_OBJECT : UNKNOWN};

    if (!space || address > INT64_MAX)
        return name;
    vector_for_each (area, &space->areas)
        if (name_variable(area, address, &name))
            return name;
    const struct area *area = address_space_find(space, address);
    return area ? (struct data_name){NULL, area->name, area->start} : name;
}

int symbolizer_kernel_error(const struct symbolizer *symbolizer)
{
    if (!symbolizer->kernel_read)
        return 0;
    return !symbolizer->kernel ? -ENOMEM : kernel_symbols_hidden(symbolizer->kernel) ? -EACCES : 0;
}
