#include "flags/commands.h"
#include "flags/options.h"
#include "flags/run_on_terminal.h"
#include "loop/engine_table.h"

enum {
    KEY_PEER_CPU = 0x3100,
    KEY_LOAD,
};

static void check(struct argp_state *state, struct loop_flags *flags)
{
    const struct run_settings *settings = &flags->run.settings;

    if (settings->perftest && !settings->host)
        option_error(state, "--perftest needs the HOST where perftest's server waits");
    if (settings->perftest && settings->peer_cpu != RUN_ANY_CPU)
        option_error(state, "--peer-cpu cannot move perftest; start that under taskset");
    if (!settings->port)
        option_error(state, "-p takes the port that the server printed, from 1 to 65535");
    loop_flags_complete(state, flags);
    if (flags->run.has_load && (settings->perftest || flags->all_sizes))
        option_error(state, "--load needs one size, and whylat at both ends; leave out %s",
                     flags->all_sizes ? "-a" : "--perftest");
    if (flags->run.has_load && settings->engine && !settings->engine->choose_load)
        option_error(state, "--load needs a link: an active RDMA port, or --transport tcp or udp");
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    struct loop_flags *flags = state->input;
    struct run_settings *settings = &flags->run.settings;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = flags;
        return 0;
    case KEY_PEER_CPU:
        settings->peer_cpu = (int)option_number(state, "--peer-cpu", text, 0, CPU_MASK_LIMIT - 1);
        return 0;
    case KEY_LOAD:
        flags->run.has_load = true;
        return 0;
    case ARGP_KEY_ARG:
        if (settings->host || !text[0])
            option_error(state, "run takes one HOST, a name or an address; '%s' is one too many",
                         text);
        settings->host = text;
        return 0;
    case ARGP_KEY_END:
        check(state, flags);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option options[] = {
    {"peer-cpu", KEY_PEER_CPU, "N", 0, "The CPU of the other end's loop", LOOP_FLAGS_GROUP},
    {"load", KEY_LOAD, NULL, 0, "Measure twice: idle, and beside a flow that fills the link",
     LOOP_FLAGS_GROUP},
    {0},
};

static const struct argp argp = {
    .options = options,
    .parser = parse_flag,
    .args_doc = "[HOST]",
    .doc =
        "Runs a latency loop against 'whylat serve' on HOST, or with both ends on this host, and "
        "says why each slow iteration was slow. Times are whole round trips.\v"
        "Examples:\n"
        "  sudo whylat run\n"
        "  sudo whylat run node2 --token TOKEN -n 1000000 --cpu 3\n"
        "  sudo whylat run node2 --op send -s 4096 -D 60 --record send.wlr\n"
        "  sudo whylat run --transport spin --cpu 3 --fail-above max=20us",
    .children = (const struct argp_child[]){{.argp = &loop_flags_argp}, {0}},
};

int command_run(int argc, char **argv)
{
    struct loop_flags flags = {0};

    argp_parse(&argp, argc, argv, 0, NULL, &flags);
    return measure_and_report(&flags);
}
