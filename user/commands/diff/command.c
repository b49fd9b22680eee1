#include "commands/diff/diff.h"

#include "flags/commands.h"
#include "flags/options.h"
#include "flags/output_options.h"

enum {
    KEY_ALSO_BEFORE = 0x100,
    KEY_ALSO_AFTER,
    KEY_THRESHOLD,
    KEY_SALVAGE,
};

static const struct argp_option flags[] = {
    {"also-before", KEY_ALSO_BEFORE, "FILE", 0,
     "Another run of the first set-up: what differs between such runs is noise (repeatable)", 1},
    {"also-after", KEY_ALSO_AFTER, "FILE", 0, "Another run of the second set-up", 1},
    {"threshold", KEY_THRESHOLD, "TIME", 0,
     "Compare the causes of iterations above this (default: the higher threshold of the two)", 1},
    {"salvage", KEY_SALVAGE, NULL, 0, "Read a damaged recording up to the damage", 1},
    {0},
};

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    struct diff_options *options = state->input;

    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &options->outputs;
    else if (key == KEY_ALSO_BEFORE || key == KEY_ALSO_AFTER)
        return -vector_push(&options->repeats[key - KEY_ALSO_BEFORE], text);
    else if (key == KEY_THRESHOLD)
        options->threshold_ns = option_duration(state, "--threshold", text, 0);
    else if (key == KEY_SALVAGE)
        options->recording.salvage = true;
    else if (key == ARGP_KEY_ARG && state->arg_num < RUN_COUNT)
        options->files[state->arg_num] = text;
    else if (key == ARGP_KEY_ARG || (key == ARGP_KEY_END && state->arg_num < RUN_COUNT))
        option_error(state, "name two recordings: the one before, and the one after");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options = flags,
    .parser = parse_flag,
    .args_doc = "FILE FILE",
    .doc = "Did the tuning help? Sets two recordings side by side, before and after, and marks "
           "the differences that are within noise."
           "\vExamples:\n"
           "  whylat diff before.wlr after.wlr\n"
           "  whylat diff a1.wlr b1.wlr --also-before a2.wlr --also-after b2.wlr\n"
           "  whylat diff before.wlr after.wlr --threshold 50us --json -",
    .children = (const struct argp_child[]){{.argp = &output_argp_diff}, {0}},
};

static int spare_inputs(const struct diff_options *options)
{
    int error = 0;

    for (int run = 0; run < RUN_COUNT; run++) {
        error = error ?: output_paths_spare_input(options->outputs.paths, options->files[run]);
        vector_for_each (path, &options->repeats[run])
            error = error ?: output_paths_spare_input(options->outputs.paths, *path);
    }
    return error;
}

int command_diff(int argc, char **argv)
{
    struct diff_options options = {0};
    int status = argp_parse(&parser, argc, argv, 0, NULL, &options)
                     ? EXIT_USAGE
                     : output_exit_status(spare_inputs(&options) ?: diff_recordings(&options));

    for (int run = 0; run < RUN_COUNT; run++)
        vector_free(&options.repeats[run]);
    return status;
}
