#include "loop/settings.h"

#include <stddef.h>

#include "base/clock.h"

#define DEFAULT_TIMEOUT_NS (5 * NS_PER_SECOND)

const char *const operation_names[] = {"write", "send", "read", "atomic", NULL};

struct run_settings run_settings_default(void)
{
    return (struct run_settings){
        .first_bytes = RUN_DEFAULT_MESSAGE_BYTES,
        .last_bytes = RUN_DEFAULT_MESSAGE_BYTES,
        .timeout_ns = DEFAULT_TIMEOUT_NS,
        .cpu = RUN_ANY_CPU,
        .peer_cpu = RUN_ANY_CPU,
        .port = RUN_DEFAULT_PORT,
    };
}
