#include <string.h>

#include "base/text.h"
#include "model/host_keys.h"
#include "output/checkup_formats.h"

#define LINE_WIDTH 100
#define NAME_WIDTH 16
#define TEXT_COLUMN (2 + NAME_WIDTH + 2)

/* Starts one column before TEXT_COLUMN. */
static void print_text(FILE *out, const char *text)
{
    char safe[2048];
    size_t column = TEXT_COLUMN - 1;

    for (const char *word = text_printable(text, safe, sizeof(safe)); *word;) {
        size_t length = strcspn(word, " ");

        if (column >= TEXT_COLUMN && column + 1 + length > LINE_WIDTH) {
            column = TEXT_COLUMN - 1;
            fprintf(out, "\n%*s", (int)column, "");
        }
        fprintf(out, " %.*s", (int)length, word);
        column += 1 + length;
        word += length + strspn(word + length, " ");
    }
    fputc('\n', out);
}

static void print_wrapped(FILE *out, const char *name, const char *text)
{
    fprintf(out, "  %-*s ", NAME_WIDTH, PRINTABLE(name));
    print_text(out, text);
}

/* On one line, however long, so that it can be pasted. */
static void print_command(FILE *out, const char *command)
{
    if (command)
        fprintf(out, "%*s$ %s\n", TEXT_COLUMN, "", command);
}

static void append_word(char *list, size_t size, const char *word)
{
    size_t used = strlen(list);

    if (word)
        snprintf(list + used, size - used, "%s%s", used ? ", " : "", word);
}

struct lines {
    const struct checkup_line *items;
    size_t count;
};

static void print_each(FILE *out, struct lines lines, enum finding_state state)
{
    for (size_t i = 0; i < lines.count; i++) {
        if (lines.items[i].state == state) {
            print_wrapped(out, lines.items[i].name, lines.items[i].text);
            print_command(out, lines.items[i].command);
        }
    }
}

static size_t count_of(struct lines lines, enum finding_state state)
{
    size_t count = 0;

    for (size_t i = 0; i < lines.count; i++)
        count += lines.items[i].state == state;
    return count;
}

static void print_group(FILE *out, const char *title, struct lines lines, enum finding_state state,
                        bool in_full)
{
    char names[512] = "";

    if (count_of(lines, state) == 0)
        return;
    fprintf(out, "\n%s:", title);
    if (in_full) {
        fputc('\n', out);
        print_each(out, lines, state);
        return;
    }
    for (size_t i = 0; i < lines.count; i++)
        if (lines.items[i].state == state)
            append_word(names, sizeof(names), lines.items[i].name);
    fprintf(out, "%*s", (int)(TEXT_COLUMN - 2 - strlen(title)), "");
    print_text(out, names);
}

static void print_port(FILE *out, const struct checkup_port *port)
{
    char name[96];
    char text[1024] = "";
    char node[32];

    snprintf(name, sizeof(name), "%s:%d", port->device, port->number);
    snprintf(node, sizeof(node), "NUMA node %d", port->numa_node);
    const char *const words[] = {
        port->fabric, port->state,  port->software ? "in software" : port->rate,
        port->driver, port->netdev, port->numa_node >= 0 ? node : NULL};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        append_word(text, sizeof(text), words[i]);
    print_wrapped(out, name, text);
    if (port->problem)
        print_wrapped(out, "", port->problem);
    print_command(out, port->command);
    vector_for_each (gid, &port->gids) {
        snprintf(text, sizeof(text), "GID %d: %s", gid->index, gid->address);
        append_word(text, sizeof(text), gid->type);
        append_word(text, sizeof(text), gid->netdev == port->netdev ? NULL : gid->netdev);
        print_wrapped(out, "", text);
    }
    if (port->counters.count == 0)
        print_wrapped(out, "", "the driver has no retry counters that whylat knows");
}

static void print_heading(FILE *out, const struct checkup *checkup)
{
    const struct facts *facts = &checkup->facts;

    fprintf(out, "%s  Linux %s  %s  cpu %s of %s%s\n", PRINTABLE(facts_get(facts, FACT_HOSTNAME)),
            PRINTABLE(facts_get(facts, FACT_KERNEL)), PRINTABLE(facts_get(facts, HOST_MACHINE)),
            PRINTABLE(facts_get(facts, HOST_CPUS)), PRINTABLE(facts_get(facts, HOST_ONLINE)),
            checkup->cpus_chosen ? " (the quietest; --cpu names others)" : "");
}

void checkup_text_write(FILE *out, const struct checkup *checkup, bool all)
{
    const struct lines jitter = {checkup->jitter.items, checkup->jitter.count};
    const struct lines tracing = {checkup->tracing.items, checkup->tracing.count};
    bool can_load = tracing.count && tracing.items[0].state == FINDING_FINE;
    size_t sources = count_of(jitter, FINDING_JITTER);

    print_heading(out, checkup);
    fprintf(out, "\n%zu source%s of jitter%s\n", sources, text_plural(sources), sources ? ":" : "");
    print_each(out, jitter, FINDING_JITTER);
    print_group(out, "fine", jitter, FINDING_FINE, all);
    print_group(out, "unavailable", jitter, FINDING_UNAVAILABLE, false);
    vector_for_each (line, &checkup->jitter)
        if (line->state == FINDING_UNAVAILABLE && !text_equal(line->text, FINDING_NO_REASON))
            print_wrapped(out, line->name, line->text);
    print_group(out, "cannot trace", tracing, FINDING_UNAVAILABLE, true);
    print_group(out, can_load ? "can trace" : "the kernel offers", tracing, FINDING_FINE, all);
    fputs(checkup->ports.count ? "\nRDMA ports:\n"
                               : "\nno RDMA port: 'whylat run' measures over shared memory\n",
          out);
    vector_for_each (port, &checkup->ports)
        print_port(out, port);
}
