#include "host/interrupt_table.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/text.h"

static int parse_heading(char *line, struct interrupt_table *table)
{
    for (char *word = strstr(line, "CPU"); word; word = strstr(word, "CPU"))
        if (vector_push(&table->cpus, (int)strtol(word + strlen("CPU"), &word, 10)))
            return -ENOMEM;
    return table->cpus.count ? 0 : -EBADMSG;
}

static void copy_words(char *out, size_t size, const char *text)
{
    size_t used = 0;

    for (; *text && used + 1 < size; text++) {
        bool is_space = isspace((unsigned char)*text);

        if (!is_space || (used && out[used - 1] != ' '))
            out[used++] = (char)(is_space ? ' ' : *text);
    }
    out[used - (used && out[used - 1] == ' ')] = '\0';
}

static int parse_row(char *line, struct interrupt_table *table)
{
    struct interrupt_row row = {.first_count = table->counts.count};
    char *rest = strchr(line, ':');
    size_t columns = 0;

    if (!rest)
        return 0;
    *rest++ = '\0';
    copy_words(row.name, sizeof(row.name), line);
    for (; columns < table->cpus.count && isdigit((unsigned char)rest[strspn(rest, " ")]);
         columns++)
        if (vector_push(&table->counts, (uint32_t)strtoull(rest, &rest, 10)))
            return -ENOMEM;
    copy_words(row.description, sizeof(row.description), rest);
    row.is_per_cpu = columns == table->cpus.count && row.description[0];
    return columns ? vector_push(&table->rows, row) : 0;
}

int interrupt_table_parse(FILE *in, struct interrupt_table *table)
{
    char *line = NULL;
    size_t size = 0;
    int error = getline(&line, &size, in) > 0 ? parse_heading(line, table) : -ENODATA;

    while (!error && getline(&line, &size, in) > 0)
        error = parse_row(line, table);
    free(line);
    return error;
}

int interrupt_table_read(struct interrupt_table *table)
{
    FILE *in = fopen("/proc/interrupts", "re");

    if (!in)
        return -errno;
    int error = interrupt_table_parse(in, table);
    fclose(in);
    return error;
}

const struct interrupt_row *interrupt_table_find(const struct interrupt_table *table,
                                                 const char *name)
{
    vector_for_each (row, &table->rows)
        if (text_equal(row->name, name))
            return row;
    return NULL;
}

bool interrupt_table_count(const struct interrupt_table *table, const struct interrupt_row *row,
                           int cpu, uint32_t *count)
{
    size_t column = 0;

    while (cpu != INTERRUPT_HOST_WIDE && column < table->cpus.count &&
           table->cpus.items[column] != cpu)
        column++;
    if (column == table->cpus.count)
        return false;
    *count = row ? table->counts.items[row->first_count + (row->is_per_cpu ? column : 0)] : 0;
    return true;
}

void interrupt_table_free(struct interrupt_table *table)
{
    vector_free(&table->cpus);
    vector_free(&table->rows);
    vector_free(&table->counts);
}
