#include "explain/mesh/rounds.h"

/* The circle method: one host stays, and the others turn around it. */
bool rounds_pair(uint32_t host_count, uint32_t round_count, uint32_t round, uint32_t place,
                 uint32_t pair[2])
{
    uint32_t circle = rounds_for_all(host_count);
    uint32_t turn = (uint32_t)((uint64_t)round * circle / round_count);
    bool is_reversed =
        place ? place % 2 : round % 2; /* so that each host starts about half of its pairs */

    pair[is_reversed] = (turn + place) % circle;
    pair[!is_reversed] = place ? (turn + circle - place) % circle : circle;
    return pair[0] < host_count && pair[1] < host_count;
}
