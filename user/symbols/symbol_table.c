#include "symbols/symbol_table.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"
#include "symbols/demangle.h"

int symbol_table_add(struct symbol_table *table, const char *name, struct symbol symbol)
{
    size_t size = strlen(name) + 1;

    if (table->text.count + size > UINT32_MAX ||
        vector_reserve(&table->text, table->text.count + size))
        return -ENOMEM;
    symbol.name = (uint32_t)table->text.count;
    memcpy(table->text.items + table->text.count, name, size);
    table->text.count += size;
    return vector_push(&table->list, symbol);
}

/* Among aliases, "malloc" comes before "__libc_malloc", and "free" before "cfree". */
static int compare_symbols(const void *left, const void *right, void *text)
{
    const struct symbol *a = left;
    const struct symbol *b = right;

    if (a->start != b->start || a->size != b->size)
        return COMPARE(a->start, b->start) ?: COMPARE(b->size, a->size);
    const char *a_name = (char *)text + a->name;
    const char *b_name = (char *)text + b->name;
    return COMPARE(strspn(a_name, "_"), strspn(b_name, "_"))
               ?: COMPARE(a->rank, b->rank)
               ?: COMPARE(strcspn(a_name, "@"), strcspn(b_name, "@"))
                  ?: strcmp(a_name, b_name);
}

void symbol_table_sort(struct symbol_table *table)
{
    struct symbol *symbols = table->list.items;
    size_t kept = 1;

    if (table->list.count < 2)
        return;
    qsort_r(symbols, table->list.count, sizeof(*symbols), compare_symbols, table->text.items);
    for (size_t i = 1; i < table->list.count; i++)
        if (symbols[i].start != symbols[kept - 1].start ||
            symbols[i].size != symbols[kept - 1].size)
            symbols[kept++] = symbols[i];
    table->list.count = kept;
}

void symbol_table_seal(struct symbol_table *table)
{
    uint64_t reach = 0;

    vector_for_each (symbol, &table->list) {
        reach = MAX(reach, symbol->start + symbol->size);
        symbol->reach = reach;
    }
}

struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    struct symbol *symbols = table->list.items;
    size_t low = 0;
    size_t high = table->list.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (symbols[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    while (low-- > 0 && symbols[low].reach > address)
        if (address - symbols[low].start < symbols[low].size)
            return &symbols[low];
    return NULL;
}

const char *symbol_table_name(const struct symbol_table *table, struct symbol *symbol)
{
    const char *raw = table->text.items + symbol->name;

    if (!symbol->shown)
        symbol->shown = demangle(raw);
    return symbol->shown ?: raw;
}

void symbol_table_free(struct symbol_table *table)
{
    vector_for_each (symbol, &table->list)
        free(symbol->shown);
    vector_free(&table->list);
    vector_free(&table->text);
}
