/*
 * Looks for the regions of marked programs among open descriptors in /proc. Unlike reading a
 * process's maps, that takes no lock that its page faults need.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/map.h"

/* `file` is lent for the call. Returns 0, or a negative errno that ends the search. */
typedef int (*mark_region_fn)(void *context, pid_t pid, int file);

struct mark_search {
    bool whole_host;
    mark_region_fn on_region;
    void *context;
    struct map processes;
    uint64_t round;
};

void mark_search_init(struct mark_search *search, bool whole_host, mark_region_fn on_region,
                      void *context);
void mark_search_free(struct mark_search *search);

/* An entry of /proc/PID/fd, opened with O_PATH if it is a region; else a negative errno. */
int mark_search_open_region(int folder, int number);
/* Takes in a process and its descendants. Fails if its descriptors may not be read. */
int mark_search_add(struct mark_search *search, pid_t pid);
/* Looks at new processes, and at older ones ever more rarely. */
int mark_search_run(struct mark_search *search);
