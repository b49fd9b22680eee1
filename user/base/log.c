#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

static bool verbose_output;
static bool is_quiet;

void log_set_quiet(bool quiet)
{
    is_quiet = quiet;
}

void log_set_verbose(bool verbose)
{
    verbose_output = verbose;
}

bool log_is_verbose(void)
{
    return verbose_output;
}

static void write_line(const char *prefix, const char *format, va_list arguments)
{
    int saved_errno = errno;
    char raw[2048];
    char printable[4096];

    vsnprintf(raw, sizeof(raw), format, arguments);
    fprintf(stderr, "whylat: %s%s\n", prefix, text_printable(raw, printable, sizeof(printable)));
    errno = saved_errno;
}

#define DEFINE_LEVEL(function, prefix, enabled)                                                    \
    void function(const char *format, ...)                                                         \
    {                                                                                              \
        va_list arguments;                                                                         \
        if (!(enabled) || is_quiet)                                                                \
            return;                                                                                \
        va_start(arguments, format);                                                               \
        write_line(prefix, format, arguments);                                                     \
        va_end(arguments);                                                                         \
    }

DEFINE_LEVEL(log_error, "", true)
DEFINE_LEVEL(log_warning, "warning: ", true)
DEFINE_LEVEL(log_info, "", true)
DEFINE_LEVEL(log_debug, "debug: ", verbose_output)
