/* No message and no peer: the loop sleeps until a timer is due, and sees how late it wakes. */
#include <sched.h>
#include <stdio.h>

#include "base/format.h"
#include "loop/engine_table.h"

static int timer_open(struct engine *engine, const struct engine_options *options)
{
    struct sched_param scheduling = {0};
    char priority[32] = "normal priority";

    if (!sched_getparam(0, &scheduling) && scheduling.sched_priority)
        snprintf(priority, sizeof(priority), "real-time priority %d", scheduling.sched_priority);
    engine->info.shape = SHAPE_MARKED;
    engine->info.flags = SERIES_WAKE_UPS;
    snprintf(engine->info.summary, sizeof(engine->info.summary), "timer  a wake-up every %s  %s",
             format_duration(options->settings->interval_ns).text, priority);
    return 0;
}

const struct engine_type engine_timer = {
    .name = "timer",
    .doc = "from a timer's due time until the thread runs",
    .flags = ENGINE_ALONE | ENGINE_ALWAYS_PAUSES,
    .ops = &(const struct engine_ops){.open = timer_open},
};
