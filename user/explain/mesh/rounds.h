/* Who meets whom, and when: in each round every host has at most one partner. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* After so many, all pairs have met once. */
static inline uint32_t rounds_for_all(uint32_t host_count)
{
    return host_count - 1 + host_count % 2;
}

/*
 * The pair in place `place` of a round, for places below (host_count + 1) / 2. False for the host
 * that an odd count leaves out. Fewer rounds than all are spread evenly over them.
 */
bool rounds_pair(uint32_t host_count, uint32_t round_count, uint32_t round, uint32_t place,
                 uint32_t pair[2]);
