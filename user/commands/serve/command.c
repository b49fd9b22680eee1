#include "measure/serve/serve.h"

#include <signal.h>

#include "base/log.h"
#include "commands/serve/client_command.h"
#include "flags/commands.h"
#include "flags/options.h"
#include "flags/run_on_terminal.h"
#include "host/stop_signal.h"
#include "host/tcp.h"
#include "loop/engine_table.h"
#include "measure/placement.h"

enum {
    KEY_LISTEN = 0x3100,
    KEY_ONCE,
};

struct serve_flags {
    struct loop_flags loop;
    bool once;
};

static const char *flag_of_the_client(const struct loop_flags *flags)
{
    for (int format = 0; format < OUTPUT_FORMAT_COUNT; format++)
        if (flags->outputs.paths[format])
            return output_flag(format);
    if (flags->verbs.client_flag)
        return flags->verbs.client_flag;
    if (flags->outputs.budgets.count)
        return "--fail-above";
    return flags->run.sampling.enabled ? "--sample" : flags->client_flag;
}

static void check(struct argp_state *state, struct loop_flags *flags)
{
    struct run_settings *settings = &flags->run.settings;

    settings->listens = true;
    if (settings->engine && settings->engine->flags & ENGINE_ALONE)
        option_error(state, "--transport %s has no other end; use 'whylat run --transport %s'",
                     settings->engine->name, settings->engine->name);
    if (settings->perftest)
        loop_flags_complete(state, flags);
    else if (flag_of_the_client(flags))
        option_error(state, "%s is the client's to give; serve takes it only with --perftest",
                     flag_of_the_client(flags));
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    struct serve_flags *flags = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &flags->loop;
        return 0;
    case KEY_LISTEN:
        flags->loop.run.settings.host = text;
        return 0;
    case KEY_ONCE:
        flags->once = true;
        return 0;
    case ARGP_KEY_ARG:
        option_error(state, "serve takes no HOST; to listen on one address, give --listen %s",
                     text);
    case ARGP_KEY_END:
        check(state, &flags->loop);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option options[] = {
    {"listen", KEY_LISTEN, "ADDRESS", 0, "Listen on this address only (default: all)",
     LOOP_FLAGS_GROUP},
    {"once", KEY_ONCE, NULL, 0, "Exit after one client, with status 1 if its run failed",
     LOOP_FLAGS_GROUP},
    {0},
};

static const struct argp argp = {
    .options = options,
    .parser = parse_flag,
    .doc =
        "The other end of 'whylat run HOST'. It prints the command for the client, and serves one "
        "client at a time until Ctrl-C, or for as long as -D says. The client chooses the "
        "operation, sizes and length, and "
        "gets the report; those flags and the output flags apply here only with --perftest.\v"
        "Examples:\n"
        "  sudo whylat serve\n"
        "  sudo whylat serve --listen 192.0.2.2 --cpu 5 --once\n"
        "  sudo whylat serve --perftest --op send -n 100000",
    .children = (const struct argp_child[]){{.argp = &loop_flags_argp}, {0}},
};

/* A bad --cpu should fail now, and not at the first client. */
static int check_cpu(const struct run_settings *settings)
{
    struct failure failure = {0};
    struct placement placement;

    if (placement_open(&placement, -1, &failure) == 0)
        placement_take(&placement, settings->cpu, "--cpu", &failure);
    return failure.error ? log_failure(failure.error, "%s", failure.text) : 0;
}

static int listen_and_serve(struct serve_flags *flags)
{
    struct run_options *run = &flags->loop.run;
    bool token_is_new = !run->settings.token;
    struct failure failure = {0};

    if (check_cpu(&run->settings) || loop_flags_make_token(&flags->loop))
        return EXIT_FAILED;
    struct serve_options server = {.settings = run->settings,
                                   .trace = run->trace,
                                   .tracer = run->tracer,
                                   .once = flags->once,
                                   .limit_ns = run->settings.duration_ns};
    int error = failure_check(&failure, tls_key_of_token(run->settings.token, &server.key),
                              "make a key from the token");
    int listener = error ?: tcp_listen(run->settings.host, run->settings.port, &failure);

    if (failure_log(&failure))
        return EXIT_FAILED;
    stop_signal_install();
    signal(SIGPIPE, SIG_IGN); /* whoever read the client's command may be gone */
    client_command_print(&flags->loop, token_is_new, listener);
    return serve(&server, listener) ? EXIT_FAILED : EXIT_FINE;
}

int command_serve(int argc, char **argv)
{
    struct serve_flags flags = {0};

    argp_parse(&argp, argc, argv, 0, NULL, &flags);
    return flags.loop.run.settings.perftest ? measure_and_report(&flags.loop)
                                            : listen_and_serve(&flags);
}
