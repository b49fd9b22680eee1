#include "flags/loop_flags.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/log.h"
#include "base/text.h"
#include "flags/options.h"
#include "flags/output_options.h"
#include "flags/sample_options.h"
#include "flags/tracer_options.h"
#include "host/topology.h"
#include "loop/engine_table.h"

#define DEFAULT_DURATION_NS (3 * NS_PER_SECOND)
#define DEFAULT_INTERVAL_NS NS_PER_MS
#define ITERATIONS_PER_SIZE 1000
#define SHORTEST_TIMEOUT_NS (100 * NS_PER_MS)
#define LONGEST_DURATION_NS (10ULL * 365 * 24 * 3600 * NS_PER_SECOND)

enum {
    KEY_OPERATION = 0x3000,
    KEY_CPU,
    KEY_THRESHOLD,
    KEY_INTERVAL,
    KEY_TIMEOUT,
    KEY_TOKEN,
    KEY_NO_TRACE,
    KEY_VERBOSE,
};

static uint64_t bounded_duration(struct argp_state *state, const char *flag, const char *text,
                                 uint64_t bare_unit_ns, uint64_t limit_ns)
{
    uint64_t ns = option_duration(state, flag, text, bare_unit_ns);

    if (ns > limit_ns)
        option_error(state, "%s takes at most %llu h, not '%s'", flag,
                     limit_ns / (3600 * NS_PER_SECOND), text);
    return ns;
}

static void set_token(struct argp_state *state, const char *source, const char *text)
{
    struct loop_flags *flags = state->input;

    if (!text[0] || strlen(text) >= sizeof(flags->token))
        option_error(state, "%s takes 1 to %zu characters", source, sizeof(flags->token) - 1);
    text_copy(flags->token, sizeof(flags->token), text);
    flags->run.settings.token = flags->token;
}

static void set_cpus(struct argp_state *state, const char *text)
{
    struct run_options *run = &((struct loop_flags *)state->input)->run;
    struct topology topology;

    run->cpus = (struct cpu_mask){0};
    if (strcasecmp(text, "all") == 0 && topology_read(NULL, &topology) == 0)
        run->cpus = topology.reachable;
    else if (text[0] && strpbrk(text + 1, ",-"))
        option_cpus(state, "--cpu", text, &run->cpus);
    else
        cpu_mask_add(&run->cpus, (int)option_number(state, "--cpu", text, 0, CPU_MASK_LIMIT - 1));
    run->settings.cpu = cpu_mask_next(&run->cpus, -1);
}

static error_t parse_client_flag(int key, const char *text, struct argp_state *state)
{
    struct loop_flags *flags = state->input;
    struct run_settings *settings = &flags->run.settings;

    switch (key) {
    case KEY_OPERATION:
        settings->operation =
            option_choice(state, flags->client_flag = "--op", text, operation_names);
        settings->operation_given = true;
        return 0;
    case 'n':
        settings->iterations = option_number(state, flags->client_flag = "-n", text, 1, INT64_MAX);
        return 0;
    case 'D':
        settings->duration_ns =
            bounded_duration(state, "-D", text, NS_PER_SECOND, LONGEST_DURATION_NS);
        return 0;
    case 's':
        settings->first_bytes = settings->last_bytes =
            option_bytes(state, flags->client_flag = "-s", text, 1, RUN_MESSAGE_LIMIT);
        flags->size_given = true;
        return 0;
    case 'a':
        flags->client_flag = "-a";
        flags->all_sizes = true;
        return 0;
    case KEY_THRESHOLD:
        settings->threshold_ns = bounded_duration(state, flags->client_flag = "--threshold", text,
                                                  0, MESSAGE_MAX_WAIT_NS);
        return 0;
    case KEY_INTERVAL:
        settings->interval_ns = bounded_duration(state, flags->client_flag = "--interval", text, 0,
                                                 MESSAGE_MAX_WAIT_NS);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void initialise(struct argp_state *state)
{
    struct loop_flags *flags = state->input;

    flags->run.settings = run_settings_default();
    flags->run.trace = true;
    state->child_inputs[0] = &flags->run.tracer;
    state->child_inputs[1] = &flags->outputs;
    state->child_inputs[2] = &flags->run.settings;
    flags->verbs.settings = &flags->run.settings;
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    struct loop_flags *flags = state->input;
    struct run_settings *settings = &flags->run.settings;
    const char *variable = getenv(TOKEN_VARIABLE);

    switch (key) {
    case ARGP_KEY_INIT:
        initialise(state);
        return 0;
    case KEY_CPU:
        set_cpus(state, text);
        return 0;
    case 'p':
        settings->port = (uint16_t)option_number(state, "-p", text, 0, UINT16_MAX);
        return 0;
    case KEY_TIMEOUT:
        settings->timeout_ns =
            bounded_duration(state, "--timeout", text, NS_PER_SECOND, MESSAGE_MAX_WAIT_NS);
        if (settings->timeout_ns < SHORTEST_TIMEOUT_NS)
            option_error(state, "--timeout takes at least 100ms, not '%s'", text);
        return 0;
    case KEY_TOKEN:
        set_token(state, "--token", text);
        memset(text, 'x', strlen(text)); /* hides it from ps */
        return 0;
    case KEY_NO_TRACE:
        flags->run.trace = false;
        return 0;
    case KEY_VERBOSE:
        log_set_verbose(true);
        return 0;
    case ARGP_KEY_END:
        if (!settings->token && variable && variable[0])
            set_token(state, TOKEN_VARIABLE, variable);
        if (cpu_mask_count(&flags->run.cpus) > 1 &&
            !(settings->engine && settings->engine->flags & ENGINE_ALONE))
            option_error(state, "--cpu takes several CPUs only with --transport timer or spin");
        return 0;
    default:
        return parse_client_flag(key, text, state);
    }
}

static struct engine_needs needs_of(const struct loop_flags *flags)
{
    const struct run_settings *settings = &flags->run.settings;

    return (struct engine_needs){
        .flags = (settings->operation_given ? ENGINE_HAS_OPERATIONS : 0) |
                 (flags->all_sizes ? ENGINE_HAS_SIZES : 0),
        .message_bytes = flags->size_given ? settings->first_bytes : 0,
        .options = settings->engine_settings.owner,
        .perftest = settings->perftest,
    };
}

static void check_engine(struct argp_state *state, const struct run_settings *settings,
                         const struct engine_needs *needs, const struct engine_type *fitting)
{
    const struct engine_type *engine = settings->engine;

    if (!engine_meets(engine, needs))
        option_error(state,
                     "--transport %s does not take the operation, size or device flags that were "
                     "given; leave them out, or use --transport %s",
                     engine->name, fitting->name);
    if (engine->flags & ENGINE_ALONE && (settings->host || settings->peer_cpu != RUN_ANY_CPU))
        option_error(state, "--transport %s is one thread; leave out HOST and --peer-cpu",
                     engine->name);
    if (engine->flags & ENGINE_NEVER_PAUSES && settings->interval_ns)
        option_error(state, "--transport %s never pauses; leave out --interval", engine->name);
}

static void settle_engine(struct argp_state *state, struct loop_flags *flags)
{
    struct run_settings *settings = &flags->run.settings;
    const struct engine_needs needs = needs_of(flags);
    const struct engine_type *fitting = engine_choose(&needs);

    if (!fitting)
        option_error(state, "no transport takes all of these flags; --help says whose they are");
    if (!settings->engine) {
        /* Only the connection tells whether HOST is this host. */
        if (fitting->flags & ENGINE_ONE_HOST && settings->host)
            return;
        settings->engine = fitting;
        flags->fallback_note = fitting->fallback_note;
    }
    check_engine(state, settings, &needs, fitting);
    engine_adopt(settings, settings->engine);
    if (settings->engine->flags & ENGINE_ALWAYS_PAUSES && !settings->interval_ns)
        settings->interval_ns = DEFAULT_INTERVAL_NS;
}

static void settle_sizes(struct argp_state *state, struct loop_flags *flags)
{
    struct run_settings *settings = &flags->run.settings;

    if (flags->all_sizes && flags->size_given)
        option_error(state, "-a measures every size; give either -a or -s");
    if (flags->all_sizes)
        settings->last_bytes = RUN_ALL_SIZES_LIMIT;
    if (settings->operation != OPERATION_ATOMIC)
        return;
    if (flags->all_sizes || (flags->size_given && settings->first_bytes != RUN_ATOMIC_BYTES))
        option_error(state, "an atomic operation is always %d bytes; leave out -s and -a",
                     RUN_ATOMIC_BYTES);
    settings->first_bytes = settings->last_bytes = RUN_ATOMIC_BYTES;
}

void loop_flags_complete(struct argp_state *state, struct loop_flags *flags)
{
    struct run_settings *settings = &flags->run.settings;

    settle_engine(state, flags);
    settle_sizes(state, flags);
    if (settings->iterations || settings->duration_ns)
        return;
    if (flags->all_sizes)
        settings->iterations = ITERATIONS_PER_SIZE;
    else
        settings->duration_ns = DEFAULT_DURATION_NS;
}

static const struct argp_option options[] = {
    {.doc = "The loop:", .group = LOOP_FLAGS_GROUP},
    {"op", KEY_OPERATION, "write|send|read|atomic", 0, "The RDMA operation (default write)", 0},
    {"iters", 'n', "N", 0, "Measure N iterations of each size", 0},
    {"duration", 'D', "SECONDS", 0,
     "Measure each size this long, as in 10 or 500ms (default 3; with -a, 1000 iterations)", 0},
    {"size", 's', "BYTES", 0, "The message size (default 2)", 0},
    {"all", 'a', NULL, 0, "Every size from 2 bytes to 8 MiB", 0},
    {"cpu", KEY_CPU, "N", 0,
     "The CPU of this end's loop (default: the quietest); for timer and spin also a list, or all",
     0},
    {"threshold", KEY_THRESHOLD, "TIME", 0,
     "Explain iterations longer than this, as in 5us (default: from the warm-up)", 0},
    {"interval", KEY_INTERVAL, "TIME", 0,
     "Post on a schedule, and count from each due time (default: back to back; for timer, 1ms)", 0},
    {"port", 'p', "PORT", 0, "The server's TCP port (default 18515)", 0},
    {"token", KEY_TOKEN, "TOKEN", 0,
     "The secret for which a server gives its kernel's events (default: $" TOKEN_VARIABLE ")", 0},
    {"timeout", KEY_TIMEOUT, "SECONDS", 0, "Give up on a peer that is silent this long (default 5)",
     0},
    {"no-trace", KEY_NO_TRACE, NULL, 0, "Measure latency alone, and load no BPF program",
     TRACER_OPTIONS_GROUP},
    {"verbose", KEY_VERBOSE, NULL, 0, "Log details, libbpf's among them", -1},
    {0},
};

static error_t parse_run_flag(int key, char *text, struct argp_state *state)
{
    struct loop_flags *flags = state->input;

    if (key == ARGP_KEY_INIT) {
        state->child_inputs[3] = &flags->run.sampling;
        state->child_inputs[4] = &flags->verbs;
    }
    return parse_flag(key, text, state);
}

const struct argp loop_flags_argp = {
    .options = options,
    .parser = parse_run_flag,
    .children = (const struct argp_child[]){{.argp = &tracer_options_argp},
                                            {.argp = &output_argp_latency},
                                            {.argp = &engine_flags_argp},
                                            {.argp = &sample_options_argp},
                                            {.argp = &verbs_options_argp},
                                            {0}},
};

const struct argp loop_flags_mesh_argp = {
    .options = options,
    .parser = parse_flag,
    .children = (const struct argp_child[]){{.argp = &tracer_options_argp},
                                            {.argp = &output_argp_mesh},
                                            {.argp = &engine_flags_argp},
                                            {0}},
};

int loop_flags_make_token(struct loop_flags *flags)
{
    uint64_t bits[2];

    if (flags->run.settings.token)
        return 0;
    if (getrandom(bits, sizeof(bits), 0) != sizeof(bits))
        return log_failure(-errno, "cannot make a token: %s; set " TOKEN_VARIABLE, strerror(errno));
    snprintf(flags->token, sizeof(flags->token), "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    flags->run.settings.token = flags->token;
    return 0;
}
