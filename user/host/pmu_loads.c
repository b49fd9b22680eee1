/* The event behind --mem. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "host/pmu_parse.h"
#include "host/pmu_sysfs.h"

#define INTEL_MIN_LATENCY 3

static int add_intel_variant(const struct pmu *pmu, struct pmu_event *event,
                             struct failure *failure)
{
    struct pmu_variant *variant = &event->variants[event->variant_count];
    struct pmu_event leader = {0};
    char terms[64];

    snprintf(terms, sizeof(terms), "mem-loads,ldlat=%" PRIu64, event->min_latency);
    int error = pmu_add_variant(pmu, terms, event, failure);
    /* Level 3 would tie it to the first counter, which load latency can't use on newer cores. */
    variant->attr.precise_ip = 2;
    if (error || !pmu_has(pmu, "events", "mem-loads-aux"))
        return error;
    error = pmu_add_variant(pmu, "mem-loads-aux", &leader, failure);
    variant->needs_leader = true;
    variant->leader_config = leader.variants[0].attr.config;
    return error;
}

int pmu_event_for_loads(const char *devices, uint64_t min_latency, struct pmu_event *event,
                        struct failure *failure)
{
    struct core_pmus cores;
    int error = 0;

    memset(event, 0, sizeof(*event));
    event->offered = pmu_precision(devices);
    event->is_memory = true;
    event->min_latency = min_latency;
    if (event->offered == PRECISION_IBS) {
        /* Counting ops, not cycles, gives every load the same chance. */
        const struct pmu ibs = {devices, "ibs_op"};

        event->is_ibs = true;
        text_copy(event->name, sizeof(event->name), "ibs_op");
        return pmu_add_variant(&ibs, pmu_has(&ibs, "format", "cnt_ctl") ? "cnt_ctl=1" : "", event,
                               failure);
    }
    event->min_latency = MAX(min_latency, INTEL_MIN_LATENCY);
    text_copy(event->name, sizeof(event->name), "mem-loads");
    pmu_find_cores(devices, &cores);
    for (size_t i = 0; i < cores.count && event->offered == PRECISION_PEBS && !error; i++)
        if (pmu_has(&cores.list[i], "events", "mem-loads"))
            error = add_intel_variant(&cores.list[i], event, failure);
    if (error || event->variant_count)
        return error;
    return failure_set(
        failure, -ENOENT,
        "--mem needs Intel's PEBS load latency or AMD's IBS, and this host offers "
        "neither (most virtual machines hide them); '-e page-faults --by data' shows "
        "first touches on any host");
}
