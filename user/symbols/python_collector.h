/*
 * Finds Python's garbage collector in a stripped interpreter. It is the function that has the USDT
 * probe gc__start, or that tests the probe's semaphore.
 */
#pragma once

#include "symbols/code_file.h"

#define PYTHON_COLLECTOR_PARTS 4

struct python_collector {
    struct extent parts[PYTHON_COLLECTOR_PARTS];
    size_t count;
};

/* Empty for any other object. */
struct python_collector python_collector_of(struct object *object);
bool python_collector_holds(const struct python_collector *collector, uint64_t address);
