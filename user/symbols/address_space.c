#include "symbols/address_space.h"

#include <errno.h>
#include <string.h>

static size_t first_ending_after(const struct address_space *space, uint64_t address)
{
    size_t low = 0;
    size_t high = space->areas.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (space->areas.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int address_space_map(struct address_space *space, const struct area *area)
{
    size_t count = space->areas.count;

    if (area->start >= area->end)
        return 0;
    if (vector_reserve(&space->areas, count + 2))
        return -ENOMEM;

    struct area *areas = space->areas.items;
    size_t first = first_ending_after(space, area->start);
    size_t after = first;
    struct area pieces[3];
    size_t piece_count = 0;

    while (after < count && areas[after].start < area->end)
        after++;
    if (first < after && areas[first].start < area->start) {
        pieces[piece_count] = areas[first];
        pieces[piece_count++].end = area->start;
    }
    pieces[piece_count++] = *area;
    if (first < after && areas[after - 1].end > area->end) {
        pieces[piece_count] = areas[after - 1];
        pieces[piece_count].offset += area->end - areas[after - 1].start;
        pieces[piece_count++].start = area->end;
    }
    memmove(areas + first + piece_count, areas + after, (count - after) * sizeof(*areas));
    memcpy(areas + first, pieces, piece_count * sizeof(*areas));
    space->areas.count = first + piece_count + count - after;
    return 0;
}

int address_space_copy(struct address_space *into, const struct address_space *from)
{
    into->areas.count = 0;
    vector_for_each (area, &from->areas)
        if (vector_push(&into->areas, *area))
            return -ENOMEM;
    return 0;
}

const struct area *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t index = first_ending_after(space, address);

    return index < space->areas.count && space->areas.items[index].start <= address
               ? &space->areas.items[index]
               : NULL;
}
