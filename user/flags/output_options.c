#include "flags/output_options.h"

#include <errno.h>
#include <unistd.h>

#include "flags/commands.h"
#include "flags/options.h"

#define OUTPUT_GROUP 50

enum {
    KEY_PATH = 0x5000, /* plus an enum output_format */
    KEY_OVERWRITE = KEY_PATH + OUTPUT_FORMAT_COUNT,
    KEY_TOP,
    KEY_ALL_CAUSES,
    KEY_FAIL_ABOVE,
};

static void set_path(struct argp_state *state, enum output_format format, const char *path)
{
    struct outputs_options *options = state->input;
    bool to_stdout = output_path_is_stdout(path);

    /* "--json --record FILE" would otherwise make a file named "--record". */
    if (!path[0] || (path[0] == '-' && !to_stdout))
        option_error(state, "%s takes a file name or -, not '%s'", output_flag(format), path);
    options->paths[format] = NULL;
    if (to_stdout && outputs_take_stdout(options))
        option_error(state, "only one format can go to standard output; give %s a file name",
                     output_flag(format));
    if (to_stdout && (format == OUTPUT_RECORDING || format == OUTPUT_PERFETTO) &&
        isatty(STDOUT_FILENO))
        option_error(state, "%s writes binary data; give it a file name, or redirect it",
                     output_flag(format));
    options->paths[format] = path;
}

static void add_budgets(struct argp_state *state, struct budgets *budgets, const char *text)
{
    int error = budgets_parse(budgets, text);

    if (error == -E2BIG)
        option_error(state, "--fail-above takes at most %d limits", BUDGETS_MAX);
    if (error)
        option_error(state,
                     "--fail-above takes FIGURE=TIME, as in p99.9=20us or mean=2us,max=1ms, where "
                     "FIGURE is min, median, mean, stddev, max or p0 to p100; not '%s'",
                     text);
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    struct outputs_options *options = state->input;

    if (key >= KEY_PATH && key < KEY_OVERWRITE)
        set_path(state, key - KEY_PATH, text);
    else if (key == KEY_OVERWRITE)
        options->overwrite = true;
    else if (key == KEY_TOP)
        options->analysis.top = option_number(state, "--top", text, 1, OUTPUTS_MAX_TOP);
    else if (key == KEY_ALL_CAUSES)
        options->all_causes = true;
    else if (key == KEY_FAIL_ABOVE)
        add_budgets(state, &options->budgets, text);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option data_flags[] = {
    {"json", KEY_PATH + OUTPUT_JSON, "FILE", 0, "Write the report as JSON (- for stdout)",
     OUTPUT_GROUP},
    {"csv", KEY_PATH + OUTPUT_CSV, "FILE", 0, "Write the report as CSV", OUTPUT_GROUP},
    {"overwrite", KEY_OVERWRITE, NULL, 0, "Allow an existing recording to be replaced",
     OUTPUT_GROUP},
    {0},
};

static const struct argp_option page_flags[] = {
    {"html", KEY_PATH + OUTPUT_HTML, "FILE", 0, "Write the report as one offline page",
     OUTPUT_GROUP},
    {0},
};

static const struct argp_option causes_flags[] = {
    {"all-causes", KEY_ALL_CAUSES, NULL, 0, "List every cause, not only the largest", OUTPUT_GROUP},
    {0},
};

static const struct argp_option record_flags[] = {
    {"record", KEY_PATH + OUTPUT_RECORDING, "FILE", 0,
     "Save everything for 'whylat report'; in any FILE, %h is the host and %p the pid",
     OUTPUT_GROUP},
    {0},
};

static const struct argp_option latency_flags[] = {
    {"perfetto", KEY_PATH + OUTPUT_PERFETTO, "FILE", 0, "Write a trace for ui.perfetto.dev",
     OUTPUT_GROUP},
    {"top", KEY_TOP, "N", 0, "Keep the N worst outliers in full (default 100)", OUTPUT_GROUP},
    {0},
};

static const struct argp_option budget_flags[] = {
    {"fail-above", KEY_FAIL_ABOVE, "FIGURE=TIME", 0,
     "Exit with status 3 if a figure is above its limit, as in p99.9=20us,max=1ms", OUTPUT_GROUP},
    {0},
};

static const struct argp_option folded_flags[] = {
    {"folded", KEY_PATH + OUTPUT_FOLDED, "FILE", 0,
     "Write a profile's stacks for flame graph tools", OUTPUT_GROUP},
    {0},
};

/* Each command takes some of these groups, and all of them fill one struct. */
static error_t share_input(int key, UNUSED char *text, struct argp_state *state, size_t groups)
{
    if (key != ARGP_KEY_INIT)
        return ARGP_ERR_UNKNOWN;
    for (size_t i = 0; i < groups; i++)
        state->child_inputs[i] = state->input;
    return 0;
}

#define GROUP(flags)                                                                               \
    {                                                                                              \
        .argp = &(const struct argp)                                                               \
        {                                                                                          \
            .options = (flags), .parser = parse_flag                                               \
        }                                                                                          \
    }

#define DEFINE_ARGP(name, ...)                                                                     \
    static const struct argp_child name##_groups[] = {__VA_ARGS__, {0}};                           \
    static error_t name##_parse(int key, char *text, struct argp_state *state)                     \
    {                                                                                              \
        return share_input(key, text, state, ARRAY_SIZE(name##_groups) - 1);                       \
    }                                                                                              \
    const struct argp name = {.options = heading, .parser = name##_parse, .children = name##_groups}

static const struct argp_option heading[] = {{.doc = "Output:", .group = OUTPUT_GROUP}, {0}};

DEFINE_ARGP(output_argp_tables, GROUP(data_flags), GROUP(page_flags), GROUP(record_flags));
DEFINE_ARGP(output_argp_profile, GROUP(data_flags), GROUP(page_flags), GROUP(record_flags),
            GROUP(folded_flags));
DEFINE_ARGP(output_argp_latency, GROUP(data_flags), GROUP(page_flags), GROUP(record_flags),
            GROUP(causes_flags), GROUP(latency_flags), GROUP(budget_flags));
DEFINE_ARGP(output_argp_replay, GROUP(data_flags), GROUP(page_flags), GROUP(causes_flags),
            GROUP(latency_flags), GROUP(budget_flags), GROUP(folded_flags));
DEFINE_ARGP(output_argp_mesh, GROUP(data_flags), GROUP(page_flags), GROUP(causes_flags),
            GROUP(budget_flags));
DEFINE_ARGP(output_argp_diff, GROUP(data_flags), GROUP(page_flags), GROUP(causes_flags));

int output_exit_status(int outcome)
{
    if (outcome == OUTPUTS_OVER_BUDGET)
        return EXIT_OVER_BUDGET;
    return outcome ? EXIT_FAILED : EXIT_FINE;
}
