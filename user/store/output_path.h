/* What the name of an output stands for. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

/* Where a path leads, once the symbolic links at its end are followed. */
struct output_place {
    int folder; /* an O_PATH descriptor */
    char name[NAME_MAX + 1];
    char path[PATH_MAX]; /* for messages */
    bool through_link;
    bool in_procfs; /* as /dev/fd/3 is: the name stands for an open file */
    int descriptor; /* the descriptor of this process that it names, or -1 */
};

/* %h is the host's name, %p the pid and %% a percent sign. NULL without memory. */
char *output_path_expand(const char *pattern);
/* Returns 0 or a negative errno. The file itself need not exist. The caller closes `folder`. */
int output_path_locate(const char *path, struct output_place *place);

/* "-", /dev/stdout, or the file that standard output is redirected to. NULL is not. */
bool output_path_is_stdout(const char *pattern);
/* Whether both name one regular file. An `input` of "-" is standard input. */
bool output_path_is_input(const char *pattern, const char *input);

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
