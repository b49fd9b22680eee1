#include "measure/run_failure.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int run_fail(struct run_failure *failure, int error, const char *format, ...)
{
    va_list arguments;

    if (failure->error)
        return failure->error;
    va_start(arguments, format);
    vsnprintf(failure->text, sizeof(failure->text), format, arguments);
    va_end(arguments);
    return failure->error = error;
}

int run_check(struct run_failure *failure, int error, const char *doing)
{
    return error ? run_fail(failure, error, "cannot %s: %s", doing, strerror(-error)) : 0;
}
