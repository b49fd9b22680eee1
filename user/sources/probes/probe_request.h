/* What the user has asked to time: --function, --usdt and --label. */
#pragma once

#include <stddef.h>

#include "sources/probes/call_pairing.h"

struct probe_request {
    const char *text; /* "[OBJECT:]SYMBOL", or "[OBJECT:]PROVIDER:BEGIN,END" */
    bool is_usdt;
};

struct label_request {
    enum label_type type;
    int size;          /* of a function's number, in bytes; negative if it has a sign */
    unsigned argument; /* from 0 */
};

struct function_requests {
    struct probe_request list[MAX_FUNCTIONS];
    size_t count;
    struct label_request label;
};
