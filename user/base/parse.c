#include "base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/macros.h"

#define DIGITS "0123456789"
#define KIB (1ULL << 10)
#define MINUTE_NS (60 * NS_PER_SECOND)
/* Beyond it, a number with a fraction cannot be told from a whole one. */
#define LARGEST_EXACT 0x1p52L

struct unit {
    const char *names; /* each between spaces */
    uint64_t factor;
};

static const struct unit count_units[] = {
    {" k ", 1000}, {" m ", 1000000}, {" g ", 1000000000}, {0}};

static const struct unit byte_units[] = {{" b byte bytes ", 1},     {" k kb kib ", KIB},
                                         {" m mb mib ", KIB << 10}, {" g gb gib ", KIB << 20},
                                         {" t tb tib ", KIB << 30}, {0}};

static const struct unit time_units[] = {
    {" ns nsec ", 1},
    /* With the micro sign, and with the Greek letter. */
    {" us usec \u00b5s \u00b5sec \u03bcs \u03bcsec ", NS_PER_US},
    {" ms msec ", NS_PER_MS},
    {" s sec second seconds ", NS_PER_SECOND},
    {" m min minute minutes ", MINUTE_NS},
    {" h hour hours ", 60 * MINUTE_NS},
    {0}};

int parse_unsigned(const char *text, uint64_t *value)
{
    char *rest = NULL;

    if (!isdigit((unsigned char)text[0]))
        return -EINVAL;
    errno = 0;
    uint64_t number = strtoull(text, &rest, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (errno || *rest)
        return -EINVAL;
    *value = number;
    return 0;
}

/* Also the no-break spaces that come with text copied from a page. */
static size_t space_length(const char *text)
{
    if (isspace((unsigned char)*text))
        return 1;
    if (strncmp(text, "\u00a0", 2) == 0)
        return 2;
    return strncmp(text, "\u202f", 3) == 0 ? 3 : 0;
}

static const char *skip_spaces(const char *text)
{
    while (space_length(text))
        text += space_length(text);
    return text;
}

size_t parse_group_length(const char *text)
{
    size_t separator = *text && strchr(",_'", *text) ? 1 : space_length(text);

    return separator && strspn(text + separator, DIGITS) == 3 ? separator + 3 : 0;
}

/* Copies the number at the start of `text` without its separators, and returns what follows it. */
static const char *copy_number(const char *text, char out[PARSE_TEXT_LIMIT])
{
    size_t length = strspn(text, DIGITS);
    bool may_group = length >= 1 && length <= 3 && text[0] != '0';

    out = mempcpy(out, text, length);
    for (text += length; may_group && (length = parse_group_length(text)); text += length)
        out = mempcpy(out, text + length - 3, 3);
    length = *text == '.' ? 1 + strspn(text + 1, DIGITS) : 0;
    if (tolower((unsigned char)text[length]) == 'e') {
        size_t digits_at = length + 1 + (text[length + 1] == '-' || text[length + 1] == '+');

        if (isdigit((unsigned char)text[digits_at]))
            length = digits_at + strspn(text + digits_at, DIGITS);
    }
    *(char *)mempcpy(out, text, length) = '\0';
    return text + length;
}

int parse_word(const char *text, char word[PARSE_TEXT_LIMIT])
{
    size_t length = 0;

    for (text = skip_spaces(text); *skip_spaces(text) && length + 1 < PARSE_TEXT_LIMIT; text++)
        word[length++] = *text;
    word[length] = '\0';
    return *skip_spaces(text) ? -EINVAL : 0;
}

/* Returns 0 for a name that no unit has. */
static uint64_t factor_of(const char *name, const struct unit *units)
{
    char padded[PARSE_TEXT_LIMIT + 2] = " ";

    *stpcpy(padded + 1, name) = ' ';
    for (; units->names && !strchr(name, ' '); units++) {
        if (strcasestr(units->names, padded))
            return units->factor;
    }
    return 0;
}

struct quantity {
    char number[PARSE_TEXT_LIMIT];
    uint64_t factor;
    long double value;
};

/* `bare_factor` is for a number without a unit; 0 refuses that. */
static int parse_quantity(const char *text, const struct unit *units, uint64_t bare_factor,
                          struct quantity *quantity)
{
    char word[PARSE_TEXT_LIMIT] = "";

    if (parse_word(text, word) || !isdigit((unsigned char)word[word[0] == '.']))
        return -EINVAL;
    const char *unit = skip_spaces(copy_number(word, quantity->number));

    quantity->factor = *unit ? factor_of(unit, units) : bare_factor;
    quantity->value = strtold(quantity->number, NULL) * quantity->factor;
    return quantity->factor ? 0 : -EINVAL;
}

static int parse_whole(const char *text, const struct unit *units, uint64_t *value)
{
    char word[PARSE_TEXT_LIMIT];
    struct quantity quantity;

    if (!parse_word(text, word) && !parse_unsigned(word, value))
        return 0;
    if (parse_quantity(text, units, 1, &quantity))
        return -EINVAL;
    if (!parse_unsigned(quantity.number, value))
        return __builtin_mul_overflow(*value, quantity.factor, value) ? -EINVAL : 0;
    /* "1.000" is a thousand in many countries. */
    if (quantity.factor == 1 && !strpbrk(quantity.number, "eE"))
        return -EINVAL;
    long double whole = roundl(quantity.value);

    if (whole >= 0x1p64L || fabsl(quantity.value - whole) > quantity.value / LARGEST_EXACT)
        return -EINVAL;
    *value = (uint64_t)whole;
    return 0;
}

int parse_count(const char *text, uint64_t *count)
{
    return parse_whole(text, count_units, count);
}

int parse_bytes(const char *text, uint64_t *bytes)
{
    return parse_whole(text, byte_units, bytes);
}

int parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ns)
{
    struct quantity quantity;

    if (parse_quantity(text, time_units, bare_unit_ns, &quantity) ||
        quantity.value >= (long double)(INT64_MAX / 2))
        return -EINVAL;
    *ns = (uint64_t)roundl(quantity.value);
    return 0;
}
