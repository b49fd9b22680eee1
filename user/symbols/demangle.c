#include "symbols/demangle.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

char *__cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status);

char *demangle(const char *symbol)
{
    const char *suffix = symbol + strcspn(symbol, "@");
    char *bare = strndup(symbol, (size_t)(suffix - symbol));
    int status = 0;

    if (!bare)
        return NULL;
    /* Without the prefix, a C function named "f" would read as the type "float". */
    char *plain = text_starts_with(bare, "_Z") ? __cxa_demangle(bare, NULL, NULL, &status) : NULL;
    size_t size = strlen(plain ?: bare) + sizeof("@plt");
    char *name = malloc(size);
    if (name)
        stpcpy(stpcpy(name, plain ?: bare), text_equal(suffix, "@plt") ? suffix : "");
    free(plain);
    free(bare);
    return name;
}
