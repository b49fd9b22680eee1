#include "flags/engine_flags.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "flags/options.h"
#include "loop/engine_table.h"

#define MAX_ENGINES 16
#define MAX_FLAGS 64
#define KEY_TRANSPORT 0x5f00 /* the keys of flags without a letter follow it */

/* By the index in `flags`. */
static struct source {
    const struct engine_option_set *set;
    const struct engine_option *option;
} sources[MAX_FLAGS];
static struct argp_option flags[MAX_FLAGS + 1];
static const char *names[MAX_ENGINES + 1];

static void append(char *text, size_t size, const char *separator, const char *more)
{
    size_t used = strlen(text);

    snprintf(text + used, size - used, "%s%s", used ? separator : "", more);
}

static int list_options(const struct engine_option_set *set, int count)
{
    for (int i = 0; i < count; i++) {
        if (sources[i].set == set)
            return count;
    }
    static int group = ENGINE_FLAGS_GROUP;

    flags[count++] = (struct argp_option){.doc = set->title, .group = group++};
    for (const struct engine_option *option = set->options; option->name; option++, count++) {
        assert(count < MAX_FLAGS - 1);
        sources[count] = option->doc ? (struct source){set, option} : sources[count - 1];
        flags[count] = (struct argp_option){
            .name = option->name,
            .key = option->letter ? option->letter : KEY_TRANSPORT + count,
            .arg = option->value,
            .flags = option->doc ? 0 : OPTION_ALIAS,
            .doc = option->doc,
        };
    }
    return count;
}

__attribute__((constructor)) static void list_flags(void)
{
    static char choices[128];
    static char doc[1024];
    const struct engine_type *type = NULL;
    int count = 0;

    flags[count++] =
        (struct argp_option){"transport", KEY_TRANSPORT, choices, 0, doc, LOOP_FLAGS_GROUP};
    for (size_t i = 0; i < MAX_ENGINES && (type = engine_by_number(i)); i++) {
        names[i] = type->name;
        append(choices, sizeof(choices), "|", type->name);
        append(doc, sizeof(doc), "; ", type->name);
        append(doc, sizeof(doc), ": ", type->doc);
        if (type->options)
            count = list_options(type->options, count);
    }
}

static int number_of(struct argp_state *state, const struct engine_option *option, const char *flag,
                     const char *text)
{
    switch (option->kind) {
    case ENGINE_OPTION_NUMBER:
        return (int)option_number(state, flag, text, option->min, option->max);
    case ENGINE_OPTION_BYTES:
        return (int)option_bytes(state, flag, text, option->min, option->max);
    case ENGINE_OPTION_CHOICE:
        return option_choice(state, flag, text, option->choices);
    default:
        return 1;
    }
}

static void store(struct argp_state *state, const struct source *source, const char *text)
{
    struct engine_settings *settings = &((struct run_settings *)state->input)->engine_settings;
    const struct engine_option *option = source->option;
    const char *refusal = option->refuse ? option->refuse(text) : NULL;
    char flag[64];

    if (option->letter)
        snprintf(flag, sizeof(flag), "-%c", option->letter);
    else
        snprintf(flag, sizeof(flag), "--%s", option->name);
    if (refusal)
        option_error(state, "%s %s %s", flag, text, refusal);
    if (settings->owner && settings->owner != source->set)
        option_error(state, "%s and a flag before it belong to different transports", flag);
    if (!settings->owner)
        source->set->set_defaults(settings->bytes);
    settings->owner = source->set;
    if (option->kind == ENGINE_OPTION_TEXT)
        memcpy(settings->bytes + option->offset, (const void *)&text, sizeof(text));
    else
        memcpy(settings->bytes + option->offset, &(int){number_of(state, option, flag, text)},
               sizeof(int));
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    struct run_settings *settings = state->input;

    if (key == KEY_TRANSPORT) {
        settings->engine = engine_by_number(option_choice(state, "--transport", text, names));
        return 0;
    }
    for (size_t i = 0; i < MAX_FLAGS; i++) {
        if (sources[i].option && flags[i].key == key) {
            store(state, &sources[i], text);
            return 0;
        }
    }
    return ARGP_ERR_UNKNOWN;
}

const struct argp engine_flags_argp = {.options = flags, .parser = parse_flag};
