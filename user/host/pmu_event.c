#include "host/pmu_event.h"

#include <stdarg.h>
#include <stdio.h>

int pmu_refuse(struct pmu_failure *failure, int error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(failure->text, sizeof(failure->text), format, arguments);
    va_end(arguments);
    return error;
}
