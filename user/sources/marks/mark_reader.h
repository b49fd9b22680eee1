/* Reads one region of a marked program, whose every byte may be wrong or change at any moment. */
#pragma once

#include <sys/types.h>

#include "sources/series_table.h"
#include "whylat/mark_layout.h"

/* What the readers of all regions share. */
struct mark_session {
    struct series_table *table;
    struct whylat_invitation invitation;
    uint64_t start_ns;
    size_t free_tracks; /* bounds the memory that programs can make us touch */
};

struct mark_reader;

/*
 * `file` may be an O_PATH descriptor, and stays the caller's. Logs nothing. -EAGAIN: the program is
 * still making it. -EBUSY: it has another reader. -EPROTONOSUPPORT: another version of the layout.
 * -EBADMSG: not a region. -EALREADY: this session has read it for the last time.
 */
int mark_reader_open(struct mark_session *session, int file, pid_t pid,
                     struct mark_reader **reader);
void mark_reader_close(struct mark_reader *reader);

/* What the region's maker calls itself. */
uint32_t mark_reader_inner_pid(const struct mark_reader *reader);
/* Switches the marks on, or keeps them on. */
void mark_reader_renew(struct mark_reader *reader);
void mark_reader_switch_off(struct mark_reader *reader);
/* Returns how full the fullest ring was, in percent, or a negative errno. */
int mark_reader_read(struct mark_reader *reader, bool is_last);
