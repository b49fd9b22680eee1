#include "base/failure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/limits.h"
#include "base/log.h"

static void describe(struct failure *failure, int error, const char *format, va_list arguments)
{
    int saved_errno = errno;

    failure->error = error;
    vsnprintf(failure->text, sizeof(failure->text), format, arguments);
    limits_explain(error, failure->text, sizeof(failure->text));
    errno = saved_errno;
}

int failure_set(struct failure *failure, int error, const char *format, ...)
{
    va_list arguments;

    if (failure->error)
        return failure->error;
    va_start(arguments, format);
    describe(failure, error, format, arguments);
    va_end(arguments);
    return error;
}

int failure_check(struct failure *failure, int error, const char *doing)
{
    return error ? failure_set(failure, error, "cannot %s: %s", doing, strerror(-error)) : 0;
}

int failure_log(const struct failure *failure)
{
    if (failure->error)
        log_error("%s", failure->text);
    return failure->error;
}

void failure_log_now(int error, const char *format, ...)
{
    struct failure failure;
    va_list arguments;

    va_start(arguments, format);
    describe(&failure, error, format, arguments);
    va_end(arguments);
    log_error("%s", failure.text);
}
