#include "flags/function_options.h"

#include <ctype.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "flags/options.h"
#include "sources/probes/function_target.h"
#include "sources/probes/usdt_target.h"

#define MAX_ARGUMENTS 12 /* of a USDT probe */

enum {
    KEY_USDT = 0x100,
    KEY_LABEL,
    KEY_NO_THROW,
};

static const struct argp_option flags[] = {
    {"function", 'f', "[OBJECT:]SYMBOL", 0, "Time the calls of this function (repeatable)", 0},
    {"usdt", KEY_USDT, "[OBJECT:]PROVIDER:BEGIN,END", 0,
     "Time the stretch from one USDT probe to the other (repeatable)", 0},
    {"label", KEY_LABEL, "argN[:TYPE]", 0,
     "Show this argument of the function or of BEGIN with each outlier; TYPE is text (the "
     "default), int, long or hex",
     0},
    {"no-throw", KEY_NO_THROW, NULL, 0, "Has no effect: any function can be probed safely", 0},
    {0},
};

static void add_request(struct argp_state *state, struct probe_request request)
{
    struct function_requests *requests = state->input;

    for (size_t i = 0; i < requests->count; i++)
        if (text_equal(requests->list[i].text, request.text))
            return;
    if (requests->count == MAX_FUNCTIONS)
        option_error(state, "--function and --usdt take at most %d names together", MAX_FUNCTIONS);
    requests->list[requests->count++] = request;
}

static struct label_request parse_label(struct argp_state *state, const char *text)
{
    static const struct {
        const char *suffix;
        struct label_request label;
    } types[] = {
        {"", {LABEL_TEXT, 8, 0}},        {":text", {LABEL_TEXT, 8, 0}},
        {":int", {LABEL_NUMBER, -4, 0}}, {":long", {LABEL_NUMBER, -8, 0}},
        {":hex", {LABEL_HEX, 8, 0}},
    };
    bool has_number = strncasecmp(text, "arg", 3) == 0 && isdigit((unsigned char)text[3]);
    char *suffix = NULL;
    unsigned long argument = has_number ? strtoul(text + 3, &suffix, 10) : MAX_ARGUMENTS;

    for (size_t i = 0; i < ARRAY_SIZE(types) && argument < MAX_ARGUMENTS; i++)
        if (strcasecmp(suffix, types[i].suffix) == 0)
            return (struct label_request){types[i].label.type, types[i].label.size,
                                          (unsigned)argument};
    option_error(state,
                 "--label takes arg0 (the first) to arg%d, and then perhaps :text, :int, :long or "
                 ":hex; not '%s'",
                 MAX_ARGUMENTS - 1, text);
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    struct function_requests *requests = state->input;

    switch (key) {
    case 'f':
        if (!*function_target_symbol(text))
            option_error(state, "--function takes [OBJECT:]SYMBOL, as in libc:fsync, not '%s'",
                         text);
        add_request(state, (struct probe_request){text, false});
        return 0;
    case KEY_USDT:
        if (usdt_names_parse(text, &(struct usdt_names){0}))
            option_error(state,
                         "--usdt takes [OBJECT:]PROVIDER:BEGIN,END, as in "
                         "postgresql:query__start,query__done, not '%s'",
                         text);
        add_request(state, (struct probe_request){text, true});
        return 0;
    case KEY_LABEL:
        requests->label = parse_label(state, text);
        return 0;
    case KEY_NO_THROW:
        return 0;
    case ARGP_KEY_END:
        if (requests->label.type && !requests->count)
            option_error(state, "--label applies only to --function and --usdt");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp function_options_argp = {.options = flags, .parser = parse_flag};
