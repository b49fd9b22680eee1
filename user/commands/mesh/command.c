#include <errno.h>
#include <signal.h>

#include "base/log.h"
#include "commands/mesh/launched.h"
#include "commands/mesh/rack.h"
#include "flags/commands.h"
#include "flags/options.h"
#include "flags/output_options.h"
#include "host/stop_signal.h"
#include "loop/engine_table.h"
#include "measure/serve/order.h"
#include "output/mesh_formats.h"

#define DEFAULT_DURATION_NS NS_PER_SECOND

enum {
    KEY_ROUNDS = 0x3100,
    KEY_AT_ONCE,
};

struct mesh_flags {
    struct loop_flags loop;
    struct host_list hosts;
    uint32_t rounds;
    uint32_t at_once;
};

static void check_hosts(struct argp_state *state, const struct mesh_flags *flags)
{
    const struct run_settings *settings = &flags->loop.run.settings;

    if (!flags->hosts.count && !launcher_is_present())
        option_error(state, "give the hosts that run 'whylat serve', as in node[01-16]; or start "
                            "one rank on each with Open MPI's mpirun or with srun --mpi=pmix");
    if (!flags->hosts.count)
        return;
    if (flags->hosts.count < 2)
        option_error(state, "a mesh needs at least two hosts; for one, use 'whylat run HOST'");
    if (!settings->token)
        option_error(state,
                     "a mesh needs its servers' token: start them all with the same " TOKEN_VARIABLE
                     ", and set it here too");
    if (order_left_out(settings) || settings->cpu != RUN_ANY_CPU)
        option_error(state, "--%s is each host's own choice; give it to 'whylat serve' there",
                     order_left_out(settings) ?: "cpu");
}

static void check(struct argp_state *state, struct mesh_flags *flags)
{
    struct loop_flags *loop = &flags->loop;
    struct run_settings *settings = &loop->run.settings;

    check_hosts(state, flags);
    settings->engine = settings->engine
                           ?: engine_choose(&(struct engine_needs){
                                  .options = settings->engine_settings.owner, .two_hosts = true});
    if (!settings->engine || settings->engine->flags & (ENGINE_ALONE | ENGINE_ONE_HOST))
        option_error(state, "a mesh needs a transport between hosts: verbs, tcp or udp");
    if (loop->all_sizes)
        option_error(state, "a mesh measures one size; give -s");
    if (settings->duration_ns > MESSAGE_MAX_WAIT_NS)
        option_error(state, "-D is the time of each pair, and at most 1 h");
    settings->duration_ns = settings->duration_ns
                                ?: settings->iterations ? MESSAGE_MAX_WAIT_NS
                                                        : DEFAULT_DURATION_NS;
    loop_flags_complete(state, loop);
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    struct mesh_flags *flags = state->input;
    struct failure failure = {0};

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &flags->loop;
        return 0;
    case KEY_ROUNDS:
        flags->rounds = (uint32_t)option_number(state, "--rounds", text, 1, HOST_LIST_MOST);
        return 0;
    case KEY_AT_ONCE:
        flags->at_once = (uint32_t)option_number(state, "--at-once", text, 1, HOST_LIST_MOST);
        return 0;
    case ARGP_KEY_ARG:
        if (host_list_parse(&flags->hosts, text, &failure))
            option_error(state, "%s", failure.text);
        return 0;
    case ARGP_KEY_END:
        check(state, flags);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option options[] = {
    {"rounds", KEY_ROUNDS, "N", 0,
     "Give each host N partners (default: all; 16 among more than 64 hosts)", LOOP_FLAGS_GROUP},
    {"at-once", KEY_AT_ONCE, "N", 0, "Run at most N pairs at a time (default: all of a round)",
     LOOP_FLAGS_GROUP},
    {0},
};

static const struct argp argp = {
    .options = options,
    .parser = parse_flag,
    .args_doc = "[HOSTLIST...]",
    .doc = "Runs the latency loop between the pairs of many hosts, and names the suspect hosts, "
           "ports and links. The loop's flags are those of run, but a mesh takes one size, "
           "--transport verbs, tcp or udp, and by default -D 1 for each pair.\v"
           "Examples:\n"
           "  srun --mpi=pmix -N 16 whylat mesh\n"
           "  mpirun --map-by node -n 16 whylat mesh --transport udp --html rack.html\n"
           "  whylat mesh 'node[01-16]' --fail-above p99=10us",
    .children = (const struct argp_child[]){{.argp = &loop_flags_mesh_argp}, {0}},
};

static int write_format(void *mesh, enum output_format format, FILE *out)
{
    if (format == OUTPUT_HTML)
        return mesh_html_write(out, mesh);
    return (format == OUTPUT_JSON ? mesh_json_write : mesh_csv_write)(out, mesh);
}

static int measure(const struct mesh_flags *flags)
{
    const struct outputs_options *outputs = &flags->loop.outputs;
    const struct rack_options rack = {&flags->hosts,     &flags->loop.run.settings,
                                      &outputs->budgets, flags->rounds,
                                      flags->at_once,    flags->loop.run.trace};
    struct output_set files;
    struct mesh mesh = {0};
    bool is_over_budget = false;
    int error = output_set_open(&files, outputs->paths, outputs->overwrite);

    error = error ?: rack_measure(&rack, &mesh, &is_over_budget);
    if (!error) {
        error = output_set_write(&files, write_format, &mesh);
        mesh_text_write(outputs_take_stdout(outputs) ? stderr : stdout, &mesh, outputs->all_causes);
        error = output_flush_stdout() ?: error;
    }
    if (!error && !mesh.usual_ns)
        error = log_failure(-ENODATA, "no pair was measured");
    output_set_close(&files);
    mesh_free(&mesh);
    return output_exit_status(error ?: is_over_budget ? OUTPUTS_OVER_BUDGET : 0);
}

int command_mesh(int argc, char **argv)
{
    struct mesh_flags flags = {0};
    struct launched launched = {0};

    argp_parse(&argp, argc, argv, 0, NULL, &flags);
    stop_signal_install();
    signal(SIGPIPE, SIG_IGN);
    bool is_launched = !flags.hosts.count;
    int status = is_launched && launched_join(&launched, &flags.loop, &flags.hosts) ? EXIT_FAILED
                                                                                    : EXIT_FINE;

    if (!status) {
        status = launched.launcher.rank ? EXIT_FINE : measure(&flags);
        if (is_launched)
            launched_leave(&launched, status);
    }
    vector_free(&flags.hosts);
    return status;
}
