#include "commands/trace/trace.h"

#include <string.h>

#include "base/text.h"
#include "commands/trace/job_launch.h"
#include "flags/child_options.h"
#include "flags/commands.h"
#include "flags/event_loop_options.h"
#include "flags/function_options.h"
#include "flags/options.h"
#include "flags/output_options.h"
#include "flags/sample_options.h"
#include "flags/tracer_options.h"
#include "host/stop_signal.h"

enum {
    KEY_THRESHOLD = 0x100,
    KEY_CPU,
    KEY_VERBS,
    KEY_MPI,
};

struct arguments {
    struct trace_options trace;
    struct outputs_options outputs;
    bool mpi;
};

static const struct argp_option flags[] = {
    {"threshold", KEY_THRESHOLD, "TIME", 0,
     "Explain what takes longer (default: for each name, at least twice its median)", 0},
    {"duration", 'D', "TIME", 0, "Stop after this long; a bare number is in seconds", 0},
    {"cpu", KEY_CPU, "LIST", 0,
     "The CPUs that the program runs on (default: any); whylat keeps off them", 0},
    {"mpi", KEY_MPI, NULL, 0,
     "Under mpirun or srun: find which rank made each MPI call late, and why", 0},
    {"verbs", KEY_VERBS, NULL, 0, "Time the command's RDMA work requests, from post to completion",
     0},
    {0},
};

static void check_mpi(struct argp_state *state, const struct trace_options *trace)
{
    if (!trace->process.argv)
        option_error(state, "--mpi loads a library into each rank, so give the command after --: "
                            "mpirun -n 4 whylat trace --mpi -- ./app");
    else if (text_matches("@(mpirun|mpiexec|srun)?(.*)", basename(trace->process.argv[0])))
        option_error(state, "the launcher comes first: %s ... whylat trace --mpi -- ./app",
                     PRINTABLE(basename(trace->process.argv[0])));
    if (trace->functions.count || trace->event_loop.wanted || trace->verbs || trace->duration_ns ||
        trace->sampling.enabled || cpu_mask_count(&trace->tracer.cpus))
        option_error(state, "--mpi times the MPI calls of the whole job, and goes with none of "
                            "--function, --usdt, --event-loop, --verbs, --sample, --cpu and -D");
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct trace_options *trace = &arguments->trace;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &trace->process;
        state->child_inputs[1] = &trace->tracer;
        state->child_inputs[2] = &trace->sampling;
        state->child_inputs[3] = &arguments->outputs;
        state->child_inputs[4] = &trace->functions;
        state->child_inputs[5] = &trace->event_loop;
        return 0;
    case KEY_THRESHOLD:
        trace->threshold_ns = option_duration(state, "--threshold", text, 0);
        return 0;
    case 'D':
        trace->duration_ns = option_duration(state, "-D", text, NS_PER_SECOND);
        return 0;
    case KEY_CPU:
        option_cpus(state, "--cpu", text, &trace->tracer.cpus);
        return 0;
    case KEY_VERBS:
        trace->verbs = true;
        return 0;
    case KEY_MPI:
        arguments->mpi = true;
        return 0;
    case ARGP_KEY_END:
        if (arguments->mpi)
            check_mpi(state, trace);
        if (trace->verbs && !trace->process.argv)
            option_error(state, "--verbs loads a library into the program, so give a command "
                                "after --; -p cannot do that");
        if (!trace->process.argv && !trace->process.pid)
            option_error(state, "give a command after --, or -p PID");
        if (trace->event_loop.wanted && !(trace->tracer.sources & SOURCE_SYSCALL))
            option_error(state, "an event loop is found by its syscalls: add syscall to --sources");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_child children[] = {{.argp = &child_argp},
                                             {.argp = &tracer_options_argp},
                                             {.argp = &sample_options_argp},
                                             {.argp = &output_argp_latency},
                                             {.argp = &function_options_argp},
                                             {.argp = &event_loop_options_argp},
                                             {0}};

static const struct argp parser = {
    .options = flags,
    .parser = parse_flag,
    .children = children,
    .args_doc = "-- COMMAND [ARGUMENT...]\n-p PID",
    .doc = "Explain the outliers of any program: the turns of its event loops, the stretches that "
           "it marks with whylat/mark.h, or the calls of a function."
           "\vExamples:\n"
           "  sudo whylat trace -p 4411 -D 60          a running server, for a minute\n"
           "  sudo whylat trace -- ./gateway           a program, start to end\n"
           "  sudo whylat trace -p 4411 -f on_order    one of its functions\n"
           "  sudo whylat trace -f libc:fsync -- ./db  a library's function\n"
           "  mpirun -n 64 whylat trace --mpi -- ./app an MPI job",
};

int command_trace(int argc, char **argv)
{
    struct arguments arguments = {.outputs.command = "trace"};
    struct outputs *outputs = NULL;
    int status = 0;

    if (argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &arguments))
        return EXIT_USAGE;
    arguments.trace.process.stdout_to_stderr = outputs_take_stdout(&arguments.outputs);
    if (arguments.mpi)
        return job_launch(&arguments.trace, &arguments.outputs);
    stop_signal_install();
    if (outputs_open(&arguments.outputs, &outputs))
        return EXIT_FAILED;
    int outcome = trace_measure(&arguments.trace, outputs_feed(outputs), &status);
    outcome = outcome ?: outputs_finish(outputs);
    outputs_free(outputs);
    return status ?: output_exit_status(outcome);
}
