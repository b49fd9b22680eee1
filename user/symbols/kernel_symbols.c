#include "symbols/kernel_symbols.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "symbols/symbol_table.h"

/* kallsyms gives no sizes, and the last function of a module or a BPF program has no successor. */
#define UNBOUNDED_SIZE 4096
#define LARGEST_FUNCTION (1U << 20)

enum rank {
    RANK_GLOBAL,
    RANK_LOCAL,
    RANK_BOUNDARY, /* no function: it only ends the one before it */
};

struct owner {
    char name[64]; /* "[rdma_rxe]" */
};

struct kernel_symbols {
    struct symbol_table table;
    VECTOR(struct owner) owners;
};

static int find_owner(struct kernel_symbols *symbols, const char *name)
{
    struct owner owner;

    text_copy(owner.name, sizeof(owner.name), name);
    for (size_t i = symbols->owners.count; i-- > 0;)
        if (strcmp(symbols->owners.items[i].name, owner.name) == 0)
            return (int)i;
    if (symbols->owners.count > UINT16_MAX || vector_push(&symbols->owners, owner))
        return -ENOMEM;
    return (int)symbols->owners.count - 1;
}

static bool is_function(char type, const char *name)
{
    return strchr("tTwW", type) && !text_equal(name, "_etext") && !text_equal(name, "_einittext");
}

/* "ffffffffc0a01000 t rxe_poll_cq\t[rdma_rxe]" */
static int add_line(struct kernel_symbols *symbols, char *line)
{
    char *rest = NULL;
    struct symbol symbol = {.start = strtoull(line, &rest, 16)};

    if (!symbol.start || strlen(rest) < sizeof(" t "))
        return 0;
    char type = rest[1];
    const char *name = strtok_r(rest + 3, "\t\n", &rest);
    int owner = find_owner(symbols, strtok_r(NULL, "\t\n", &rest) ?: KERNEL_OBJECT);
    if (owner < 0 || !name || name[0] == '$') /* arm64 marks code and data with $x and $d */
        return MIN(owner, 0);
    symbol.owner = (uint16_t)owner;
    symbol.rank = !is_function(type, name) ? RANK_BOUNDARY : type == 'T' ? RANK_GLOBAL : RANK_LOCAL;
    /* The underscores make a boundary lose against any function at the same address. */
    return symbol_table_add(&symbols->table, symbol.rank == RANK_BOUNDARY ? "________" : name,
                            symbol);
}

static void set_sizes(struct kernel_symbols *symbols)
{
    struct symbol *list = symbols->table.list.items;
    size_t count = symbols->table.list.count;

    for (size_t i = 0; i < count; i++) {
        uint64_t room = i + 1 < count ? list[i + 1].start - list[i].start : UINT64_MAX;
        bool bounded = room <= LARGEST_FUNCTION && list[i + 1].owner == list[i].owner &&
                       !text_equal(symbols->owners.items[list[i].owner].name, "[bpf]");

        if (list[i].rank != RANK_BOUNDARY)
            list[i].size = bounded ? room : MIN(room, UNBOUNDED_SIZE);
    }
}

struct kernel_symbols *kernel_symbols_read(const char *path)
{
    struct kernel_symbols *symbols = calloc(1, sizeof(*symbols));
    FILE *file = symbols ? fopen(path, "re") : NULL;
    char *line = NULL;
    size_t size = 0;
    int error = 0;

    if (!file)
        return symbols;
    while (!error && getline(&line, &size, file) > 0)
        error = add_line(symbols, line);
    free(line);
    fclose(file);
    if (error) {
        kernel_symbols_free(symbols);
        return NULL;
    }
    symbol_table_sort(&symbols->table);
    set_sizes(symbols);
    symbol_table_seal(&symbols->table);
    return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    symbol_table_free(&symbols->table);
    vector_free(&symbols->owners);
    free(symbols);
}

bool kernel_symbols_hidden(const struct kernel_symbols *symbols)
{
    return !symbols || symbols->table.list.count == 0;
}

struct code_name kernel_symbols_name(const struct kernel_symbols *symbols, uint64_t address)
{
    struct symbol *symbol = symbols ? symbol_table_find(&symbols->table, address) : NULL;
    struct code_name name = {.object = KERNEL_OBJECT, .address = address, .offset = address};

    if (symbol) {
        name.symbol = symbol_table_name(&symbols->table, symbol);
        name.object = symbols->owners.items[symbol->owner].name;
        name.offset = address - symbol->start;
        name.size = symbol->size;
    }
    name.path = name.object;
    return name;
}
