#include "flags/verbs_options.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "flags/engine_flags.h"
#include "flags/options.h"
#include "flags/perftest_flags.h"
#include "loop/engines/verbs/verbs_settings.h"

#define PERFTEST_ITERATIONS 1000
#define PERFTEST_FEWEST_ITERATIONS 5
#define MOST_LISTED_ITERATIONS 100000000

enum {
    KEY_LATENCY_GAP = 0x6000,
    KEY_PERFTEST,
    KEY_FORMAT,
    KEY_OUTPUT,
};

static const struct argp_option flags[] = {
    {.doc = "In place of perftest:", .group = PERFTEST_FLAGS_GROUP},
    {"perftest", KEY_PERFTEST, NULL, 0,
     "The peer is ib_write_lat or a sibling, with the same operation, -n or -D, -s or -a, -c and "
     "-R",
     0},
    {"format", KEY_FORMAT, "text|perftest", 0,
     "perftest: print its table, and the explanation on stderr", 0},
    {"output", KEY_OUTPUT, "latency", 0, "Print only that table's mean, in microseconds", 0},
    {NULL, 'h', NULL, OPTION_HIDDEN, NULL, 0},
    {"latency_gap", KEY_LATENCY_GAP, "US", 0, "Microseconds from one post to the next", 0},
    {"CPU-freq", 'F', NULL, 0, "Has no effect: times do not depend on the CPU's frequency", 0},
    {"report-cycles", 'C', NULL, 0, "Print that table, in cycles", 0},
    {"report-histogram", 'H', NULL, 0, "Print that table, and every sample in order of size", 0},
    {"report-histogrm", 'H', NULL, OPTION_ALIAS | OPTION_HIDDEN, NULL,
     0}, /* as perftest parses it */
    {"report-unsorted", 'U', NULL, 0, "Print that table, and every sample in order of time", 0},
    {0},
};

/* Before the command's own defaults: argp ends the children first. */
static void set_defaults(struct verbs_options *options)
{
    struct run_settings *settings = options->settings;

    if ((settings->perftest || options->prints_table) && !settings->iterations &&
        !settings->duration_ns)
        settings->iterations = PERFTEST_ITERATIONS;
    settings->keep_samples = options->output.lists_sorted || options->output.lists_unsorted;
}

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    static const char *const formats[] = {"text", "perftest", NULL};
    struct verbs_options *options = state->input;

    switch (key) {
    case KEY_PERFTEST:
        options->settings->perftest = true;
        return 0;
    case 'F':
        return 0;
    case KEY_LATENCY_GAP:
        options->client_flag = "--latency_gap";
        options->settings->interval_ns =
            option_number(state, "--latency_gap", value, 0, INT32_MAX) * NS_PER_US;
        return 0;
    case KEY_FORMAT:
        options->client_flag = "--format";
        options->prints_table = option_choice(state, "--format", value, formats) == 1;
        return 0;
    case KEY_OUTPUT:
        option_choice(state, options->client_flag = "--output", value,
                      (const char *const[]){"latency", NULL});
        options->output.only_mean = options->prints_table = true;
        return 0;
    case 'h':
        argp_state_help(state, state->out_stream, ARGP_HELP_STD_HELP);
        return 0;
    case 'C':
    case 'H':
    case 'U':
        options->client_flag = "each of -C, -H and -U";
        options->output.in_cycles |= key == 'C';
        options->output.lists_sorted |= key == 'H';
        options->output.lists_unsorted |= key == 'U';
        options->prints_table = true;
        return 0;
    case ARGP_KEY_END:
        set_defaults(options);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp verbs_options_argp = {
    .options = flags,
    .parser = parse_flag,
    .children = (const struct argp_child[]){{.argp = &perftest_flags_argp}, {0}},
};

static const char *perftest_conflict(const struct run_settings *settings)
{
    if (settings->iterations && settings->duration_ns)
        return "perftest takes -n or -D, not both";
    if (settings->duration_ns && settings->first_bytes != settings->last_bytes)
        return "perftest takes -a with -n, not with -D";
    if (settings->iterations && settings->iterations < PERFTEST_FEWEST_ITERATIONS)
        return "perftest takes a -n of at least 5";
    return NULL;
}

static const char *conflict_of(const struct verbs_options *options,
                               const struct outputs_options *outputs)
{
    const struct run_settings *settings = options->settings;
    const struct verbs_settings verbs = verbs_settings_of(settings);
    const char *conflict = verbs_settings_conflict(&verbs, settings->operation);

    if (settings->keep_samples &&
        (!settings->iterations || settings->iterations > MOST_LISTED_ITERATIONS))
        return "-H and -U keep every sample, so they need a -n of at most 100,000,000";
    if (options->prints_table && outputs_take_stdout(outputs))
        return "perftest's table and another format cannot both go to stdout; name a file";
    return !conflict && settings->perftest ? perftest_conflict(settings) : conflict;
}

static void warn_of_route(const struct verbs_settings *verbs)
{
    const int *given = verbs->parameters;

    if (verbs_parameter(verbs, VERBS_RDMA_CM) &&
        (verbs->mtu_bytes != VERBS_UNSET || verbs->pkey_index != VERBS_UNSET ||
         given[VERBS_SERVICE_LEVEL] != VERBS_UNSET || given[VERBS_HOP_LIMIT] != VERBS_UNSET))
        log_warning("with -R the route sets the MTU, service level, hop limit and partition, "
                    "not -m, -S, -L and --pkey_index");
}

int verbs_options_finish(struct verbs_options *options, struct outputs_options *outputs,
                         struct run_observer *observer)
{
    const struct run_settings *settings = options->settings;
    const struct verbs_settings verbs = verbs_settings_of(settings);
    const char *conflict = conflict_of(options, outputs);

    if (conflict)
        return log_failure(-EINVAL, "%s", conflict);
    warn_of_route(&verbs);
    if (options->prints_table)
        perftest_output_attach(&options->output, settings, outputs, observer);
    return 0;
}
