#include "commands/watch/probe_options.h"

#include "base/clock.h"
#include "flags/loop_flags.h"
#include "flags/options.h"

#define DEFAULT_INTERVAL_NS (10 * NS_PER_MS)
#define RING_BYTES (512U << 10)

static void check(struct argp_state *state, struct loop_flags *flags)
{
    struct run_settings *settings = &flags->run.settings;

    for (int format = 0; format < OUTPUT_FORMAT_COUNT; format++)
        if (flags->outputs.paths[format])
            option_error(state, "%s is not the probe's; the outputs of watch go before '--'",
                         output_flag(format));
    if (settings->iterations || settings->duration_ns || flags->all_sizes || settings->perftest ||
        flags->outputs.budgets.count)
        option_error(state, "a probe measures one size against 'whylat serve', without an end; "
                            "leave out -n, -D, -a, --perftest and --fail-above");
    settings->interval_ns = settings->interval_ns ?: DEFAULT_INTERVAL_NS;
    flags->run.counts_from_post = true; /* the totals of watch count each delay once */
    loop_flags_complete(state, flags);
    settings->duration_ns = 0;
}

struct probe_flags {
    struct loop_flags loop;
    const char *host;
};

static error_t parse_flag(int key, UNUSED char *text, struct argp_state *state)
{
    struct probe_flags *flags = state->input;

    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &flags->loop;
    } else if (key == ARGP_KEY_END) {
        flags->loop.run.settings.host = flags->host;
        check(state, &flags->loop);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

void watch_probe_parse(const char *host, int argc, char **argv, struct watch_options *options)
{
    static struct probe_flags flags; /* the settings point into it */
    const struct argp parser = {
        .parser = parse_flag,
        .children = (const struct argp_child[]){{.argp = &loop_flags_argp}, {0}},
    };

    flags.host = host;
    flags.loop.run.tracer = options->tracer;
    flags.loop.run.tracer.ring_bytes = options->tracer.ring_bytes ?: RING_BYTES;
    argv[0] = "whylat watch --probe HOST --";
    argp_parse(&parser, argc, argv, 0, NULL, &flags);
    options->probe = flags.loop.run;
    options->probe.settings.threshold_ns =
        options->probe.settings.threshold_ns ?: options->threshold_ns;
}
