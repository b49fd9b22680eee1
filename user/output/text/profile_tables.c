#include "output/text/profile_tables.h"

#include <inttypes.h>
#include <string.h>

#include "base/format.h"
#include "base/text.h"

#define STACKS_SHOWN 5
#define FRAMES_SHOWN 12

static const char *const level_headings[LEVEL_COUNT] = {"L1",  "LFB",    "L2",   "L3",
                                                        "RAM", "remote", "other"};

struct table {
    const struct profile_page *page;
    const char *heading;
    size_t rows;
    uint64_t cumulative;
    struct hits rest;
};

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static bool shows_level(const struct profile_event *event, int level)
{
    bool is_usual = level != LEVEL_FILL_BUFFER && level <= LEVEL_RAM;

    return event->flags & PROFILE_MEMORY && (is_usual || event->hits.levels[level]);
}

static void write_heading(const struct table *table)
{
    const struct profile_page *page = table->page;

    fprintf(page->out, "\n%9s %7s %7s", "count", "%self", "%cum");
    for (int level = 0; level < LEVEL_COUNT; level++)
        if (shows_level(page->event, level))
            fprintf(page->out, " %*s%s", 7 - (int)strlen(level_headings[level]), "%",
                    level_headings[level]);
    if (page->event->flags & PROFILE_MEMORY)
        fprintf(page->out, " %8s", "latency");
    fprintf(page->out, "  %s\n", table->heading);
}

static void write_numbers(struct table *table, const struct hits *hits)
{
    const struct profile_page *page = table->page;
    uint64_t total = page->event->hits.weight;

    table->cumulative += hits->weight;
    fprintf(page->out, "%9s %6.2f%% %6.2f%%", format_count(hits->count).text,
            percent(hits->weight, total), percent(table->cumulative, total));
    for (int level = 0; level < LEVEL_COUNT; level++)
        if (shows_level(page->event, level))
            fprintf(page->out, " %6.1f%%", percent(hits->levels[level], hits->count));
    if (page->event->flags & PROFILE_MEMORY)
        fprintf(page->out, " %8s",
                hits->latency_count ? format_count(hits->latency_sum / hits->latency_count).text
                                    : "-");
    fputs("  ", page->out);
}

/* Writes the numbers of a row if the table has room, and then the caller ends the line. */
static bool begin_row(struct table *table, const struct hits *hits)
{
    if (table->rows++ == 0)
        write_heading(table);
    if (table->rows > table->page->rows) {
        hits_add(&table->rest, hits);
        return false;
    }
    write_numbers(table, hits);
    return true;
}

static void end_table(struct table *table)
{
    if (table->rows <= table->page->rows)
        return;
    write_numbers(table, &table->rest);
    fprintf(table->page->out, "%s more\n", format_count(table->rows - table->page->rows).text);
}

static void write_code(const struct profile_page *page, enum profile_view view)
{
    static const char *const headings[] = {"address             symbol+offset<object>", "function",
                                           "object", "source line"};
    struct table table = {.page = page, .heading = headings[view]};
    struct profile_groups groups = {0};
    char name[1024];

    if (profile_group(page->profile, page->event_index, view, &groups))
        fputs("(out of memory)\n", page->out);
    vector_for_each (group, &groups.list) {
        if (!begin_row(&table, &group->hits))
            continue;
        if (view == VIEW_ADDRESS)
            fprintf(page->out, "0x%016" PRIx64 "  ", group->ip);
        fprintf(page->out, "%s%s\n", PRINTABLE(profile_describe(group, view, name, sizeof(name))),
                view != VIEW_OBJECT && group->flags & ADDRESS_SPIN ? "  [spin]" : "");
    }
    end_table(&table);
    vector_free(&groups.list);
}

static void write_processes(const struct profile_page *page)
{
    struct table table = {.page = page, .heading = "process"};

    vector_for_each (process, &page->profile->processes)
        if (process->event == page->event_index && begin_row(&table, &process->hits))
            fprintf(page->out, "%s (pid %" PRIu64 ")\n", PRINTABLE(process->comm), process->pid);
    end_table(&table);
}

static void write_data(const struct profile_page *page, bool whole_regions)
{
    struct table table = {.page = page,
                          .heading = whole_regions ? "start               variable or mapping"
                                                   : "data address        symbol+offset<object>"};

    vector_for_each (data, whole_regions ? &page->profile->regions : &page->profile->data) {
        if (data->event != page->event_index || !begin_row(&table, &data->hits))
            continue;
        fprintf(page->out, "0x%016" PRIx64 "  %s", data->address,
                PRINTABLE(data->symbol ?: data->region));
        if (!whole_regions)
            fprintf(page->out, "+0x%" PRIx64, data->offset);
        if (data->symbol)
            fprintf(page->out, "<%s>", PRINTABLE(data->region));
        fputc('\n', page->out);
    }
    end_table(&table);
    if (table.rows == PROFILE_DATA_ROWS)
        fprintf(page->out, "%27s(only the heaviest %s are kept)\n", "",
                format_count(table.rows).text);
    if (!table.rows && whole_regions)
        fputs("\nno data addresses: they come with --mem, page faults and watchpoints\n",
              page->out);
}

void profile_table_write(const struct profile_page *page, enum profile_view view)
{
    if (view == VIEW_PROCESS) {
        write_processes(page);
    } else if (view == VIEW_DATA) {
        write_data(page, true);
        write_data(page, false);
    } else {
        write_code(page, view);
    }
}

void profile_levels_write(const struct profile_page *page)
{
    const struct hits *hits = &page->event->hits;
    const char *separator = "\nby level:";

    for (int level = 0; level < LEVEL_COUNT; level++) {
        if (!shows_level(page->event, level))
            continue;
        fprintf(page->out, "%s %s %s (%.1f%%)", separator, level_headings[level],
                format_count(hits->levels[level]).text, percent(hits->levels[level], hits->count));
        separator = ",";
    }
    fputc('\n', page->out);
    if (hits->latency_count)
        fprintf(page->out, "latency: mean %s cycles, worst %s\n",
                format_count(hits->latency_sum / hits->latency_count).text,
                format_count(hits->latency_max).text);
}

static void write_stack(const struct profile_page *page, const struct profile_frame *frame)
{
    const char *names[PROFILE_MAX_DEPTH];
    size_t depth = profile_stack(page->profile, frame, names);

    fprintf(page->out, "%9s %6.2f%%  %s\n", format_count(frame->count).text,
            percent(frame->weight, page->event->hits.weight), PRINTABLE(names[depth - 1]));
    for (size_t up = 1; up + 1 < depth && up < FRAMES_SHOWN; up++)
        fprintf(page->out, "%21s%s\n", "", PRINTABLE(names[depth - 1 - up]));
    if (depth > FRAMES_SHOWN + 1)
        fprintf(page->out, "%21s(%zu more)\n", "", depth - 1 - FRAMES_SHOWN);
}

void profile_stacks_write(const struct profile_page *page)
{
    const struct profile_frame *heaviest[STACKS_SHOWN + 1] = {0};

    vector_for_each (frame, &page->profile->frames) {
        size_t rank = STACKS_SHOWN;

        if (frame->event != page->event_index || frame->weight <= page->event->hits.weight / 100)
            continue;
        for (; rank && (!heaviest[rank - 1] || heaviest[rank - 1]->weight < frame->weight); rank--)
            heaviest[rank] = heaviest[rank - 1];
        heaviest[rank] = frame;
    }
    if (heaviest[0])
        fprintf(page->out, "\n%9s %7s  %s\n", "count", "%self", "heaviest stacks, innermost first");
    for (size_t rank = 0; rank < STACKS_SHOWN && heaviest[rank]; rank++)
        write_stack(page, heaviest[rank]);
}

static void write_instruction(const struct profile_page *page,
                              const struct profile_instruction *line, bool new_source_line)
{
    bool spins = line->flags & LISTING_SPIN;

    if (line->count)
        fprintf(page->out, "%9s %6.2f%%", format_count(line->count).text,
                percent(line->count, page->event->hits.count));
    else
        fprintf(page->out, "%17s", "");
    fprintf(page->out, "  %c %8" PRIx64 "  %-*s", line->flags & LISTING_BLOCK_START ? '>' : ' ',
            line->object_address, spins || new_source_line ? 44 : 0, PRINTABLE(line->text));
    if (new_source_line)
        fprintf(page->out, " %s:%" PRIu64, PRINTABLE(basename(line->file)), line->line);
    fputs(spins ? " [spin]\n" : "\n", page->out);
}

void profile_listing_write(const struct profile_page *page)
{
    const struct profile_instruction *last = NULL;

    vector_for_each (line, &page->profile->listing) {
        if (line->event != page->event_index)
            continue;
        if (line->flags & LISTING_FUNCTION_START) {
            fprintf(page->out, "\n%s<%s>  ('>' starts a basic block)\n",
                    PRINTABLE(line->symbol ?: "(no symbol)"), PRINTABLE(line->object));
            last = NULL;
        }
        if (line->flags & LISTING_AFTER_GAP)
            fprintf(page->out, "%29s\n", "...");
        write_instruction(page, line,
                          line->file && (!last || last->line != line->line ||
                                         !text_equal(last->file, line->file)));
        last = line;
    }
}
