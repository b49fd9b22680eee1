/*
 * A file that is opened before a measurement, so that a bad path fails early, and keeps its old
 * contents until there is something to put in their place. Functions log their failures.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct output_file_options {
    const char *pattern; /* "-" is stdout; %h is the host's name, %p the pid and %% a % */
    bool is_recording;   /* has mode 0600, and replaces nothing unless told to */
    bool overwrite;      /* without it, no kind of output replaces a recording */
};

/* Zeroed means not open. */
struct output_file {
    char *path;
    FILE *stream;
    bool is_recording;
    bool created;
    bool begun;
};

/* Under sudo, a new file belongs to the user who ran sudo. */
int output_file_open(struct output_file *file, const struct output_file_options *options);
/* So that the user can read a private recording without sudo. */
void output_give_to_sudo_user(int fd);
/* A file without a name in $TMPDIR, open for reading too. */
int output_file_open_temporary(struct output_file *file);
bool output_file_same(const struct output_file *a, const struct output_file *b);
/* Empties the file. Call it before writing to `stream`. */
int output_file_begin(struct output_file *file);
/* Fails if any write to stdout did, since the last call. */
int output_flush_stdout(void);
/* Fails if any write did. A file that was created but never begun is removed. */
int output_file_close(struct output_file *file);
