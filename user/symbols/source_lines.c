#include "symbols/source_lines.h"

#include "base/macros.h"

static int compare_ranges(const void *left, const void *right)
{
    return COMPARE(((const struct unit_range *)left)->start,
                   ((const struct unit_range *)right)->start);
}

/* libdw's own search needs .debug_aranges, which clang leaves out. */
static void index_units(struct source_lines *lines, const struct elf_image *image)
{
    Dwarf *dwarf = dwfl_module_getdwarf(image->module, &lines->bias);
    struct unit_range range;
    Dwarf_CU *unit = NULL;

    lines->indexed = true;
    while (dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &range.unit, NULL) == 0) {
        Dwarf_Addr base = 0;

        /* The linker leaves the ranges of discarded functions at 0. */
        for (ptrdiff_t next = 0;
             (next = dwarf_ranges(&range.unit, next, &base, &range.start, &range.end)) > 0;)
            if (range.start && range.start < range.end && vector_push(&lines->ranges, range))
                break;
    }
    vector_sort(&lines->ranges, compare_ranges);
}

static int locate_range(const void *key, const void *member)
{
    const struct unit_range *range = member;
    uint64_t address = *(const uint64_t *)key;

    return address < range->start ? -1 : address >= range->end;
}

const char *source_lines_find(struct source_lines *lines, const struct elf_image *image,
                              uint64_t address, int *line)
{
    if (!lines->indexed)
        index_units(lines, image);
    if (!lines->ranges.count)
        return NULL;
    address -= lines->bias;
    struct unit_range *range =
        bsearch(&address, lines->ranges.items, lines->ranges.count, sizeof(*range), locate_range);
    Dwarf_Line *found = range ? dwarf_getsrc_die(&range->unit, address) : NULL;
    return found && dwarf_lineno(found, line) == 0 && *line > 0 ? dwarf_linesrc(found, NULL, NULL)
                                                                : NULL;
}

void source_lines_free(struct source_lines *lines)
{
    vector_free(&lines->ranges);
}
