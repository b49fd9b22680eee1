#include "store/format_1.h"

#include <string.h>

#include "base/text.h"

/* A series flag: both ends ran on one host. */
#define SHARED_CLOCK (1U << 2)

/* Format 1 has only the text. That does not tell why a page faulted, or which RT limit acted. */
static enum mechanism mechanism_in_text(const struct span *span)
{
    switch (span->kind) {
    case KIND_TIMER:
        return text_equal(span->name, "scheduler tick") ? MECHANISM_TICK
                                                        : mechanism_of_timer(span->name);
    case KIND_SOFTIRQ:
        return mechanism_of_timer(span->detail);
    case KIND_IRQ:
        return text_starts_with(span->detail, "IRQ ") ? MECHANISM_DEVICE_IRQ : MECHANISM_NONE;
    case KIND_IPI:
        return text_equal(span->name, "TLB shootdown") ? MECHANISM_TLB_SHOOTDOWN : MECHANISM_NONE;
    case KIND_THROTTLED:
        return span->detail ? MECHANISM_CPU_QUOTA : MECHANISM_NONE;
    case KIND_PREEMPT:
        if (!span->pid || !span->name)
            return MECHANISM_NONE;
        /* Kernel threads that belong to a CPU have its number behind a slash. */
        return strchr(span->name, '/') ? mechanism_of_work(span->name, span->detail)
                                       : MECHANISM_MOVABLE_TASK;
    default:
        return MECHANISM_NONE;
    }
}

static int migrate(void *onward, const struct event *old)
{
    const struct event beside = {
        EVENT_PARTICIPANT, PARTICIPANT_PEER,
        .described = {PARTICIPANT_LOCAL, PARTICIPANT_LOCAL, ROLE_RESPONDER}};
    struct event event = *old;
    int error = 0;

    if (event.type == EVENT_SPAN)
        event.span.mechanism = mechanism_in_text(&event.span);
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
