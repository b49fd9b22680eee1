/* RFC 4180 rows, with text that no spreadsheet takes for a formula. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Start with {.out = stream}. Write errors are left in the stream. */
struct csv {
    FILE *out;
    bool in_row;
};

/* NULL gives an empty cell. */
void csv_text(struct csv *csv, const char *text);
void csv_number(struct csv *csv, uint64_t number);
/* An empty cell unless it is known. */
void csv_number_if(struct csv *csv, bool is_known, uint64_t number);
void csv_signed(struct csv *csv, int64_t number);
void csv_real(struct csv *csv, double number);
void csv_address(struct csv *csv, uint64_t address);
void csv_flag(struct csv *csv, bool flag);
void csv_end_row(struct csv *csv);
