#include "commands/doctor/doctor.h"

#include "commands/doctor/self_test/self_test.h"
#include "flags/commands.h"
#include "flags/options.h"
#include "measure/output_set.h"
#include "output/checkup_formats.h"

enum {
    KEY_CPU = 0x100,
    KEY_JSON,
    KEY_SELF_TEST,
};

struct doctor_command {
    struct doctor_options options;
    const char *paths[OUTPUT_FORMAT_COUNT];
    bool all;
    bool self_test;
};

static const struct argp_option flags[] = {
    {"cpu", KEY_CPU, "LIST", 0,
     "The CPUs that are to be quiet, as in 3 or 2-5,8 (default: the quietest one)", 0},
    {"pid", 'p', "PID", 0, "Judge the CPUs, quota and limits of this process or thread", 0},
    {"all", 'a', NULL, 0, "Also spell out what is fine", 0},
    {"self-test", KEY_SELF_TEST, NULL, 0,
     "Inject known delays into whylat's own loops, and score its verdicts (needs root)", 0},
    {"json", KEY_JSON, "FILE", 0, "Write the report as JSON (- for stdout)", 0},
    {0},
};

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    struct doctor_command *command = state->input;

    if (key == KEY_CPU)
        option_cpus(state, "--cpu", text, &command->options.cpus);
    else if (key == 'p')
        command->options.pid = option_pid(state, "--pid", text);
    else if (key == 'a')
        command->all = true;
    else if (key == KEY_SELF_TEST)
        command->self_test = true;
    else if (key == ARGP_KEY_END && command->self_test &&
             (command->options.pid || cpu_mask_count(&command->options.cpus) > 1))
        option_error(state, "--self-test measures its own loop on one CPU: give no -p, and at most "
                            "one CPU in --cpu");
    else if (key == KEY_JSON && (!text[0] || (text[0] == '-' && text[1])))
        option_error(state, "--json takes a file name or -, not '%s'", text);
    else if (key == KEY_JSON)
        command->paths[OUTPUT_JSON] = text;
    else if (key == ARGP_KEY_ARG)
        option_error(state, "doctor examines this host and takes no '%s'; name CPUs with --cpu",
                     text);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp doctor_argp = {
    .options = flags,
    .parser = parse_flag,
    .doc = "Shows what will make this host jitter, with the command that mends each source, what "
           "can be traced here, and the RDMA ports. It changes nothing, and needs no privilege.\v"
           "Examples:\n"
           "  whylat doctor                  the CPU that suits a polling loop best\n"
           "  sudo whylat doctor --cpu 3     cpu 3, and whether the tracer loads\n"
           "  whylat doctor -p 4411          the CPUs and the cgroup of a running program\n"
           "  sudo whylat doctor --self-test whether the verdicts are right on this host\n"
           "  whylat doctor --json %h.json   one file for each node of a cluster",
};

static int write_json(void *checkup, UNUSED enum output_format format, FILE *out)
{
    return checkup_json_write(out, checkup);
}

static void write_text(const struct doctor_command *command, const struct checkup *checkup)
{
    if (command->self_test)
        self_test_text_write(stdout, checkup);
    else
        checkup_text_write(stdout, checkup, command->all);
}

int command_doctor(int argc, char **argv)
{
    struct doctor_command command = {0};
    struct checkup checkup;
    struct output_set files;

    argp_parse(&doctor_argp, argc, argv, 0, NULL, &command);
    if (output_set_open(&files, command.paths, false))
        return EXIT_FAILED;
    int error = doctor_examine(&command.options, &checkup);
    if (!error && command.self_test)
        error = self_test_run(&checkup);
    if (!error) {
        error = output_set_write(&files, write_json, &checkup);
        if (!output_paths_take_stdout(command.paths))
            write_text(&command, &checkup);
        error = error ? error : output_flush_stdout();
    }
    int status = error ? EXIT_FAILED : self_test_status(&checkup.self_test);
    output_set_close(&files);
    checkup_free(&checkup);
    return status;
}
