#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "commands/profile/profiling.h"
#include "flags/child_options.h"
#include "flags/commands.h"
#include "flags/options.h"
#include "flags/output_options.h"
#include "host/pmu_parse.h"
#include "host/small_file.h"

#define DEFAULT_MIN_LATENCY 30
#define DEFAULT_FUNCTIONS_LISTED 3

enum {
    KEY_CPU = 0x100,
    KEY_FIXED_PERIOD,
    KEY_MEM,
    KEY_MIN_LATENCY,
    KEY_NO_COUNTERS,
    KEY_RING_SIZE,
    KEY_BY,
    KEY_ROWS,
    KEY_ANNOTATE,
};

struct arguments {
    struct profiling_options profiling;
    struct outputs_options outputs;
    struct pmu_events events;
    bool samples_loads;
    uint64_t min_latency;
    unsigned views;
    uint64_t rows;
};

static const struct argp_option options[] = {
    {.doc = "What to sample:", .group = 1},
    {"cpu", KEY_CPU, "LIST", 0, "Whatever runs on these CPUs; a command then only sets the time",
     0},
    {"all", 'a', NULL, 0, "Whatever runs on any CPU", 0},
    {"duration", 'D', "TIME", 0, "Stop after this long, as in 10s", 0},
    {.doc = "Events:", .group = 2},
    {"event", 'e', "EVENT", 0,
     "By perf's or libpfm4's name, PMU/TERMS/, rNNN or mem:ADDRESS; up to 8 (default cycles, else "
     "cpu-clock)",
     0},
    {"period", 'c', "N", 0, "Sample about every Nth event", 0},
    {"rate", 'F', "HZ", 0, "Take about HZ samples a second (default 4000; with -g 1000)", 0},
    {"fixed-period", KEY_FIXED_PERIOD, NULL, 0, "Do not vary the period; it may lock onto a loop",
     0},
    {"mem", KEY_MEM, NULL, 0, "Sample loads, with their memory level and latency (PEBS or IBS)", 0},
    {"min-latency", KEY_MIN_LATENCY, "CYCLES", 0, "As --mem, for loads this slow (default 30)", 0},
    {"stacks", 'g', NULL, 0, "Record the callers of each sample", 0},
    {"no-counters", KEY_NO_COUNTERS, NULL, 0, "Do not count clock speed and stalls meanwhile", 0},
    {"ring-size", KEY_RING_SIZE, "BYTES", 0, "The size of each CPU's ring buffer", 0},
    {.doc = "Tables:", .group = 3},
    {"by", KEY_BY, "address|function|object|line|process|data", 0,
     "The tables to show, joined by commas (default address,function)", 0},
    {"rows", KEY_ROWS, "N", 0, "The rows of each table in the text (default 15)", 0},
    {"annotate", KEY_ANNOTATE, "N", OPTION_ARG_OPTIONAL,
     "Disassemble the N hottest functions, with counts (default 3)", 0},
    {0},
};

static unsigned parse_views(struct argp_state *state, char *text)
{
    static const char *const names[VIEW_COUNT + 1] = {"address", "function", "object",
                                                      "line",    "process",  "data"};
    unsigned views = 0;

    for (const char *name; (name = strsep(&text, ","));)
        views |= 1U << option_choice(state, "--by", name, names);
    return views;
}

static void complete(struct argp_state *state, struct arguments *arguments)
{
    struct profiling_options *profiling = &arguments->profiling;
    struct sample_request *request = &profiling->sampler.request;
    bool on_cpus = cpu_mask_count(&profiling->cpus) > 0;

    if (!on_cpus && !profiling->child.argv && !profiling->child.pid)
        option_error(state, "say what to profile: -- COMMAND, -p PID, --cpu LIST or -a");
    if (on_cpus && profiling->child.pid)
        option_error(state, "give -p or CPUs, not both");
    if (request->period && request->frequency)
        option_error(state, "give -c or -F, not both");
    if (arguments->samples_loads && arguments->events.count == PROFILE_MAX_EVENTS)
        option_error(state, "--mem is one event more, and at most %d fit", PROFILE_MAX_EVENTS);
    if (!arguments->views)
        arguments->views = 1U << VIEW_ADDRESS | (on_cpus ? 1U << VIEW_PROCESS : 0) |
                           1U << (arguments->samples_loads ? VIEW_DATA : VIEW_FUNCTION);
    request->stacks |= arguments->outputs.paths[OUTPUT_FOLDED] != NULL;
    request->data_addresses = arguments->views & 1U << VIEW_DATA;
    profiling->sampler.events = &arguments->events;
    profiling->wishes.stacks = request->stacks;
    profiling->wishes.data = request->data_addresses;
    profiling->wishes.lines = arguments->views & 1U << VIEW_LINE;
    profiling->child.stdout_to_stderr = outputs_take_stdout(&arguments->outputs);
}

static error_t parse_event_option(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct sampler_options *sampler = &arguments->profiling.sampler;
    struct failure failure = {0};

    switch (key) {
    case 'e':
        if (pmu_events_parse(PMU_DEVICES, text, &arguments->events, &failure))
            option_error(state, "%s", failure.text);
        return 0;
    case 'c':
        sampler->request.period = option_number(state, "-c", text, 1, INT64_MAX / 2);
        return 0;
    case 'F':
        sampler->request.frequency = option_number(state, "-F", text, 1, INT32_MAX);
        return 0;
    case KEY_FIXED_PERIOD:
        sampler->request.fixed_period = true;
        return 0;
    case KEY_MIN_LATENCY:
        arguments->min_latency = option_number(state, "--min-latency", text, 0, UINT16_MAX);
        arguments->samples_loads = true;
        return 0;
    case KEY_MEM:
        arguments->samples_loads = true;
        return 0;
    case 'g':
        sampler->request.stacks = true;
        return 0;
    case KEY_NO_COUNTERS:
        arguments->profiling.no_counters = true;
        return 0;
    case KEY_RING_SIZE:
        sampler->ring_bytes = option_bytes(state, "--ring-size", text, 4096, 1U << 30);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct profiling_options *profiling = &arguments->profiling;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &profiling->child;
        state->child_inputs[1] = &arguments->outputs;
        return 0;
    case KEY_CPU:
        option_cpus(state, "--cpu", text, &profiling->cpus);
        return 0;
    case 'a':
        if (small_file_cpus(&profiling->cpus, "/sys/devices/system/cpu/online"))
            option_error(state, "-a needs /sys to list the CPUs; name them with --cpu");
        return 0;
    case 'D':
        profiling->duration_ns = option_duration(state, "-D", text, NS_PER_SECOND);
        return 0;
    case KEY_BY:
        arguments->views |= parse_views(state, text);
        return 0;
    case KEY_ROWS:
        arguments->rows = option_number(state, "--rows", text, 1, INT32_MAX);
        return 0;
    case KEY_ANNOTATE:
        profiling->wishes.functions_to_list =
            text ? option_number(state, "--annotate", text, 1, 1000) : DEFAULT_FUNCTIONS_LISTED;
        return 0;
    case ARGP_KEY_END:
        complete(state, arguments);
        return 0;
    default:
        return parse_event_option(key, text, state);
    }
}

static const struct argp parser = {
    .options = options,
    .parser = parse_option,
    .args_doc = "-- COMMAND...\n-p PID\n--cpu LIST",
    .doc = "Makes a histogram of sampled instruction addresses, with names.\v"
           "Examples:\n"
           "  sudo whylat profile -- ./server --port 9000\n"
           "  sudo whylat profile -p 4411 -D 10s --by function,line --annotate\n"
           "  sudo whylat profile --cpu 3 --folded stacks.txt\n"
           "  sudo whylat profile --mem --min-latency 100 -p 4411\n"
           "  sudo whylat profile -e page-faults --by address,data -- ./server",
    .children = (const struct argp_child[]){{&child_argp, 0, NULL, 1},
                                            {&output_argp_profile, 0, NULL, 4},
                                            {0}},
};

static int add_load_event(struct arguments *arguments)
{
    struct pmu_events *events = &arguments->events;
    struct failure failure = {0};

    pmu_event_for_loads(PMU_DEVICES, arguments->min_latency, &events->list[events->count++],
                        &failure);
    return failure_log(&failure);
}

static int measure(const struct arguments *arguments, struct outputs *outputs, int *child_status)
{
    const struct feed *feed = outputs_feed(outputs);

    return feed_fact(feed, PARTICIPANT_LOCAL, FACT_PROFILE_VIEWS, "%u", arguments->views)
               ?: feed_fact(feed, PARTICIPANT_LOCAL, FACT_PROFILE_ROWS, "%u", (unsigned)arguments->rows)
               ?: profiling_run(&arguments->profiling, feed, child_status)
                  ?: outputs_finish(outputs);
}

int command_profile(int argc, char **argv)
{
    struct arguments arguments = {.outputs.command = "profile",
                                  .min_latency = DEFAULT_MIN_LATENCY,
                                  .rows = PROFILE_DEFAULT_ROWS};
    struct outputs *outputs = NULL;
    int child_status = 0;

    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &arguments);
    int outcome = arguments.samples_loads ? add_load_event(&arguments) : 0;
    if (!outcome)
        outcome = outputs_open(&arguments.outputs, &outputs);
    if (!outcome)
        outcome = measure(&arguments, outputs, &child_status);
    outputs_free(outputs);
    return child_status ?: output_exit_status(outcome);
}
