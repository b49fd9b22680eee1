/* An engine's own flags, as data. flags/engine_flags.c parses them into the engine's settings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ENGINE_SETTINGS_BYTES 128

/* The comment gives the type of the field that takes the value. */
enum engine_option_kind {
    ENGINE_OPTION_SWITCH, /* int, set to 1 */
    ENGINE_OPTION_NUMBER, /* int */
    ENGINE_OPTION_BYTES,  /* int */
    ENGINE_OPTION_CHOICE, /* int, an index into `choices` */
    ENGINE_OPTION_TEXT,   /* const char * */
};

struct engine_option {
    const char *name;
    char letter; /* 0 for none */
    enum engine_option_kind kind;
    size_t offset;     /* of the field in the engine's settings */
    const char *value; /* for --help, as in "BYTES" */
    const char *doc;   /* NULL makes it another name for the option before it */
    int min;
    int max;
    const char *const *choices; /* NULL-terminated */
    /* Optional. Says why the option cannot take this text, or returns NULL. */
    const char *(*refuse)(const char *text);
};

/* Several engines may share one. */
struct engine_option_set {
    const char *title;
    const struct engine_option *options; /* ends with a NULL name */
    void (*set_defaults)(void *settings);
};

/* What the flags of one option set have asked for. */
struct engine_settings {
    const struct engine_option_set *owner; /* NULL until such a flag is given */
    _Alignas(uint64_t) uint8_t bytes[ENGINE_SETTINGS_BYTES];
};
