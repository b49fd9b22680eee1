/* The order in which a server takes requests: that of loop/engine.h, and no other. */
#pragma once

#include "loop/message.h"

enum request_stage {
    STAGE_GREETED,
    STAGE_OPENED,
    STAGE_CONNECTED,
    STAGE_BETWEEN_SERIES,
    STAGE_IN_SERIES,
    STAGE_FINISHED,
};

/* Zeroed at the start of a session. */
struct request_order {
    enum request_stage stage;
    unsigned replies_owed; /* the caller counts it down */
    uint64_t first_bytes;
    uint64_t last_bytes;
    bool is_loaded;
};

/* Whether `request` may come now; if so, moves on. */
bool request_order_admit(struct request_order *order, const struct message *request);
/* How many replies an end in `role` gives to a request. */
unsigned request_reply_count(enum message_type type, enum role role);
