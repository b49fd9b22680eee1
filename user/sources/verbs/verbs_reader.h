/* Reads one process's region, whose every byte may be wrong or change at any moment. */
#pragma once

#include <sys/types.h>

#include "host/rdma.h"
#include "sources/series_table.h"

/* What the readers of all regions share. */
struct verbs_session {
    struct series_table *table;
    struct rdma_ports ports;
    uint64_t start_ns;
    size_t free_bytes; /* bounds the memory that programs can make us touch */
    uint64_t pair_count;
    uint64_t untimed_count;
    bool is_bypassed;
};

struct verbs_reader;

/* Fails as mark_mapping_open does, and logs nothing. `file` stays the caller's. */
int verbs_reader_open(struct verbs_session *session, int file, pid_t pid,
                      struct verbs_reader **reader);
void verbs_reader_close(struct verbs_reader *reader);

enum verbs_read {
    VERBS_READ_ON,
    VERBS_READ_LAST,  /* its requests are still open */
    VERBS_READ_ENDED, /* the process has gone, and abandoned them */
};

/* Returns how full the journal was, in percent, or a negative errno. */
int verbs_reader_read(struct verbs_reader *reader, enum verbs_read when);
