/* Any text is safe, and spaces around a value change nothing. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/parse.h"

static int parse_nanoseconds(const char *text, uint64_t *ns)
{
    return parse_duration(text, 1, ns);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int (*const parsers[])(const char *, uint64_t *) = {parse_count, parse_bytes,
                                                        parse_nanoseconds};
    char *text = NULL;
    char *padded = NULL;

    if (asprintf(&text, "%.*s", (int)size, size ? (const char *)data : "") < 0 ||
        asprintf(&padded, " %s\r\n", text) < 0)
        abort();
    for (int i = 0; i < 3; i++) {
        uint64_t values[2] = {0};
        int error = parsers[i](text, &values[0]);

        assert(error == parsers[i](padded, &values[1]));
        assert(error || values[0] == values[1]);
    }
    free(text);
    free(padded);
    return 0;
}
