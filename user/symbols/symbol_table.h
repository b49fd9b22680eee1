/* Named ranges of addresses. Zeroed means empty. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct symbol {
    uint64_t start;
    uint64_t size;
    uint64_t reach; /* the highest end of this and every earlier symbol */
    char *shown;    /* demangled at first use */
    uint32_t name;  /* an offset into the table's text */
    uint16_t owner; /* the caller's to use */
    uint16_t rank;  /* among aliases, the lowest wins */
};

struct symbol_table {
    VECTOR(struct symbol) list;
    VECTOR(char) text;
};

/* Takes start, size, owner and rank from `symbol`. Returns 0 or -ENOMEM. */
int symbol_table_add(struct symbol_table *table, const char *name, struct symbol symbol);
/* Orders the symbols, and keeps the most familiar of each set of aliases. */
void symbol_table_sort(struct symbol_table *table);
/* Call it once the sizes are final, before any search. */
void symbol_table_seal(struct symbol_table *table);

/* The innermost symbol that holds the address; never a mere neighbour. May be NULL. */
struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);
/* Lasts as long as the table. */
const char *symbol_table_name(const struct symbol_table *table, struct symbol *symbol);
void symbol_table_free(struct symbol_table *table);
