#include "commands/watch/watch.h"

#include <string.h>

#include "base/clock.h"
#include "commands/watch/probe_options.h"
#include "flags/commands.h"
#include "flags/event_loop_options.h"
#include "flags/function_options.h"
#include "flags/options.h"
#include "flags/tracer_options.h"
#include "host/small_file.h"
#include "host/topology.h"

#define MAX_COMMAND_WORDS 32
#define FEWEST_ROWS 32
#define MOST_ROWS 100000

enum {
    KEY_CPU = 0x100,
    KEY_CGROUP,
    KEY_MARKS,
    KEY_PROBE,
    KEY_USER,
    KEY_THRESHOLD,
    KEY_SYSCALLS,
    KEY_JSON,
    KEY_RECORD,
    KEY_OVERWRITE,
    KEY_RATE,
    KEY_LISTEN,
    KEY_MAX_SERIES,
    KEY_FLIGHT_DIR,
    KEY_FLIGHT_QUOTA,
    KEY_FLIGHT_ABOVE,
    KEY_FLIGHT_BEFORE,
    KEY_FLIGHT_AFTER,
    KEY_FLIGHT_EVERY,
    KEY_EXEC,
    KEY_EXEC_ARG,
};

static const struct argp_option flags[] = {
    {.doc = "What to watch, one or several (default: the isolated and nohz_full CPUs, or all):",
     .group = 1},
    {"cpu", KEY_CPU, "LIST", 0, "Every user thread on these CPUs", 1},
    {"pid", 'p', "PID", 0, "A process and those that it starts; can be repeated", 1},
    {"cgroup", KEY_CGROUP, "PATH", 0, "A version 2 cgroup, also when it is made anew", 1},
    {"marks", KEY_MARKS, NULL, 0, "The spans that the processes mark; without any, all do", 1},
    {"user", KEY_USER, "USER", 0, "Run the command as USER (default: whoever called sudo)", 1},
    {"probe", KEY_PROBE, "HOST", 0,
     "100 round trips a second to 'whylat serve'; the flags of run go after a double dash", 1},
    {"threshold", KEY_THRESHOLD, "TIME", 0,
     "An incident is longer than this (default 100us for interruptions, else from the data)", 1},
    {"syscalls", KEY_SYSCALLS, NULL, 0, "Trace syscalls too, which slows all of the host's", 1},
    {"duration", 'D', "TIME", 0, "Stop after this long, as in 60 or 2h", 1},
    {.doc = "Output:", .group = 2},
    {"json", KEY_JSON, "FILE", 0, "Add a line of JSON for each incident (- for stdout)", 2},
    {"rate", KEY_RATE, "N", 0,
     "N lines a second, and more for much longer incidents (default 5; 0 for all)", 2},
    {"record", KEY_RECORD, "FILE", 0, "Save everything for 'whylat report', without a bound", 2},
    {"overwrite", KEY_OVERWRITE, NULL, 0, "Allow an existing recording to be replaced", 2},
    {"listen", KEY_LISTEN, "ADDRESS:PORT", 0, "Serve /metrics, as in 127.0.0.1:9747", 2},
    {"max-series", KEY_MAX_SERIES, "N", 0, "Label sets for each metric (default 512)", 2},
    {.doc = "The flight recorder:", .group = 3},
    {"flight-dir", KEY_FLIGHT_DIR, "DIR", 0, "Save the seconds around incidents, and on SIGUSR1",
     3},
    {"flight-quota", KEY_FLIGHT_QUOTA, "BYTES", 0, "Remove the oldest beyond this (default 256M)",
     3},
    {"flight-above", KEY_FLIGHT_ABOVE, "TIME", 0, "Only for incidents longer than this", 3},
    {"flight-before", KEY_FLIGHT_BEFORE, "TIME", 0, "How far back it reaches (default 5s)", 3},
    {"flight-after", KEY_FLIGHT_AFTER, "TIME", 0, "How long it goes on (default 1s)", 3},
    {"flight-every", KEY_FLIGHT_EVERY, "TIME", 0,
     "One in this time, unless an incident is twice as bad (default 1m)", 3},
    {"exec", KEY_EXEC, "FILE", 0, "Run this program after each; WHYLAT_* variables say why", 3},
    {"exec-arg", KEY_EXEC_ARG, "WORD", 0, "An argument for it; can be repeated", 3},
    {0},
};

struct watch_flags {
    struct watch_options watch;
    const char *probe_host;
    int rest; /* in argv: the command, or the flags of the probe; 0 for none */
    bool syscalls;
    bool tunes_flight;
    char *command[MAX_COMMAND_WORDS + 1];
    size_t argument_count;
    char listen_address[256];
};

static void parse_listen(struct argp_state *state, const char *text)
{
    struct watch_flags *input = state->input;
    const char *colon = strrchr(text, ':');

    if (!colon)
        option_error(state, "--listen takes ADDRESS:PORT, as in 127.0.0.1:9747, not '%s'", text);
    bool is_bracketed = text[0] == '[' && colon[-1] == ']';
    snprintf(input->listen_address, sizeof(input->listen_address), "%.*s",
             (int)(colon - text) - 2 * is_bracketed, text + is_bracketed);
    input->watch.listens = true;
    input->watch.listen_address = input->listen_address[0] ? input->listen_address : NULL;
    input->watch.listen_port =
        (uint16_t)option_number(state, "--listen's port", colon + 1, 0, UINT16_MAX);
}

static error_t parse_flight_flag(int key, char *text, struct argp_state *state)
{
    struct watch_flags *input = state->input;
    struct flight_options *flight = &input->watch.flight;

    if (key == KEY_FLIGHT_DIR)
        flight->folder = text;
    else if (key == KEY_FLIGHT_QUOTA)
        flight->quota_bytes = option_bytes(state, "--flight-quota", text, 1U << 10, 1ULL << 50);
    else if (key == KEY_FLIGHT_ABOVE)
        flight->above_ns = option_duration(state, "--flight-above", text, 0);
    else if (key == KEY_FLIGHT_BEFORE)
        flight->before_ns = option_duration(state, "--flight-before", text, NS_PER_SECOND);
    else if (key == KEY_FLIGHT_AFTER)
        flight->after_ns = option_duration(state, "--flight-after", text, NS_PER_SECOND);
    else if (key == KEY_FLIGHT_EVERY)
        flight->every_ns = option_duration(state, "--flight-every", text, NS_PER_SECOND);
    else if (key == KEY_EXEC)
        input->command[0] = text;
    else if (key == KEY_EXEC_ARG && input->argument_count + 1 < MAX_COMMAND_WORDS)
        input->command[++input->argument_count] = text;
    else if (key == KEY_EXEC_ARG)
        option_error(state, "--exec takes at most %d arguments", MAX_COMMAND_WORDS - 1);
    else
        return ARGP_ERR_UNKNOWN;
    input->tunes_flight = true;
    return 0;
}

static error_t parse_output_flag(int key, char *text, struct argp_state *state)
{
    struct watch_options *options = &((struct watch_flags *)state->input)->watch;

    if ((key == KEY_JSON || key == KEY_RECORD) && text[0] == '-' && text[1])
        option_error(state, "--json and --record take a file name or -, not '%s'", text);
    if (key == KEY_JSON)
        options->json_path = text;
    else if (key == KEY_RECORD)
        options->record_path = text;
    else if (key == KEY_OVERWRITE)
        options->overwrite = true;
    else if (key == KEY_RATE)
        options->lines_per_second = option_number(state, "--rate", text, 0, UINT32_MAX);
    else if (key == KEY_LISTEN)
        parse_listen(state, text);
    else if (key == KEY_MAX_SERIES)
        options->rows_per_metric =
            option_number(state, "--max-series", text, FEWEST_ROWS, MOST_ROWS);
    else
        return parse_flight_flag(key, text, state);
    return 0;
}

static void settle_cpus(struct argp_state *state, struct cpu_mask *cpus)
{
    struct topology topology = {0};
    struct cpu_mask present = {0};
    char list[128];

    topology_read_lists(NULL, &topology);
    if (small_file_cpus(&present, "/sys/devices/system/cpu/present"))
        option_error(state, "cannot list this host's CPUs: mount /sys");
    cpu_mask_for_each (cpu, cpus)
        if (!cpu_mask_has(&present, cpu))
            option_error(state, "--cpu: there is no CPU %d; this host has %s", cpu,
                         cpu_mask_format(&present, list, sizeof(list)));
    if (cpu_mask_count(cpus))
        return;
    *cpus = topology.isolated;
    cpu_mask_for_each (cpu, &topology.nohz_full)
        cpu_mask_add(cpus, cpu);
    if (!cpu_mask_count(cpus))
        *cpus = present;
}

static void settle_targets(struct argp_state *state, struct watch_flags *input)
{
    struct watch_options *options = &input->watch;
    struct target_options *targets = &options->targets;

    if (input->rest && !input->probe_host)
        targets->command.argv = state->argv + input->rest;
    bool has_processes = targets->pid_count || targets->command.argv;
    bool has_more = has_processes || targets->cgroup || watch_times_programs(options);

    options->has_probe = input->probe_host;
    if (options->has_probe && (has_more || cpu_mask_count(&targets->cpus)))
        option_error(state,
                     "--probe runs a loop of its own; start another watch for the other targets");
    if (options->functions.count && !has_processes)
        option_error(state, "--function and --usdt need -p PID, or a command after --");
    if (options->event_loop.wanted && !has_processes && !targets->cgroup)
        option_error(state,
                     "--event-loop and --waits-in need -p PID, --cgroup, or a command after --");
    if (targets->command.user && !targets->command.argv)
        option_error(state, "--user applies only to a command that whylat starts");
    if (!options->has_probe && (!has_more || cpu_mask_count(&targets->cpus)))
        settle_cpus(state, &targets->cpus);
    targets->command.stdout_to_stderr =
        output_path_is_stdout(options->json_path) || output_path_is_stdout(options->record_path);
}

static void finish_options(struct argp_state *state, struct watch_flags *input)
{
    struct watch_options *options = &input->watch;

    settle_targets(state, input);
    if (input->tunes_flight && !options->flight.folder)
        option_error(state, "--exec and the flight recorder's flags need --flight-dir DIR");
    if (input->argument_count && !input->command[0])
        option_error(state, "--exec-arg needs --exec");
    options->flight.command = input->command[0] ? input->command : NULL;
    if (input->syscalls || options->event_loop.wanted)
        options->tracer.sources |= SOURCE_SYSCALL;
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    struct watch_flags *input = state->input;
    struct watch_options *options = &input->watch;

    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &options->tracer;
        state->child_inputs[1] = &options->functions;
        state->child_inputs[2] = &options->event_loop;
        return 0;
    }
    if (key == KEY_CPU)
        option_cpus(state, "--cpu", text, &options->targets.cpus);
    else if (key == 'p' && options->targets.pid_count < TARGETS_MAX_PIDS)
        options->targets.pids[options->targets.pid_count++] = option_pid(state, "-p", text);
    else if (key == 'p')
        option_error(state, "-p takes at most %d processes; use --cgroup", TARGETS_MAX_PIDS);
    else if (key == KEY_CGROUP)
        options->targets.cgroup = text;
    else if (key == KEY_USER)
        options->targets.command.user = text;
    else if (key == KEY_MARKS)
        options->marks = true;
    else if (key == KEY_PROBE)
        input->probe_host = text;
    else if (key == KEY_THRESHOLD)
        options->threshold_ns = option_duration(state, "--threshold", text, 0);
    else if (key == KEY_SYSCALLS)
        input->syscalls = true;
    else if (key == 'D')
        options->duration_ns = option_duration(state, "-D", text, NS_PER_SECOND);
    else if (key == ARGP_KEY_ARGS)
        input->rest = state->next;
    else if (key == ARGP_KEY_END)
        finish_options(state, input);
    else
        return parse_output_flag(key, text, state);
    return 0;
}

static const struct argp parser = {
    .options = flags,
    .parser = parse_flag,
    .args_doc = "\n-- COMMAND [ARGUMENT...]\n--probe HOST [-- FLAGS OF RUN]",
    .doc = "Watch for delays for as long as it takes, and say why each happened: a line for each "
           "incident, Prometheus metrics, and a recording of the seconds around it.\v"
           "Examples:\n"
           "  sudo whylat watch --cpu 3 --threshold 20us\n"
           "  sudo whylat watch -p 4411 --flight-dir /var/tmp/flight --flight-above 1ms\n"
           "  sudo whylat watch --cgroup system.slice/db.service --listen 127.0.0.1:9747\n"
           "  sudo whylat watch --marks --syscalls --json - -- ./gateway\n"
           "  sudo whylat watch --probe node2 -- --token TOKEN --op send",
    .children = (const struct argp_child[]){{.argp = &tracer_options_argp},
                                            {.argp = &function_options_argp},
                                            {.argp = &event_loop_options_argp},
                                            {0}},
};

int command_watch(int argc, char **argv)
{
    struct watch_flags input = {
        .watch.tracer.sources = SOURCE_ALL & ~SOURCE_SYSCALL,
        .watch.lines_per_second = 5,
        .watch.rows_per_metric = 512,
        .watch.flight = {.quota_bytes = 256U << 20,
                         .before_ns = 5 * NS_PER_SECOND,
                         .after_ns = NS_PER_SECOND,
                         .every_ns = 60 * NS_PER_SECOND},
    };
    int command_status = 0;

    inheritance_capture(&input.watch.targets.command.inheritance);
    argp_parse(&parser, argc, argv, 0, NULL, &input);
    if (input.probe_host) {
        int skipped = (input.rest ?: argc) - 1;

        watch_probe_parse(input.probe_host, argc - skipped, argv + skipped, &input.watch);
    }
    int error = watch_run(&input.watch, &command_status);

    return command_status ?: error ? EXIT_FAILED : EXIT_FINE;
}
