#include "measure/output_set.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/log.h"

const char *output_flag(enum output_format format)
{
    static const char *const flags[OUTPUT_FORMAT_COUNT] = {"--record", "--json",     "--csv",
                                                           "--html",   "--perfetto", "--folded"};

    return flags[format];
}

bool output_paths_take_stdout(const char *const paths[OUTPUT_FORMAT_COUNT])
{
    for (int format = 0; format < OUTPUT_FORMAT_COUNT; format++)
        if (output_path_is_stdout(paths[format]))
            return true;
    return false;
}

int output_paths_spare_input(const char *const paths[OUTPUT_FORMAT_COUNT], const char *input)
{
    for (int format = 0; format < OUTPUT_FORMAT_COUNT; format++)
        if (paths[format] && output_path_is_input(paths[format], input))
            return log_failure(
                -EINVAL,
                "%s %s is a recording, and the input of this command; give the output another name",
                output_flag(format), paths[format]);
    return 0;
}

static int open_one(struct output_set *set, enum output_format format, const char *path,
                    bool overwrite)
{
    const struct output_file_options options = {
        .pattern = path, .is_recording = format == OUTPUT_RECORDING, .overwrite = overwrite};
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

static struct draft_file *volatile draft_in_progress;

static void remove_draft_and_die(int number)
{
    if (draft_in_progress)
        draft_file_remove(draft_in_progress);
    raise(number);
}

/* `report` and `diff` catch no signals, and a large page takes a while to write. */
static void remove_drafts_on_signals(void)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = remove_draft_and_die, .sa_flags = SA_RESETHAND};

    for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
        struct sigaction earlier;

        if (!sigaction(fatal[i], NULL, &earlier) && earlier.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
    }
}

int output_set_write(struct output_set *set,
                     int (*write)(void *context, enum output_format format, FILE *out),
                     void *context)
{
    int first_error = 0;

    /* A file size limit is then one more failed write, and the text still comes. */
    signal(SIGXFSZ, SIG_IGN);
    remove_drafts_on_signals();
    for (int to_stdout = 0; to_stdout < 2; to_stdout++) {
        for (int format = OUTPUT_RECORDING + 1; format < OUTPUT_FORMAT_COUNT; format++) {
            struct output_file *file = &set->files[format];

            if (!file->path || (file->stream == stdout) != to_stdout)
                continue;
            int error = output_file_begin(file);

            draft_in_progress = &file->draft;
            if (!error && (error = write(context, format, file->stream)) && !ferror(file->stream))
                failure_log_now(error, "cannot write %s: %s", file->path, strerror(-error));
            file->is_whole = !error;
            error = output_file_close(file) ?: error;
            draft_in_progress = NULL;
            first_error = first_error ?: error;
        }
    }
    return first_error;
}

void output_set_close(struct output_set *set)
{
    for (int format = 0; format < OUTPUT_FORMAT_COUNT; format++)
        output_file_close(&set->files[format]);
}
