#include "explain/profile/sample_hits.h"

#include <linux/perf_event.h>

#include "base/text.h"

/* Newer than the oldest headers that whylat builds with. */
#define LEVEL_NUMBER_L2_MISS_BUFFER 0x05

static enum memory_level level_by_bits(uint64_t bits)
{
    static const struct {
        uint64_t bits;
        enum memory_level level;
    } nearest_first[] = {
        {PERF_MEM_LVL_L1, LEVEL_L1},
        {PERF_MEM_LVL_LFB, LEVEL_FILL_BUFFER},
        {PERF_MEM_LVL_L2, LEVEL_L2},
        {PERF_MEM_LVL_L3, LEVEL_L3},
        {PERF_MEM_LVL_LOC_RAM, LEVEL_RAM},
        {PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2 | PERF_MEM_LVL_REM_CCE1 |
             PERF_MEM_LVL_REM_CCE2,
         LEVEL_REMOTE},
    };

    for (size_t i = 0; i < ARRAY_SIZE(nearest_first); i++)
        if (bits & nearest_first[i].bits)
            return nearest_first[i].level;
    return LEVEL_OTHER;
}

/* The kernel gives a level as bits, as a number, or both, depending on its age and the CPU. */
enum memory_level memory_level_of(uint64_t data_source)
{
    union perf_mem_data_src source = {.val = data_source};

    /* "Missed L3" does not say where the data was found. */
    if ((source.mem_lvl & PERF_MEM_LVL_MISS && !(source.mem_lvl & PERF_MEM_LVL_HIT)) ||
        source.mem_lvl & (PERF_MEM_LVL_IO | PERF_MEM_LVL_UNC))
        return LEVEL_OTHER;
    if (source.mem_remote)
        return LEVEL_REMOTE;
    switch (source.mem_lvl_num) {
    case PERF_MEM_LVLNUM_L1:
        return LEVEL_L1;
    case PERF_MEM_LVLNUM_LFB:
    case LEVEL_NUMBER_L2_MISS_BUFFER:
        return LEVEL_FILL_BUFFER;
    case PERF_MEM_LVLNUM_L2:
        return LEVEL_L2;
    case PERF_MEM_LVLNUM_L3:
        return LEVEL_L3;
    case PERF_MEM_LVLNUM_RAM:
        return LEVEL_RAM;
    default:
        return level_by_bits(source.mem_lvl);
    }
}

bool sample_hits(const struct profile_event *event, const struct raw_sample *sample,
                 struct hits *hits)
{
    union perf_mem_data_src source = {.val = sample->data_source};

    *hits = (struct hits){.count = 1, .weight = sample->weight};
    if (!(event->flags & PROFILE_MEMORY))
        return true;
    if (text_equal(event->mechanism, "IBS") &&
        (!(source.mem_op & PERF_MEM_OP_LOAD) || sample->latency < event->min_latency))
        return false;
    hits->levels[memory_level_of(sample->data_source)] = 1;
    hits->latency_count = sample->latency > 0;
    hits->latency_sum = hits->latency_max = sample->latency;
    return true;
}
