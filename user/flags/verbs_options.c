#include "flags/verbs_options.h"

#include <errno.h>
#include <strings.h>

#include "base/clock.h"
#include "base/log.h"
#include "flags/options.h"
#include "flags/perftest_flags.h"
#include "loop/engines/verbs/verbs_address.h"

#define FLAGS_GROUP 2
#define PERFTEST_ITERATIONS 1000
#define PERFTEST_FEWEST_ITERATIONS 5
#define MOST_LISTED_ITERATIONS 100000000

enum {
    KEY_TRAFFIC_CLASS = 0x6000,
    KEY_IPV6,
    KEY_PKEY_INDEX,
    KEY_LATENCY_GAP,
    KEY_PERFTEST,
    KEY_FORMAT,
};

static const struct argp_option flags[] = {
    {.doc = "Verbs, with perftest's meanings:", .group = FLAGS_GROUP},
    {"ib-dev", 'd', "DEVICE", 0, "The RDMA device (default: the likeliest to reach the peer)", 0},
    {"ib-port", 'i', "N", 0, "Its port (default: an active one)", 0},
    {"gid-index", 'x', "N", 0, "The GID (default: a routable RoCE v2 one; none on InfiniBand)", 0},
    {"ipv6", KEY_IPV6, NULL, 0, "Prefer an IPv6 GID", 0},
    {"mtu", 'm', "BYTES", 0, "The largest MTU to use (default: the smaller port's)", 0},
    {"inline_size", 'I', "BYTES", 0, "Send messages up to this size inline (default: 220)", 0},
    {"connection", 'c', "RC|UC|UD", 0, "UC has write and send, UD only send (default: RC)", 0},
    {"rdma_cm", 'R', NULL, 0, "Connect through rdma_cm", 0},
    {"events", 'e', NULL, 0, "Sleep until a completion event; not for writes", 0},
    {"vector", 'X', "N", 0, "The completion vector for -e (default: 0)", 0},
    {"qp-timeout", 'u', "N", 0, "Retransmit after 4.096 us x 2^N (default: 14)", 0},
    {"sl", 'S', "N", 0, "The service level (default: 0)", 0},
    {"tclass", KEY_TRAFFIC_CLASS, "N", 0, "The traffic class, or with -R the type of service", 0},
    {"tos", 'T', NULL, OPTION_ALIAS, NULL, 0},
    {"hop_limit", 'L', "N", 0, "The hop limit (default: 64)", 0},
    {"pkey_index", KEY_PKEY_INDEX, "N", 0, "The partition key's index (default: 0)", 0},
    {"rx-depth", 'r', "N", 0, "Receives to keep posted (default: 16)", 0},
    {"atomic_type", 'A', "FETCH_AND_ADD|CMP_AND_SWAP", 0, "The atomic (default: the first)", 0},
    {"latency_gap", KEY_LATENCY_GAP, "US", 0, "Microseconds from one post to the next", 0},
    {"CPU-freq", 'F', NULL, 0, "Has no effect: times do not depend on the CPU's frequency", 0},
    {.doc = "In place of perftest:", .group = FLAGS_GROUP + 1},
    {"perftest", KEY_PERFTEST, NULL, 0,
     "The peer is ib_write_lat or a sibling, with the same operation, -n or -D, -s or -a, -c and "
     "-R",
     0},
    {"format", KEY_FORMAT, "text|perftest", 0,
     "perftest: print its table, and the explanation on stderr", 0},
    {"report-cycles", 'C', NULL, 0, "Print that table, in cycles", 0},
    {"report-histogram", 'H', NULL, 0, "Print that table, and every sample in order of size", 0},
    {"report-histogrm", 'H', NULL, OPTION_ALIAS | OPTION_HIDDEN, NULL,
     0}, /* as perftest parses it */
    {"report-unsorted", 'U', NULL, 0, "Print that table, and every sample in order of time", 0},
    {0},
};

static int parse_connection(struct argp_state *state, const char *text)
{
    static const char *const unsupported[] = {"XRC", "DC", "SRD", "RawEth"};

    for (size_t i = 0; i < ARRAY_SIZE(unsupported); i++) {
        if (strcasecmp(text, unsupported[i]) == 0)
            option_error(state, "perftest's -c %s is not supported: use RC, UC or UD",
                         unsupported[i]);
    }
    return option_choice(state, "-c", text, connection_names);
}

/* Returns false if `key` is no parameter's. */
static bool parse_parameter(int key, const char *value, struct argp_state *state, int *parameters)
{
    static const int keys[VERBS_PARAMETER_COUNT] = {
        [VERBS_CONNECTION] = 'c',    [VERBS_RDMA_CM] = 'R',
        [VERBS_EVENTS] = 'e',        [VERBS_ATOMIC_TYPE] = 'A',
        [VERBS_INLINE_BYTES] = 'I',  [VERBS_QP_TIMEOUT] = 'u',
        [VERBS_SERVICE_LEVEL] = 'S', [VERBS_TRAFFIC_CLASS] = KEY_TRAFFIC_CLASS,
        [VERBS_HOP_LIMIT] = 'L',     [VERBS_RECEIVE_DEPTH] = 'r',
    };

    for (int i = 0; i < VERBS_PARAMETER_COUNT; i++) {
        const struct verbs_parameter_info *info = &verbs_parameters[i];

        if (keys[i] != (key == 'T' ? KEY_TRAFFIC_CLASS : key))
            continue;
        if (i == VERBS_CONNECTION)
            parameters[i] = parse_connection(state, value);
        else if (i == VERBS_ATOMIC_TYPE)
            parameters[i] = option_choice(state, info->flag, value, atomic_type_names);
        else
            parameters[i] =
                value ? (int)option_number(state, info->flag, value, info->min, info->max) : 1;
        return true;
    }
    return false;
}

/* As parse_parameter, for all the flags that need the verbs transport. */
static bool parse_verbs_flag(int key, const char *value, struct argp_state *state,
                             struct verbs_options *options)
{
    struct verbs_settings *verbs = &options->verbs;

    switch (key) {
    case 'd':
        verbs->device = value;
        return true;
    case 'i':
        verbs->port = (int)option_number(state, "-i", value, 1, UINT8_MAX);
        return true;
    case 'x':
        verbs->gid_index = (int)option_number(state, "-x", value, 0, INT32_MAX);
        return true;
    case 'm':
        verbs->mtu_bytes = (int)option_bytes(state, "-m", value, 256, 4096);
        if (!verbs_is_mtu(verbs->mtu_bytes))
            option_error(state, "-m takes 256, 512, 1024, 2048 or 4096, not '%s'", value);
        return true;
    case 'X':
        verbs->completion_vector = (int)option_number(state, "-X", value, 0, UINT16_MAX);
        return true;
    case KEY_PKEY_INDEX:
        verbs->pkey_index = (int)option_number(state, "--pkey_index", value, 0, UINT16_MAX);
        return true;
    case KEY_IPV6:
        verbs->prefers_ipv6 = true;
        return true;
    case KEY_PERFTEST:
        options->settings->perftest = true;
        return true;
    default:
        return parse_parameter(key, value, state, verbs->parameters);
    }
}

/* Before the command's own defaults: argp ends the children first. */
static void set_defaults(struct verbs_options *options)
{
    struct run_settings *settings = options->settings;

    settings->device = options->verbs.device;
    if ((settings->perftest || options->prints_table) && !settings->iterations &&
        !settings->duration_ns)
        settings->iterations = PERFTEST_ITERATIONS;
    settings->keep_samples = options->output.lists_sorted || options->output.lists_unsorted;
}

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    static const char *const formats[] = {"text", "perftest", NULL};
    struct verbs_options *options = state->input;

    if (parse_verbs_flag(key, value, state, options)) {
        options->needs_verbs = true;
        return 0;
    }
    switch (key) {
    case ARGP_KEY_INIT:
        options->verbs = verbs_settings_default();
        options->settings->verbs = &options->verbs;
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
    const char *conflict = verbs_settings_conflict(&options->verbs, settings->operation);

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
    const char *conflict = conflict_of(options, outputs);

    if (conflict)
        return log_failure(-EINVAL, "%s", conflict);
    warn_of_route(&options->verbs);
    if (options->prints_table)
        perftest_output_attach(&options->output, settings, outputs, observer);
    return 0;
}
