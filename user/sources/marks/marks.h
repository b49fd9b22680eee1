/*
 * Finds the processes that use whylat/mark.h, switches their marks on, and reads them into a
 * series table. It trusts nothing that they write. A process has one reader at a time.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "sources/series_table.h"

struct marks_options {
    uint64_t reference_period_ns; /* 0: 2 ms */
    uint64_t search_period_ns;    /* 0: 250 ms; stretched where a search is costly */
    size_t max_tracks;            /* names times threads, 9 KiB each; 0: 32768 */
    bool whole_host;              /* search every process, not just those added */

    /*
     * Optional: called when a marked process is found, before its marks are switched on. Add it
     * to the span tracer here. On false it is left alone until the next search.
     */
    bool (*on_process)(void *context, pid_t pid);
    void *context;
};

struct marks;

/* Failures are logged. */
int marks_open(const struct marks_options *options, struct series_table *table,
               struct marks **marks);
/* Switches the marks off. */
void marks_close(struct marks *marks);

/* "NAME=value": a command that has it in its environment is measured from its first mark. */
char *marks_variable(struct marks *marks);
/* The process and its descendants, present and future. Logs nothing; -EACCES without ptrace rights.
 */
int marks_add_process(struct marks *marks, pid_t pid);

/* Call it at least once a second: programs take 5 s of silence for the reader's death. */
int marks_read(struct marks *marks);
/* Switches the marks off, and reads what is left. */
int marks_finish(struct marks *marks);
/* How full the fullest ring was at the last read, 0 to 100. */
unsigned marks_fill_percent(const struct marks *marks);
/* How many programs and libraries with marks have been found so far. */
size_t marks_found(const struct marks *marks);
