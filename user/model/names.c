#include "model/names.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"

#define BOOKKEEPING_BYTES 64

struct name {
    struct name *same_hash;
    char text[];
};

struct names {
    struct map chains;
    size_t bytes;
    size_t limit_bytes;
};

static const char overflow[] = NAMES_OVERFLOW;

struct names *names_new(size_t limit_bytes)
{
    struct names *names = malloc(sizeof(*names));

    if (names)
        *names = (struct names){MAP_OF(uint64_t, struct name *), 0, limit_bytes};
    return names;
}

void names_free(struct names *names)
{
    struct name **chain = NULL;

    if (!names)
        return;
    for (size_t cursor = 0; (chain = map_next(&names->chains, &cursor, NULL));) {
        while (*chain) {
            struct name *first = *chain;

            *chain = first->same_hash;
            free(first);
        }
    }
    map_free(&names->chains);
    free(names);
}

size_t names_bytes(const struct names *names)
{
    return names->bytes;
}

static const char *find(const struct names *names, const char *text, size_t length)
{
    uint64_t hash = hash_bytes(text, length);
    struct name **chain = map_find(&names->chains, &hash);

    for (struct name *name = chain ? *chain : NULL; name; name = name->same_hash)
        if (strncmp(name->text, text, length) == 0 && !name->text[length])
            return name->text;
    return NULL;
}

static const char *add(struct names *names, const char *text, size_t length)
{
    uint64_t hash = hash_bytes(text, length);

    if (names->bytes + length + BOOKKEEPING_BYTES > names->limit_bytes ||
        strcmp(text, overflow) == 0)
        return overflow;
    struct name **chain = map_insert(&names->chains, &hash);
    struct name *name = chain ? malloc(sizeof(*name) + length + 1) : NULL;
    if (!name)
        return overflow;
    memcpy(name->text, text, length + 1);
    name->same_hash = *chain;
    *chain = name;
    names->bytes += length + BOOKKEEPING_BYTES;
    return name->text;
}

const char *names_intern_bytes(struct names *names, const char *text, size_t length)
{
    char valid[NAMES_MAX_LENGTH];

    if (!text || !length || !text[0])
        return NULL;
    const char *known = find(names, text, strnlen(text, length));
    if (known)
        return known;
    length = strlen(text_valid_utf8(text, length, valid, sizeof(valid)));
    known = find(names, valid, length);
    return known ? known : add(names, valid, length);
}

const char *names_intern(struct names *names, const char *text)
{
    return names_intern_bytes(names, text, text ? strlen(text) : 0);
}

const char *names_format(struct names *names, const char *format, ...)
{
    char text[NAMES_MAX_LENGTH];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    return names_intern(names, text);
}
