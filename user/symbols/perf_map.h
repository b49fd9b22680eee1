/* Names for code that a process compiles as it runs, from the /tmp/perf-PID.map that it writes. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct perf_map;

struct perf_map_entry {
    uint64_t start;
    uint64_t size;
    char *name; /* lasts as long as the map */
};

/*
 * Looks in the process's own /tmp, under its pid in its own namespace. The file may come later,
 * grow, or be rewritten. NULL when out of memory.
 */
struct perf_map *perf_map_of_process(pid_t pid);
/* Takes over the descriptor of a map file. */
struct perf_map *perf_map_of_file(int fd);
void perf_map_free(struct perf_map *map);

/* Opens the file if it has come, since the process may remove it. It is cheap to call often. */
void perf_map_hold(struct perf_map *map);
/* Reads the file for the last time, and closes it. */
void perf_map_settle(struct perf_map *map);
/* The latest entry that holds the address, or NULL. It lasts until the next call. */
const struct perf_map_entry *perf_map_find(struct perf_map *map, uint64_t address);
