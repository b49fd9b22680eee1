#include "host/pmu_names.h"

#include <perfmon/pfmlib.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

static const struct generic_event {
    const char *name;
    const char *alias;
    uint32_t type;
    uint64_t config;
} generic_events[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS)},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES)},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES)},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES)},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK)},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK)},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS)},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ)},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS)},
    {"cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES)},
};

/* "L1-dcache-load-misses". The lists are in the order of the kernel's numbers. */
static bool cache_name(const char *name, struct perf_event_attr *attr)
{
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const outcomes[] = {"loads",        "load-misses", "stores",
                                           "store-misses", "prefetches",  "prefetch-misses"};

    for (uint64_t cache = 0; cache < ARRAY_SIZE(caches); cache++) {
        for (uint64_t outcome = 0; outcome < ARRAY_SIZE(outcomes); outcome++) {
            char candidate[64];

            snprintf(candidate, sizeof(candidate), "%s-%s", caches[cache], outcomes[outcome]);
            if (strcasecmp(name, candidate) == 0) {
                attr->type = PERF_TYPE_HW_CACHE;
                attr->config = cache | outcome / 2 << 8 | outcome % 2 << 16;
                return true;
            }
        }
    }
    return false;
}

bool pmu_generic_name(const char *name, struct perf_event_attr *attr)
{
    for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++) {
        if (text_equal(name, generic_events[i].name) || text_equal(name, generic_events[i].alias)) {
            attr->type = generic_events[i].type;
            attr->config = generic_events[i].config;
            return true;
        }
    }
    return cache_name(name, attr);
}

/* pfm_perf_encode_arg_t, whose header brings a second definition of perf_event_attr. */
struct libpfm_encoding {
    struct perf_event_attr *attr;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
};

bool pmu_libpfm_name(const char *name, struct perf_event_attr *attr)
{
    struct perf_event_attr encoded = {.size = sizeof(encoded)};
    struct libpfm_encoding encoding = {.attr = &encoded, .size = sizeof(encoding)};

    if (pfm_initialize() != PFM_SUCCESS ||
        pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &encoding) !=
            PFM_SUCCESS ||
        encoded.type == PERF_TYPE_TRACEPOINT)
        return false;
    attr->type = encoded.type;
    attr->config = encoded.config;
    attr->config1 = encoded.config1;
    attr->config2 = encoded.config2;
    attr->exclude_user = encoded.exclude_user;
    attr->exclude_kernel = encoded.exclude_kernel;
    return true;
}

static enum event_nature nature_by_name(const char *name)
{
    static const struct {
        const char *part;
        enum event_nature nature;
    } parts[] = {
        {"all_loads", NATURE_LOADS},           {"L1-dcache-loads", NATURE_LOADS},
        {"ld_retired", NATURE_LOADS},          {"all_stores", NATURE_STORES},
        {"L1-dcache-stores", NATURE_STORES},   {"st_retired", NATURE_STORES},
        {"mem_inst_retired", NATURE_ACCESSES}, {"inst_retired", NATURE_INSTRUCTIONS},
        {"instructions", NATURE_INSTRUCTIONS}, {"retired_instructions", NATURE_INSTRUCTIONS},
        {"cpu_cycles", NATURE_CYCLES},         {"cpu-cycles", NATURE_CYCLES},
        {"cpu_clk_unhalted", NATURE_CYCLES},
    };

    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        const char *found = strcasestr(name, parts[i].part);

        /* As a whole word: br_inst_retired counts branches. */
        if (!found || (found != name && !strchr("/:.", found[-1])))
            continue;
        bool is_subset = parts[i].nature == NATURE_ACCESSES && !strcasestr(found + 1, "any");
        return is_subset ? NATURE_OTHER : parts[i].nature;
    }
    return NATURE_OTHER;
}

enum event_nature pmu_nature(const char *name, const struct perf_event_attr *attr)
{
    uint32_t id = (uint32_t)attr->config;

    if (attr->type == PERF_TYPE_BREAKPOINT)
        return NATURE_WATCHPOINT;
    if (attr->type == PERF_TYPE_SOFTWARE)
        return id == PERF_COUNT_SW_CPU_CLOCK || id == PERF_COUNT_SW_TASK_CLOCK ? NATURE_CLOCK
                                                                               : NATURE_SOFTWARE;
    if (attr->type != PERF_TYPE_HARDWARE)
        return nature_by_name(name);
    if (id == PERF_COUNT_HW_CPU_CYCLES || id == PERF_COUNT_HW_REF_CPU_CYCLES)
        return NATURE_CYCLES;
    return id == PERF_COUNT_HW_INSTRUCTIONS ? NATURE_INSTRUCTIONS : NATURE_OTHER;
}
