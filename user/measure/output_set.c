#include "measure/output_set.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"

const char *output_flag(enum output_format format)
{
    static const char *const flags[OUTPUT_FORMAT_COUNT] = {"--record", "--json",     "--csv",
                                                           "--html",   "--perfetto", "--folded"};

    return flags[format];
}

bool output_paths_take_stdout(const char *const paths[OUTPUT_FORMAT_COUNT])
{
    for (int format = 0; format < OUTPUT_FORMAT_COUNT; format++)
        if (text_equal(paths[format], "-"))
            return true;
    return false;
}

static int open_one(struct output_set *set, enum output_format format, const char *path,
                    bool overwrite)
{
    const struct output_file_options options = {path, format == OUTPUT_RECORDING, overwrite};
    int error = output_file_open(&set->files[format], &options);

    for (enum output_format other = 0; other < format && !error; other++)
        if (output_file_same(&set->files[other], &set->files[format]))
            error = log_failure(-EINVAL, "%s and %s both name %s; give each its own file",
                                output_flag(other), output_flag(format), set->files[format].path);
    return error;
}

int output_set_open(struct output_set *set, const char *const paths[OUTPUT_FORMAT_COUNT],
                    bool overwrite)
{
    int error = 0;

    *set = (struct output_set){0};
    for (int format = 0; format < OUTPUT_FORMAT_COUNT && !error; format++)
        if (paths[format])
            error = open_one(set, format, paths[format], overwrite);
    if (error)
        output_set_close(set);
    return error;
}

int output_set_write(struct output_set *set,
                     int (*write)(void *context, enum output_format format, FILE *out),
                     void *context)
{
    int first_error = 0;

    /* A file size limit is then one more failed write, and the text still comes. */
    signal(SIGXFSZ, SIG_IGN);
    for (int to_stdout = 0; to_stdout < 2; to_stdout++) {
        for (int format = OUTPUT_RECORDING + 1; format < OUTPUT_FORMAT_COUNT; format++) {
            struct output_file *file = &set->files[format];

            if (!file->stream || (file->stream == stdout) != to_stdout)
                continue;
            int error = output_file_begin(file);
            if (!error)
                error = write(context, format, file->stream);
            if (error && !ferror(file->stream))
                log_error("cannot write %s: %s", file->path, strerror(-error));
            int close_error = output_file_close(file);
            if (!first_error)
                first_error = error ? error : close_error;
        }
    }
    return first_error;
}

void output_set_close(struct output_set *set)
{
    for (int format = 0; format < OUTPUT_FORMAT_COUNT; format++)
        output_file_close(&set->files[format]);
}
