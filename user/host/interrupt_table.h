/* One reading of /proc/interrupts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/vector.h"

#define INTERRUPT_HOST_WIDE (-1)

struct interrupt_row {
    char name[16]; /* "LOC", "24" */
    char description[112];
    size_t first_count; /* in the table's `counts` */
    bool is_per_cpu;    /* ERR and MIS have one figure for the host */
};

/* Zeroed means empty. */
struct interrupt_table {
    VECTOR(int) cpus; /* by column */
    VECTOR(struct interrupt_row) rows;
    VECTOR(uint32_t) counts; /* they wrap at 32 bits */
};

/* These return 0 or a negative errno, and log nothing. */
int interrupt_table_read(struct interrupt_table *table);
int interrupt_table_parse(FILE *in, struct interrupt_table *table);
/* NULL if absent. */
const struct interrupt_row *interrupt_table_find(const struct interrupt_table *table,
                                                 const char *name);
/* False if the table has no column for the CPU. An absent row reads 0, as the kernel hides those.
 */
bool interrupt_table_count(const struct interrupt_table *table, const struct interrupt_row *row,
                           int cpu, uint32_t *count);
void interrupt_table_free(struct interrupt_table *table);
