/*
 * Maps a marked program's region so that nothing the program does can make an access fault.
 * It holds no descriptor: the mapping keeps the file, and the lock that keeps other readers away.
 */
#pragma once

#include <stddef.h>

#include "whylat/mark_layout.h"

struct mark_mapping {
    uint64_t inode;
    uint32_t version;
    size_t size;
    union {
        char *bytes;
        struct whylat_control *control;
    };
};

/* Fails as mark_reader_open does. */
int mark_mapping_open(int file, struct mark_mapping *mapping);
/* Follows the file's growth, and may move the mapping. -EBADMSG if the file is shorter. */
int mark_mapping_extend(struct mark_mapping *mapping, size_t size);
void mark_mapping_close(struct mark_mapping *mapping);
