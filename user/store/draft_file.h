/*
 * A private file, NAME.XXXXXX.part, that takes the place of NAME once it is whole. Until then
 * the old file is not touched. These return 0 or a negative errno, and log nothing.
 */
#pragma once

#include "store/output_path.h"

/* Zeroed means none. */
struct draft_file {
    int folder;
    char name[NAME_MAX + 1];
    char path[PATH_MAX + NAME_MAX]; /* for messages */
};

/*
 * Returns a descriptor. The draft is beside `target`. If that folder is read-only and the target
 * `exists`, the draft is in $TMPDIR.
 */
int draft_file_create(struct draft_file *draft, const struct output_place *target, bool exists);
/* `old_fd` is the target, open for writing, or -1. After a failure the draft is still there. */
int draft_file_commit(struct draft_file *draft, int fd, const struct output_place *target,
                      int old_fd);
/* Either does nothing after a commit. The first is safe in a signal handler. */
void draft_file_remove(struct draft_file *draft);
void draft_file_keep(struct draft_file *draft);

const char *temporary_folder(void);
