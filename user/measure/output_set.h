/* The files that one command line asks for. */
#pragma once

#include "store/output_file.h"

enum output_format {
    OUTPUT_RECORDING,
    OUTPUT_JSON,
    OUTPUT_CSV,
    OUTPUT_HTML,
    OUTPUT_PERFETTO,
    OUTPUT_FOLDED,
    OUTPUT_FORMAT_COUNT
};

struct output_set {
    struct output_file files[OUTPUT_FORMAT_COUNT];
};

/* "--json" */
const char *output_flag(enum output_format format);
bool output_paths_take_stdout(const char *const paths[OUTPUT_FORMAT_COUNT]);
/* Fails, and logs why, if an output is the file that `input` names. --overwrite allows none. */
int output_paths_spare_input(const char *const paths[OUTPUT_FORMAT_COUNT], const char *input);

/* A NULL path is not wanted. These log their failures. */
int output_set_open(struct output_set *set, const char *const paths[OUTPUT_FORMAT_COUNT],
                    bool overwrite);
/*
 * Has `write` fill each open file but the recording, and closes it. Standard output comes last, as
 * a closed pipe ends the process. One failure does not stop the others; the first is returned.
 */
int output_set_write(struct output_set *set,
                     int (*write)(void *context, enum output_format format, FILE *out),
                     void *context);
void output_set_close(struct output_set *set);
