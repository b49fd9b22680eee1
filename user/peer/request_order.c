#include "peer/request_order.h"

static const struct {
    enum request_stage from;
    enum request_stage to;
} steps[] = {
    [MESSAGE_OPEN] = {STAGE_GREETED, STAGE_OPENED},
    [MESSAGE_CONNECT] = {STAGE_OPENED, STAGE_CONNECTED},
    [MESSAGE_TRACE] = {STAGE_CONNECTED, STAGE_BETWEEN_SERIES},
    [MESSAGE_BEGIN] = {STAGE_BETWEEN_SERIES, STAGE_IN_SERIES},
    [MESSAGE_RUN] = {STAGE_IN_SERIES, STAGE_IN_SERIES},
    [MESSAGE_END] = {STAGE_IN_SERIES, STAGE_BETWEEN_SERIES},
    [MESSAGE_FINISH] = {STAGE_BETWEEN_SERIES, STAGE_FINISHED},
};

unsigned request_reply_count(enum message_type type, enum role role)
{
    return (type < ARRAY_SIZE(steps) || type == MESSAGE_LOAD) +
           (type == MESSAGE_RUN && role == ROLE_RESPONDER);
}

bool request_order_admit(struct request_order *order, const struct message *request)
{
    enum message_type type = request->type;

    if (type == MESSAGE_ORDER && order->stage == STAGE_GREETED) {
        order->stage = STAGE_FINISHED;
        return true;
    }
    if (type == MESSAGE_PING)
        return order->stage != STAGE_GREETED;
    if (type == MESSAGE_STOP || type == MESSAGE_LIMITS)
        return order->stage == STAGE_IN_SERIES;
    if (type == MESSAGE_LOAD && order->stage == STAGE_BETWEEN_SERIES && !order->replies_owed &&
        !order->is_loaded) {
        order->is_loaded = true;
        order->replies_owed = 1;
        return true;
    }
    if (type >= ARRAY_SIZE(steps) || order->replies_owed)
        return false;
    /* After a failure the client still asks for the last events. */
    bool gives_up = type == MESSAGE_FINISH && order->stage == STAGE_IN_SERIES;

    if (order->stage != steps[type].from && !gives_up)
        return false;
    if (type == MESSAGE_BEGIN &&
        (request->message_bytes < order->first_bytes || request->message_bytes > order->last_bytes))
        return false;
    if (type == MESSAGE_OPEN) {
        order->first_bytes = request->open.first_bytes;
        order->last_bytes = request->open.last_bytes;
    }
    order->stage = steps[type].to;
    order->replies_owed = request_reply_count(type, ROLE_RESPONDER);
    return true;
}
