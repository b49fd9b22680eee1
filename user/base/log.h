/* Messages for the user, on stderr. Control characters are escaped, so outside text is safe. */
#pragma once

#include <stdbool.h>

#include "base/failure.h"
#include "base/macros.h"

void log_set_verbose(bool verbose);
bool log_is_verbose(void);
/* For a first look at something whose faults will be told later. */
void log_set_quiet(bool quiet);

void log_error(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);
void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_debug(const char *format, ...) PRINTF_LIKE(1);
