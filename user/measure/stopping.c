#include "measure/stopping.h"

#include <string.h>

#include "base/clock.h"
#include "host/stop_signal.h"

struct stopping stopping_after(struct child *child, uint64_t duration_ns)
{
    return (struct stopping){child, duration_ns ? clock_now_ns() + duration_ns : UINT64_MAX};
}

bool stopping_wait(const struct stopping *stopping, uint64_t until_ns)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t wait_ns =
        stop_signal_received() ? 0 : SATURATING_SUB(MIN(until_ns, stopping->end_ns), now_ns);

    if (stopping->child && child_wait(stopping->child, wait_ns))
        return true;
    if (!stopping->child && wait_ns)
        clock_sleep_ns(wait_ns);
    return stop_signal_received() || clock_now_ns() >= stopping->end_ns;
}

int stopping_end_command(struct child *child, const struct feed *feed)
{
    if (!child)
        return 0;
    child_stop(child);
    const struct child_end end = child_end(child);

    if (!feed)
        return 0;
    if (end.was_terminated)
        return feed_note(
            feed, PARTICIPANT_LOCAL, "the command was still running at the end, so whylat %s",
            end.has_ended ? "ended it with SIGTERM" : "sent it SIGTERM, which it has outlived");
    return end.signal ? feed_note(feed, PARTICIPANT_LOCAL, "the command died of signal %d (%s)",
                                  end.signal, strsignal(end.signal))
                      : 0;
}
