/*
 * The pause and PFC frames of an Ethernet interface, from its driver's ethtool statistics. A read
 * runs firmware commands under the network stack's lock, so keep it out of a measurement.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Received and sent, for eight priorities and for the whole link. */
#define PAUSE_COUNTER_LIMIT 18

struct pause_counter {
    char name[33]; /* the driver's */
    uint64_t value;
};

struct pause_counters {
    struct pause_counter items[PAUSE_COUNTER_LIMIT];
    size_t count;
};

/* Gives none if the interface has none, or cannot be asked. */
void pause_counters_read(const char *interface, struct pause_counters *counters);
