#include "store/format_1.h"

/* A series flag: both ends ran on one host. */
#define SHARED_CLOCK (1U << 2)

static int migrate(void *onward, const struct event *old)
{
    const struct event beside = {
        EVENT_PARTICIPANT, PARTICIPANT_PEER,
        .described = {PARTICIPANT_LOCAL, PARTICIPANT_LOCAL, ROLE_RESPONDER}};
    struct event event = *old;
    int error = 0;

    if (event.type == EVENT_SERIES && event.series.flags & SHARED_CLOCK) {
        event.series.flags &= ~SHARED_CLOCK;
        error = sink_send(onward, &beside);
    }
    return error ?: sink_send(onward, &event);
}

struct feed format_1_feed(const struct feed *onward)
{
    return (struct feed){{migrate, (void *)&onward->sink}, onward->names};
}
