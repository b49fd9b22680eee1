/*
 * An output. It is opened before the measurement, so that a bad path fails early. A regular file
 * is private (mode 0600), and is replaced only by a whole one. Pipes, devices and descriptors such
 * as /dev/fd/3 are written as they are. Functions log their failures.
 */
#pragma once

#include <stdio.h>

#include "store/draft_file.h"

struct output_file_options {
    const char *pattern; /* "-" is stdout; see output_path_expand */
    bool is_recording;   /* replaces nothing unless told to, and can be read while it grows */
    bool overwrite;      /* without it, no kind of output replaces a recording */
    bool appends;        /* a log: it is added to, and never replaced */
};

/* Zeroed means not open. */
struct output_file {
    char *path;
    FILE *stream; /* a report in a regular file has none before output_file_begin */
    bool is_recording;
    bool begun;
    /* The writer sets these two. */
    bool is_whole;    /* it may take the old file's place */
    bool has_results; /* a recording that is not whole is still worth keeping */

    struct output_place *place; /* of a regular file */
    struct draft_file draft;
    int old_fd; /* the file that is there now, or -1 */
    bool created;
};

int output_file_open(struct output_file *file, const struct output_file_options *options);
/* A file without a name in $TMPDIR, open for reading too. */
int output_file_open_temporary(struct output_file *file);
bool output_file_same(const struct output_file *a, const struct output_file *b);
/* Whether it would replace a file that is not empty. */
bool output_file_holds_data(const struct output_file *file);
/* Call it before writing to `stream`. */
int output_file_begin(struct output_file *file);
/*
 * Fails if any write did. A whole file replaces the old one. A file that was created but never
 * begun is removed.
 */
int output_file_close(struct output_file *file);

/* Fails if any write to stdout did, since the last call. */
int output_flush_stdout(void);
/* So that the user can read a private file without sudo. */
void output_give_to_sudo_user(int fd);
