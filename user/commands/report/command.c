#include <string.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "commands/report/replay.h"
#include "flags/commands.h"
#include "flags/options.h"
#include "flags/output_options.h"

enum {
    KEY_OUTLIER = 0x100,
    KEY_WORST,
    KEY_FROM,
    KEY_TO,
    KEY_CAUSE,
    KEY_THRESHOLD,
    KEY_SALVAGE,
    KEY_INFO,
};

struct arguments {
    struct replay_options replay;
    char **files;
    size_t file_count;
    size_t worst;
    bool info;
    bool is_one_report;
};

static const struct argp_option flags[] = {
    {.doc = "Which outliers:", .group = 1},
    {"outlier", KEY_OUTLIER, "N", 0, "Print the timeline of iteration N, the number after '#'", 1},
    {"worst", KEY_WORST, "N", 0, "Print the timelines of the N worst", 1},
    {"from", KEY_FROM, "TIME", 0, "Start this far into the run (2.5s), or at @START_NS", 1},
    {"to", KEY_TO, "TIME", 0, "End there", 1},
    {"cause", KEY_CAUSE, "WHAT", 0,
     "Only those with a part for these kinds (timer,ipi), or for a culprit whose name holds WHAT, "
     "or over a tenth 'unexplained'",
     1},
    {"threshold", KEY_THRESHOLD, "TIME", 0, "Only those above a higher threshold, as in 50us", 1},
    {.doc = "The file:", .group = 2},
    {"info", KEY_INFO, NULL, 0, "Check every chunk, and print the host facts and settings", 2},
    {"salvage", KEY_SALVAGE, NULL, 0, "Read a damaged recording up to the damage", 2},
    {0},
};

/* As a report prints it, "#418,207", or plain. */
static int64_t parse_iteration(struct argp_state *state, const char *text)
{
    char digits[32] = "";
    size_t used = 0;
    uint64_t number = 0;

    for (const char *next = text + (text[0] == '#'); *next && used + 1 < sizeof(digits); next++)
        if (*next != ',')
            digits[used++] = *next;
    if (parse_unsigned(digits, &number) || number > INT64_MAX)
        option_error(state, "--outlier takes an iteration's number, as in 418207, not '%s'", text);
    return (int64_t)number;
}

static struct moment parse_moment(struct argp_state *state, const char *flag, const char *text)
{
    struct moment moment = {.given = true, .absolute = text[0] == '@'};

    if (moment.absolute ? parse_unsigned(text + 1, &moment.ns)
                        : parse_duration(text, NS_PER_SECOND, &moment.ns))
        option_error(state,
                     "%s takes a time into the run, as in 2.5s, or @ and a start_ns of the JSON; "
                     "not '%s'",
                     flag, text);
    return moment;
}

static void add_causes(struct argp_state *state, struct narrowing *narrowing, char *list)
{
    for (const char *word = NULL; (word = strsep(&list, ","));) {
        int kind = kind_from_name(word);

        if (!word[0] || (kind < 0 && narrowing->culprit))
            option_error(state,
                         "--cause takes kinds, as in timer,ipi, and at most one culprit's name; "
                         "not '%s'",
                         word);
        if (kind < 0)
            narrowing->culprit = word;
        else
            narrowing->kinds |= 1U << kind;
    }
}

static void check_together(struct argp_state *state, const struct arguments *arguments)
{
    const struct outputs_options *outputs = &arguments->replay.outputs;
    bool wants_report = outputs->timelines || outputs->budgets.count ||
                        !narrowing_is_open(&arguments->replay.narrowing);

    for (int format = 0; format < OUTPUT_FORMAT_COUNT; format++)
        wants_report |= outputs->paths[format] != NULL;
    if (!arguments->file_count)
        option_error(state, "name a recording; --record FILE makes one");
    if (arguments->info && wants_report)
        option_error(state, "--info makes no report, and goes only with --salvage");
    if (arguments->worst && (arguments->replay.narrowing.one_iteration || outputs->analysis.top))
        option_error(state, "--worst goes with neither --outlier nor --top");
    if (!arguments->is_one_report &&
        (outputs->timelines || outputs->paths[OUTPUT_PERFETTO] || outputs->paths[OUTPUT_FOLDED]))
        option_error(state, "--outlier, --worst, --perfetto and --folded take one recording");
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct narrowing *narrowing = &arguments->replay.narrowing;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->replay.outputs;
        break;
    case KEY_OUTLIER:
        narrowing->iteration = parse_iteration(state, text);
        narrowing->one_iteration = arguments->replay.outputs.timelines = true;
        break;
    case KEY_WORST:
        arguments->worst = option_number(state, "--worst", text, 1, OUTPUTS_MAX_TOP);
        arguments->replay.outputs.timelines = true;
        break;
    case KEY_FROM:
        narrowing->from = parse_moment(state, "--from", text);
        break;
    case KEY_TO:
        narrowing->to = parse_moment(state, "--to", text);
        break;
    case KEY_CAUSE:
        add_causes(state, narrowing, text);
        break;
    case KEY_THRESHOLD:
        narrowing->threshold_ns = option_duration(state, "--threshold", text, 0);
        break;
    case KEY_SALVAGE:
        arguments->replay.recording.salvage = true;
        break;
    case KEY_INFO:
        arguments->info = true;
        break;
    case ARGP_KEY_ARGS:
        arguments->files = state->argv + state->next;
        arguments->file_count = (size_t)(state->argc - state->next);
        arguments->is_one_report =
            arguments->file_count == 1 ||
            replay_find_job(arguments->files, arguments->file_count, &arguments->replay.recording);
        break;
    case ARGP_KEY_END:
        check_together(state, arguments);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp parser = {
    .options = flags,
    .parser = parse_flag,
    .args_doc = "FILE...",
    .doc = "Gives the report of a recording again, anywhere and without privileges. Several "
           "recordings give a ranking of their hosts, or the report of the MPI job whose nodes "
           "they are. FILE may be - for standard input."
           "\vExamples:\n"
           "  whylat report run.wlr\n"
           "  whylat report run.wlr --outlier 418207\n"
           "  whylat report run.wlr --from 10s --to 20s --cause preempt\n"
           "  whylat report run.wlr --html run.html --perfetto run.pftrace\n"
           "  whylat report node*.wlr --fail-above p99.9=20us",
    .children = (const struct argp_child[]){{.argp = &output_argp_replay}, {0}},
};

static int print_infos(const struct arguments *arguments)
{
    int outcome = 0;

    for (size_t i = 0; i < arguments->file_count; i++) {
        int error = replay_info(arguments->files[i], &arguments->replay.recording);

        outcome = error ? error : outcome;
    }
    return outcome;
}

int command_report(int argc, char **argv)
{
    struct arguments arguments = {0};

    if (argp_parse(&parser, argc, argv, 0, NULL, &arguments))
        return EXIT_USAGE;
    for (size_t i = 0; i < arguments.file_count; i++)
        if (output_paths_spare_input(arguments.replay.outputs.paths, arguments.files[i]))
            return EXIT_FAILED;
    if (arguments.worst)
        arguments.replay.outputs.analysis.top = arguments.worst;
    if (arguments.info)
        return output_exit_status(print_infos(&arguments));
    if (arguments.is_one_report)
        return output_exit_status(
            replay_report(arguments.files, arguments.file_count, &arguments.replay));
    return output_exit_status(
        replay_ranking(arguments.files, arguments.file_count, &arguments.replay));
}
