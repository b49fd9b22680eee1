/* Messages for the user, on stderr. Control characters are escaped, so outside text is safe. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

void log_set_verbose(bool verbose);
bool log_is_verbose(void);

void log_error(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);
void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_debug(const char *format, ...) PRINTF_LIKE(1);

/*
 * Logs an error and yields `error`. The function that knows the cause and the fix logs; its
 * callers pass the negative errno on in silence.
 */
#define log_failure(error, ...)                                                                    \
    ({                                                                                             \
        int logged_error = (error);                                                                \
        log_error(__VA_ARGS__);                                                                    \
        logged_error;                                                                              \
    })
