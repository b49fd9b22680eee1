#include "base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

static int parse_leading_unsigned(const char *text, uint64_t *value, char **rest)
{
    if (!isdigit((unsigned char)text[0]))
        return -EINVAL;
    errno = 0;
    *value = strtoull(text, rest, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return errno ? -EINVAL : 0;
}

int parse_unsigned(const char *text, uint64_t *value)
{
    char *rest = NULL;

    return parse_leading_unsigned(text, value, &rest) || *rest ? -EINVAL : 0;
}

int parse_count(const char *text, uint64_t *count)
{
    char *rest = NULL;
    uint64_t exponent = 0;

    if (parse_leading_unsigned(text, count, &rest))
        return -EINVAL;
    if (*rest && (*rest != 'e' || parse_unsigned(rest + 1, &exponent) || exponent > 19))
        return -EINVAL;
    for (; exponent > 0; exponent--)
        if (__builtin_mul_overflow(*count, 10, count))
            return -EINVAL;
    return 0;
}

int parse_bytes(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "KMGT";
    char *rest = NULL;

    if (parse_leading_unsigned(text, bytes, &rest))
        return -EINVAL;
    if (!*rest)
        return 0;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*rest));
    if (!prefix || (rest[1] && strcmp(rest + 1, "B") != 0 && strcmp(rest + 1, "iB") != 0))
        return -EINVAL;
    uint64_t unit = 1ULL << (10 * (prefix - prefixes + 1));
    return __builtin_mul_overflow(*bytes, unit, bytes) ? -EINVAL : 0;
}

int parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ns)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {{"ns", 1},
                 {"us", NS_PER_US},
                 {"µs", NS_PER_US},
                 {"ms", NS_PER_MS},
                 {"s", NS_PER_SECOND},
                 {"m", 60 * NS_PER_SECOND},
                 {"min", 60 * NS_PER_SECOND},
                 {"h", 3600 * NS_PER_SECOND}};
    char *rest = NULL;

    if (!isdigit((unsigned char)text[text[0] == '.']))
        return -EINVAL;
    long double number = strtold(text, &rest);
    uint64_t unit = *rest ? 0 : bare_unit_ns;
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (strcmp(rest, units[i].name) == 0)
            unit = units[i].ns;
    long double scaled = number * unit + 0.5L;
    if (!unit || scaled >= (long double)(INT64_MAX / 2))
        return -EINVAL;
    *ns = (uint64_t)scaled;
    return 0;
}
