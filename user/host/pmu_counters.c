#include "host/pmu_counters.h"

#include "host/pmu_parse.h"
#include "host/pmu_sysfs.h"

static void add_generic(const char *devices, const char *name, struct pmu_counters *counters)
{
    struct failure failure = {0};
    struct pmu_event event;

    if (pmu_event_parse(devices, name, &event, &failure) == 0)
        counters->list[counters->count++] =
            (struct pmu_counter){name, event.variants[0].attr, .scale = 1};
}

/* Adds those of the names that the PMU lists, provided that it lists the first. */
static bool add_listed(const struct pmu *pmu, const char *const *names, bool as_group,
                       struct pmu_counters *counters)
{
    if (!pmu_has(pmu, "events", names[0]))
        return false;
    for (const char *const *name = names; *name; name++) {
        struct failure failure = {0};
        struct pmu_event event = {0};

        if (pmu_has(pmu, "events", *name) && pmu_add_variant(pmu, *name, &event, &failure) == 0)
            counters->list[counters->count++] =
                (struct pmu_counter){*name, event.variants[0].attr, pmu_event_scale(pmu, *name),
                                     as_group && name > names};
    }
    return true;
}

void pmu_counters_choose(const char *devices, struct pmu_counters *counters)
{
    /* The kernel counts these only in a group that "slots" leads. */
    static const char *const metrics[] = {"slots",
                                          "topdown-retiring",
                                          "topdown-bad-spec",
                                          "topdown-fe-bound",
                                          "topdown-be-bound",
                                          "topdown-mem-bound",
                                          NULL};
    static const char *const slot_events[] = {"topdown-total-slots",      "topdown-slots-issued",
                                              "topdown-slots-retired",    "topdown-fetch-bubbles",
                                              "topdown-recovery-bubbles", NULL};
    struct core_pmus cores;

    counters->count = 0;
    pmu_find_cores(devices, &cores);
    if (!cores.count)
        return;
    add_generic(devices, "cycles", counters);
    add_generic(devices, "ref-cycles", counters);
    add_generic(devices, "instructions", counters);
    if (add_listed(cores.list, metrics, true, counters) ||
        add_listed(cores.list, slot_events, false, counters))
        return;
    add_generic(devices, "stalled-cycles-frontend", counters);
    add_generic(devices, "stalled-cycles-backend", counters);
}
