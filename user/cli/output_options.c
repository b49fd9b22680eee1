#include "cli/output_options.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/options.h"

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
    bool to_stdout = strcmp(path, "-") == 0;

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

static const struct argp_option file_flags[] = {
    {"json", KEY_PATH + OUTPUT_JSON, "FILE", 0, "Write the report as JSON (- for stdout)",
     OUTPUT_GROUP},
    {"csv", KEY_PATH + OUTPUT_CSV, "FILE", 0, "Write the report as CSV", OUTPUT_GROUP},
    {"html", KEY_PATH + OUTPUT_HTML, "FILE", 0, "Write the report as one offline page",
     OUTPUT_GROUP},
    {"overwrite", KEY_OVERWRITE, NULL, 0, "Allow an existing recording to be replaced",
     OUTPUT_GROUP},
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
    {"all-causes", KEY_ALL_CAUSES, NULL, 0, "List every cause, not only the largest", OUTPUT_GROUP},
    {"fail-above", KEY_FAIL_ABOVE, "FIGURE=TIME", 0,
     "Exit with status 3 if a figure is above its limit, as in p99.9=20us,max=1ms", OUTPUT_GROUP},
    {0},
};

static const struct argp_option folded_flags[] = {
    {"folded", KEY_PATH + OUTPUT_FOLDED, "FILE", 0,
     "Write a profile's stacks for flame graph tools", OUTPUT_GROUP},
    {0},
};

static const struct argp folded_argp = {.options = folded_flags, .parser = parse_flag};
static const struct argp file_argp = {.options = file_flags, .parser = parse_flag};
static const struct argp record_argp = {.options = record_flags, .parser = parse_flag};
static const struct argp latency_argp = {.options = latency_flags, .parser = parse_flag};

static error_t share_with_two(int key, UNUSED char *text, struct argp_state *state)
{
    if (key != ARGP_KEY_INIT)
        return ARGP_ERR_UNKNOWN;
    state->child_inputs[0] = state->child_inputs[1] = state->input;
    return 0;
}

#define TWO(first, second)                                                                         \
    ((const struct argp_child[]){{.argp = &(first)}, {.argp = &(second)}, {0}})

static const struct argp_option heading[] = {{.doc = "Output:", .group = OUTPUT_GROUP}, {0}};

const struct argp output_argp_tables = {
    .options = heading,
    .parser = share_with_two,
    .children = TWO(file_argp, record_argp),
};

const struct argp output_argp_latency = {.parser = share_with_two,
                                         .children = TWO(output_argp_tables, latency_argp)};
const struct argp output_argp_profile = {.parser = share_with_two,
                                         .children = TWO(output_argp_tables, folded_argp)};

static const struct argp replay_argp = {.parser = share_with_two,
                                        .children = TWO(latency_argp, folded_argp)};
const struct argp output_argp_replay = {
    .options = heading, .parser = share_with_two, .children = TWO(file_argp, replay_argp)};

int output_exit_status(int outcome)
{
    if (outcome == OUTPUTS_OVER_BUDGET)
        return EXIT_OVER_BUDGET;
    return outcome ? EXIT_FAILED : EXIT_FINE;
}
