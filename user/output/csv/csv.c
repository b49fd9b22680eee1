#include "output/csv/csv.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "model/names.h"

static FILE *next_cell(struct csv *csv)
{
    if (csv->in_row)
        fputc(',', csv->out);
    csv->in_row = true;
    return csv->out;
}

static bool starts_formula(const char *text)
{
    text += strspn(text, " \"");
    return *text && strchr("=+-@", *text);
}

void csv_text(struct csv *csv, const char *text)
{
    char printable[NAMES_MAX_LENGTH];
    FILE *out = next_cell(csv);
    bool quoted = strpbrk(text_printable(text, printable, sizeof(printable)), ",;\"") != NULL;

    if (quoted)
        fputc('"', out);
    for (const char *next = printable; *next; next++) {
        /* Where the locale's separator is ';', a cell starts there too, whatever the quotes say. */
        if ((next == printable || next[-1] == ';') && starts_formula(next))
            fputc('\'', out);
        if (*next == '"')
            fputc('"', out);
        fputc(*next, out);
    }
    if (quoted)
        fputc('"', out);
}

void csv_number(struct csv *csv, uint64_t number)
{
    fprintf(next_cell(csv), "%" PRIu64, number);
}

void csv_number_if(struct csv *csv, bool is_known, uint64_t number)
{
    if (is_known)
        csv_number(csv, number);
    else
        csv_text(csv, NULL);
}

void csv_signed(struct csv *csv, int64_t number)
{
    fprintf(next_cell(csv), "%" PRId64, number);
}

void csv_real(struct csv *csv, double number)
{
    fprintf(next_cell(csv), "%.6g", number);
}

void csv_address(struct csv *csv, uint64_t address)
{
    fprintf(next_cell(csv), "0x%" PRIx64, address);
}

void csv_flag(struct csv *csv, bool flag)
{
    fputs(flag ? "true" : "false", next_cell(csv));
}

void csv_end_row(struct csv *csv)
{
    fputs("\r\n", csv->out);
    csv->in_row = false;
}
