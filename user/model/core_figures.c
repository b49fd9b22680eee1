#include "model/core_figures.h"

#include "base/text.h"

#define UNKNOWN (-1.0)

const char *slot_use_name(enum slot_use use)
{
    static const char *const names[SLOT_USE_COUNT] = {"retiring", "bad_speculation", "front_end",
                                                      "back_end", "memory"};

    return names[use];
}

/* Events for each nanosecond that the counter ran, so that multiplexing cancels out. */
static double rate(const struct profile *profile, const char *name)
{
    vector_for_each (counter, &profile->counters)
        if (text_equal(counter->name, name) && counter->running_ns)
            return (double)counter->value / (double)counter->running_ns;
    return UNKNOWN;
}

static double ratio(double part, double whole)
{
    return part >= 0 && whole > 0 ? part / whole : UNKNOWN;
}

/* Intel, from Ice Lake on. */
static bool from_metrics(const struct profile *profile, double *shares)
{
    static const char *const names[SLOT_USE_COUNT] = {"topdown-retiring", "topdown-bad-spec",
                                                      "topdown-fe-bound", "topdown-be-bound",
                                                      "topdown-mem-bound"};
    double slots = 0;

    for (int use = 0; use < SLOTS_MEMORY; use++) {
        if (rate(profile, names[use]) < 0)
            return false;
        slots += rate(profile, names[use]);
    }
    for (int use = 0; use < SLOT_USE_COUNT; use++)
        shares[use] = ratio(rate(profile, names[use]), slots);
    return true;
}

/* Intel, before Ice Lake: the back end is what the other three leave. */
static bool from_slot_events(const struct profile *profile, double *shares)
{
    double slots = rate(profile, "topdown-total-slots");
    double issued = ratio(rate(profile, "topdown-slots-issued"), slots);
    double retired = ratio(rate(profile, "topdown-slots-retired"), slots);
    double fetch = ratio(rate(profile, "topdown-fetch-bubbles"), slots);
    double recovery = ratio(rate(profile, "topdown-recovery-bubbles"), slots);

    if (issued < 0 || retired < 0 || fetch < 0 || recovery < 0)
        return false;
    shares[SLOTS_RETIRING] = retired;
    shares[SLOTS_BAD_SPECULATION] = MAX(issued - retired + recovery, 0);
    shares[SLOTS_FRONT_END] = fetch;
    shares[SLOTS_BACK_END] = MAX(1 - retired - shares[SLOTS_BAD_SPECULATION] - fetch, 0);
    return true;
}

struct core_figures core_figures_of(const struct profile *profile)
{
    double cycles = rate(profile, "cycles");
    bool counts_idle = profile->events.count && profile->events.items[0].flags & PROFILE_PER_CPU;
    struct core_figures figures = {
        .gigahertz = counts_idle || cycles <= 0 ? UNKNOWN : cycles,
        .reference_ratio = ratio(cycles, rate(profile, "ref-cycles")),
        .instructions_per_cycle = ratio(rate(profile, "instructions"), cycles),
        .shares = {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN},
    };

    if (from_metrics(profile, figures.shares) || from_slot_events(profile, figures.shares))
        return figures;
    double front = ratio(rate(profile, "stalled-cycles-frontend"), cycles);
    double back = ratio(rate(profile, "stalled-cycles-backend"), cycles);
    /* Emulators, and some CPUs, offer these two and never count them. */
    figures.shares[SLOTS_FRONT_END] = front > 0 ? front : UNKNOWN;
    figures.shares[SLOTS_BACK_END] = back > 0 ? back : UNKNOWN;
    figures.shares_of_cycles = true;
    return figures;
}
