#include "model/mechanism.h"

#include "base/macros.h"
#include "base/text.h"

enum mechanism mechanism_of_timer(const char *callback)
{
    static const struct {
        const char *callback;
        enum mechanism mechanism;
    } timers[] = {
        {"hrtimer_wakeup", MECHANISM_TASK_TIMER},
        {"timerfd_tmrproc", MECHANISM_TASK_TIMER},
        {"posix_timer_fn", MECHANISM_TASK_TIMER},
        {"it_real_fn", MECHANISM_TASK_TIMER},
        {"tcp_keepalive_timer", MECHANISM_SOCKET_TIMER},
        {"tcp_write_timer", MECHANISM_SOCKET_TIMER},
        {"tcp_delack_timer", MECHANISM_SOCKET_TIMER},
        {"watchdog_timer_fn", MECHANISM_WATCHDOG},
    };

    for (size_t i = 0; i < ARRAY_SIZE(timers); i++)
        if (text_equal(callback, timers[i].callback))
            return timers[i].mechanism;
    return MECHANISM_NONE;
}

enum mechanism mechanism_of_work(const char *worker, const char *function)
{
    if (text_equal(function, "vmstat_update") || text_equal(function, "vmstat_shepherd"))
        return MECHANISM_VMSTAT;
    return text_starts_with(worker, "kworker/u") ? MECHANISM_UNBOUND_WORK : MECHANISM_NONE;
}
