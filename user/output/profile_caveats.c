#include "output/profile_caveats.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/format.h"

#define FEW_SAMPLES 400
#define SPIN_WORTH_A_WORD 0.01
#define LOW_COVERAGE 0.8

PRINTF_LIKE(2) static void add(struct caveats *caveats, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(caveats->sentences[caveats->count++], sizeof(caveats->sentences[0]), format,
              arguments);
    va_end(arguments);
}

/* The kernel skips the program without a trace, for one while another BPF program runs. */
static bool misses_events(const struct profile_event *event)
{
    /* Timers stop on an idle CPU, and its clock does not. */
    bool counts_idle = event->flags & PROFILE_PER_CPU && event->nature == NATURE_CLOCK;
    uint64_t expected = event->period ? event->counted / event->period : event->hits.count;

    return !event->lost && !event->throttles && !counts_idle &&
           !(event->flags & PROFILE_FILTERED) && expected >= FEW_SAMPLES &&
           (double)event->hits.weight < LOW_COVERAGE * (double)event->counted;
}

static void add_on_delivery(const struct profile_event *event, struct caveats *caveats)
{
    if (event->lost)
        add(caveats, "%s samples found their ring full: lower the rate, or raise --ring-size",
            format_count(event->lost).text);
    if (event->throttles)
        add(caveats, "the kernel throttled the sampling, so busy moments count too little: lower "
                     "the rate");
    if (profile_is_multiplexed(event))
        add(caveats,
            "the event took turns on its counter and saw %s of the time: sample fewer at once, "
            "or add --no-counters",
            format_share(event->running_ns, event->enabled_ns).text);
    if (misses_events(event))
        add(caveats,
            "the samples stand for %s of the events counted: the rest fell in short-lived threads, "
            "or where sampling was held off",
            format_share(event->hits.weight, event->counted).text);
}

void profile_caveats(const struct profile *profile, uint64_t index, struct caveats *caveats)
{
    const struct profile_event *event = &profile->events.items[index];
    uint64_t spinning = 0;

    caveats->count = 0;
    vector_for_each (address, &profile->addresses)
        if (address->event == index && address->flags & ADDRESS_SPIN)
            spinning += address->hits.weight;
    add_on_delivery(event, caveats);
    if (!event->hits.count)
        add(caveats, "no samples: the target hardly ran, or never caused this event");
    else if (event->hits.count < FEW_SAMPLES && event->period != 1)
        add(caveats, "with so few samples, a share can be off by %.0f points by chance alone",
            100 / sqrt((double)event->hits.count));
    if (event->nature == NATURE_INSTRUCTIONS)
        add(caveats, "instructions are not time: one that stalls for 300 cycles counts the same as "
                     "one that takes 1; sample cycles to see where the time goes");
    if (event->flags & PROFILE_ONE_LATE)
        add(caveats, "a watchpoint fires after the access: each address is the next instruction's");
    if ((double)spinning > SPIN_WORTH_A_WORD * (double)event->hits.weight)
        add(caveats, "%s of the samples are in spin loops: that is waiting, not work",
            format_share(spinning, event->hits.weight).text);
    if (event->precise && event->exact_samples < event->hits.count)
        add(caveats, "the CPU vouched for the address of %s of the samples; the others can be late",
            format_share(event->exact_samples, event->hits.count).text);
}
