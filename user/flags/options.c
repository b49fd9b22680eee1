#include "flags/options.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/format.h"
#include "base/parse.h"
#include "base/text.h"
#include "flags/commands.h"

void option_error(struct argp_state *state, const char *format, ...)
{
    char message[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    argp_error(state, "%s", PRINTABLE(message));
    exit(EXIT_USAGE);
}

/* Countries differ in what a comma and a point mean. */
static const char *separator_hint(const char *text)
{
    return strpbrk(text, ",.") ? "; a point starts a fraction, and a comma groups three digits"
                               : "";
}

uint64_t option_number(struct argp_state *state, const char *flag, const char *text, uint64_t min,
                       uint64_t max)
{
    uint64_t value = 0;

    if (parse_count(text, &value) || value < min || value > max)
        option_error(state, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'%s",
                     flag, min, max, text, value ? "" : separator_hint(text));
    return value;
}

pid_t option_pid(struct argp_state *state, const char *flag, const char *text)
{
    char word[PARSE_TEXT_LIMIT];

    if (!parse_word(text, word) && strpbrk(word, ", \t\n"))
        option_error(state, "%s takes one pid, in digits alone; '%s' could be a list", flag, text);
    return (pid_t)option_number(state, flag, text, 1, INT32_MAX);
}

uint64_t option_bytes(struct argp_state *state, const char *flag, const char *text, uint64_t min,
                      uint64_t max)
{
    uint64_t bytes = 0;

    if (parse_bytes(text, &bytes) || bytes < min || bytes > max)
        option_error(state,
                     "%s takes a size from %s to %s, written as in 4096, 64K or 1M, not '%s'%s",
                     flag, format_bytes(min).text, format_bytes(max).text, text,
                     bytes ? "" : separator_hint(text));
    return bytes;
}

uint64_t option_duration(struct argp_state *state, const char *flag, const char *text,
                         uint64_t bare_unit_ns)
{
    uint64_t ns = 0;

    if (parse_duration(text, bare_unit_ns, &ns) || ns == 0)
        option_error(state,
                     "%s takes a time above zero with its unit, as in 5us or 10s, not '%s'%s", flag,
                     text, separator_hint(text));
    return ns;
}

void option_cpus(struct argp_state *state, const char *flag, const char *text,
                 struct cpu_mask *cpus)
{
    if (cpu_mask_parse(text, cpus) || cpu_mask_count(cpus) == 0)
        option_error(state, "%s takes a list of CPUs, as in 3 or 0-3,8, not '%s'", flag, text);
}

int option_choice(struct argp_state *state, const char *flag, const char *text,
                  const char *const *choices)
{
    char word[PARSE_TEXT_LIMIT];
    bool fits = !parse_word(text, word);
    char list[1024] = "";
    size_t used = 0;

    for (int i = 0; choices[i]; i++) {
        if (fits && strcasecmp(word, choices[i]) == 0)
            return i;
        if (used < sizeof(list))
            used += (size_t)snprintf(list + used, sizeof(list) - used, "%s%s", i ? ", " : "",
                                     choices[i]);
    }
    option_error(state, "%s takes one of %s, not '%s'", flag, list, text);
}
