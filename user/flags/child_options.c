#include "flags/child_options.h"

#include "flags/options.h"

enum {
    KEY_USER = 0x4300
};

static const struct argp_option flags[] = {
    {"pid", 'p', "PID", 0, "Measure a running process, until it ends or Ctrl-C", 0},
    {"user", KEY_USER, "USER", 0,
     "Run the command as USER (default: whoever called sudo; 'root' keeps root)", 0},
    {0},
};

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    struct child_options *options = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        inheritance_capture(&options->inheritance);
        return 0;
    case 'p':
        if (options->pid)
            option_error(state, "-p takes one process");
        options->pid = option_pid(state, "-p", text);
        return 0;
    case KEY_USER:
        options->user = text;
        return 0;
    case ARGP_KEY_ARG:
        options->argv = &state->argv[state->next - 1];
        state->next = state->argc;
        return 0;
    case ARGP_KEY_END:
        if (options->argv && options->pid)
            option_error(state, "give a command or -p PID, not both");
        if (options->user && !options->argv)
            option_error(state, "--user applies only to a command that whylat starts");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp child_argp = {.options = flags, .parser = parse_flag};
