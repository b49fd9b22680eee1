#include <math.h>

#include "base/clock.h"
#include "commands/count/counting.h"
#include "flags/child_options.h"
#include "flags/commands.h"
#include "flags/options.h"
#include "flags/output_options.h"
#include "host/topology.h"

#define DEFAULT_TOP 12
#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)
#define SMALLEST_TABLE 16
#define LARGEST_TABLE (1 << 24)

/* Until it is calibrated: x86 PMUs are known to overcount by about one. */
#if defined(__x86_64__)
#define ASSUMED_OVERCOUNT OVERCOUNT_ONE
#else
#define ASSUMED_OVERCOUNT 0
#endif

enum {
    KEY_CGROUP = 0x100,
    KEY_PER_THREAD,
    KEY_PER_PROCESS,
    KEY_TIME,
    KEY_NO_SYSCALLS,
    KEY_VERIFY,
    KEY_CALIBRATE,
    KEY_OVERCOUNT,
    KEY_SORT,
    KEY_TOP,
    KEY_TABLE_SIZE,
};

static const struct argp_option flags[] = {
    {"all", 'a', NULL, 0, "Count every process; on a terminal, in a live view", 0},
    {"cpu", 'C', "LIST", 0, "Count whatever runs on these CPUs", 0},
    {"cgroup", KEY_CGROUP, "PATH", 0, "Count a version 2 cgroup and those below it", 0},
    {"duration", 'D', "TIME", 0, "Stop after this long, as in 10 or 500ms", 0},
    {"interval", 'I', "TIME", 0, "Also report every TIME, as in 1s", 0},
    {.doc = "What to count:", .group = 1},
    {"time", KEY_TIME, NULL, 0, "Measure how long the events took, too", 1},
    {"per-thread", KEY_PER_THREAD, NULL, 0, "Keep each thread apart", 1},
    {"no-syscalls", KEY_NO_SYSCALLS, NULL, 0,
     "Leave syscalls out: their hook slows every syscall of the host", 1},
    {"verify", KEY_VERIFY, NULL, 0, "Reconcile with /proc/interrupts, by row and CPU", 1},
    {"calibrate", KEY_CALIBRATE, NULL, 0,
     "Measure the instructions that this PMU adds per interrupt and fault", 1},
    {"overcount", KEY_OVERCOUNT, "I,F", 0, "Use the figures of an earlier --calibrate", 1},
    {"table-size", KEY_TABLE_SIZE, "N", 0,
     "Room for N pairs of a thread and an event (default 8192 a CPU, at least 65536)", 1},
    {.doc = "The text:", .group = 2},
    {"per-process", KEY_PER_PROCESS, NULL, 0, "Break each process down by source and name", 2},
    {"sort", KEY_SORT, "KEY", 0,
     "interrupts (default), softirqs, syscalls, faults, switches or cpu", 2},
    {"top", KEY_TOP, "N", 0, "Show N lines of each list (default 12; 0 for all)", 2},
    {0},
};

static void set_scope(struct argp_state *state, enum counter_scope scope)
{
    struct counter_options *counter = &((struct counting_options *)state->input)->counter;

    /* "-a -C 3" is how perf spells it. */
    if (scope == COUNTER_HOST && counter->scope == COUNTER_CPUS)
        return;
    if (counter->scope != COUNTER_FAMILY &&
        !(scope == COUNTER_CPUS && counter->scope == COUNTER_HOST))
        option_error(state, "give only one of -a, --cpu and --cgroup");
    counter->scope = scope;
}

static struct overcount parse_overcount(struct argp_state *state, const char *text)
{
    const double limit = (double)OVERCOUNT_LIMIT / OVERCOUNT_ONE;
    char *comma = NULL;
    char *end = NULL;
    double per_interrupt = strtod(text, &comma);
    double per_fault = comma != text && *comma == ',' ? strtod(comma + 1, &end) : NAN;

    if (!end || end == comma + 1 || *end || !(fabs(per_interrupt) <= limit) ||
        !(fabs(per_fault) <= limit))
        option_error(state,
                     "--overcount takes the instructions per interrupt and per fault, as in 1,1.5; "
                     "not '%s'",
                     text);
    return (struct overcount){llround(per_interrupt * OVERCOUNT_ONE),
                              llround(per_fault * OVERCOUNT_ONE)};
}

static void check_cpus(struct argp_state *state, const struct cpu_mask *cpus)
{
    struct topology topology;
    char online[128];

    if (topology_read_lists(NULL, &topology))
        return;
    cpu_mask_for_each (cpu, cpus)
        if (!cpu_mask_has(&topology.online, cpu))
            option_error(state, "--cpu: CPU %d is not online; this host has %s", cpu,
                         cpu_mask_format(&topology.online, online, sizeof(online)));
}

static void finish_options(struct argp_state *state, struct counting_options *options)
{
    if (!counting_has_target(options) && !options->calibrate)
        option_error(state, "say what to count: -- COMMAND, -p PID, --cgroup PATH or -a");
    if (options->child.pid && options->counter.scope != COUNTER_FAMILY)
        option_error(state, "-p does not go with -a, --cpu or --cgroup");
    if (options->interval_ns && options->interval_ns < SHORTEST_INTERVAL_NS)
        option_error(state, "-I takes 10ms or more");
    check_cpus(state, &options->counter.cpus);
    options->counter.timing = options->view.timed;
    options->counter.syscalls = !options->view.without_syscalls;
    options->child.stdout_to_stderr = outputs_take_stdout(&options->outputs);
}

static bool parse_view_flag(int key, char *text, struct argp_state *state, struct count_view *view)
{
    if (key == KEY_TIME)
        view->timed = true;
    else if (key == KEY_NO_SYSCALLS)
        view->without_syscalls = true;
    else if (key == KEY_PER_PROCESS)
        view->per_process = true;
    else if (key == KEY_SORT)
        view->order = option_choice(state, "--sort", text, count_order_names);
    else if (key == KEY_TOP)
        view->limit = option_number(state, "--top", text, 0, UINT32_MAX);
    else
        return false;
    return true;
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    struct counting_options *options = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->child;
        state->child_inputs[1] = &options->outputs;
        return 0;
    case 'a':
        set_scope(state, COUNTER_HOST);
        return 0;
    case 'C':
        set_scope(state, COUNTER_CPUS);
        option_cpus(state, "--cpu", text, &options->counter.cpus);
        return 0;
    case KEY_CGROUP:
        set_scope(state, COUNTER_CGROUP);
        options->counter.cgroup = text;
        return 0;
    case 'D':
        options->duration_ns = option_duration(state, "-D", text, NS_PER_SECOND);
        return 0;
    case 'I':
        options->interval_ns = option_duration(state, "-I", text, 0);
        return 0;
    case KEY_PER_THREAD:
        options->per_thread = true;
        return 0;
    case KEY_VERIFY:
        options->counter.per_cpu = true;
        return 0;
    case KEY_CALIBRATE:
        options->calibrate = true;
        return 0;
    case KEY_OVERCOUNT:
        options->overcount = parse_overcount(state, text);
        return 0;
    case KEY_TABLE_SIZE:
        options->counter.table_size =
            option_number(state, "--table-size", text, SMALLEST_TABLE, LARGEST_TABLE);
        return 0;
    case ARGP_KEY_END:
        finish_options(state, options);
        return 0;
    default:
        return parse_view_flag(key, text, state, &options->view) ? 0 : ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {
    .options = flags,
    .parser = parse_flag,
    .args_doc = "-- COMMAND [ARGUMENT...]\n-p PID\n-a\n--cgroup PATH\n--calibrate",
    .doc = "Count how often each process left user mode, and for what: interrupts by source, "
           "softirqs, syscalls, page faults, context switches and other traps. The report goes to "
           "stderr; a command's output and status pass through.\v"
           "Examples:\n"
           "  sudo whylat count -- make -j8          a command and all that it starts\n"
           "  sudo whylat count -p 4411 -D 10 --time\n"
           "  sudo whylat count -a                   a live view of the host\n"
           "  sudo whylat count -a -D 5 --verify     and a check against /proc/interrupts\n"
           "  sudo whylat count --cgroup system.slice -I 1s --csv counts.csv",
    .children =
        (const struct argp_child[]){{.argp = &child_argp}, {.argp = &output_argp_tables}, {0}},
};

int command_count(int argc, char **argv)
{
    struct counting_options options = {
        .counter.meters = true,
        .outputs = {.command = "count", .no_text = true},
        .view.limit = DEFAULT_TOP,
        .overcount = {ASSUMED_OVERCOUNT, ASSUMED_OVERCOUNT},
    };
    int status = 0;

    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &options);
    int error = counting_run(&options, &status);
    return status ? status : output_exit_status(error);
}
