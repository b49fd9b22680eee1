/* Event set-up, against the sysfs trees of hosts that no test machine resembles. */
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/pmu_counters.h"
#include "host/pmu_parse.h"
#include "host/pmu_sysfs.h"
#include "simulated_host.h"
#include "sources/sampler/sample_plan.h"
#include "unit.h"

#define ATOM_TYPE 10
#define IBS_TYPE 11
#define MAX_RATE 100000

static char devices[PATH_MAX];
static struct pmu_event event;
static struct failure failure;

static void virtual_machine(void)
{
    snprintf(devices, sizeof(devices), "%s" PMU_DEVICES, simulated_host_start());
    simulated_file("1", PMU_DEVICES "/software/type");
}

static void entry(const char *pmu, const char *path, const char *text)
{
    simulated_file(text, PMU_DEVICES "/%s/%s", pmu, path);
}

static void intel_pmu(const char *pmu, const char *type, const char *loads)
{
    entry(pmu, "type", type);
    entry(pmu, "caps/max_precise", "3");
    entry(pmu, "format/event", "config:0-7");
    entry(pmu, "format/umask", "config:8-15");
    entry(pmu, "format/inv", "config:23");
    entry(pmu, "format/cmask", "config:24-31");
    entry(pmu, "format/ldlat", "config1:0-15");
    entry(pmu, "events/mem-loads", loads);
}

static void skylake(void)
{
    virtual_machine();
    intel_pmu("cpu", "4", "event=0xcd,umask=0x1,ldlat=3");
    entry("cpu", "events/topdown-total-slots", "event=0x3c,umask=0x0");
    entry("cpu", "events/topdown-total-slots.scale", "4");
    entry("cpu", "events/topdown-slots-issued", "event=0xe,umask=0x1");
}

/* Its large cores are those of Sapphire Rapids. */
static void alder_lake(void)
{
    virtual_machine();
    intel_pmu("cpu_core", "4", "event=0xcd,umask=0x1,ldlat=3");
    entry("cpu_core", "cpus", "0-3");
    entry("cpu_core", "events/mem-loads-aux", "event=0x03,umask=0x82");
    entry("cpu_core", "events/slots", "event=0x00,umask=0x4");
    entry("cpu_core", "events/topdown-retiring", "event=0x00,umask=0x80");
    intel_pmu("cpu_atom", "10", "event=0xd0,umask=0x5,ldlat=3");
    entry("cpu_atom", "cpus", "4-7");
}

static void zen(void)
{
    virtual_machine();
    entry("cpu", "type", "4");
    entry("cpu", "caps/max_precise", "0");
    entry("cpu", "format/event", "config:0-7,32-35");
    entry("ibs_op", "type", "11");
    entry("ibs_op", "format/cnt_ctl", "config:19");
}

static struct perf_event_attr parsed(const char *text)
{
    ck_assert_msg(pmu_event_parse(devices, text, &event, &failure) == 0, "%s", failure.text);
    return event.variants[0].attr;
}

static struct perf_event_attr planned(size_t variant, struct sample_request request)
{
    struct sample_plan plan;

    ck_assert_int_eq(sample_plan_make(&event, &request, MAX_RATE, &plan, &failure), 0);
    return sample_plan_attr(&plan, &event, &request, event.variants[variant].attr, &(uint64_t){1});
}

/* The fifth counter is the second that tells of stalls. */
static struct pmu_counters counters_ending_in(const char *name)
{
    struct pmu_counters counters;

    pmu_counters_choose(devices, &counters);
    ck_assert_uint_eq(counters.count, 5);
    ck_assert_str_eq(counters.list[4].name, name);
    ck_assert(!counters.list[3].follows_leader);
    return counters;
}

START_TEST(perf_names_and_modifiers)
{
    skylake();
    struct perf_event_attr attr = parsed("instructions:upp");
    ck_assert(attr.type == PERF_TYPE_HARDWARE && attr.config == PERF_COUNT_HW_INSTRUCTIONS);
    ck_assert(attr.precise_ip == 2 && attr.exclude_kernel && !attr.exclude_user);
    ck_assert(event.nature == NATURE_INSTRUCTIONS && event.offered == PRECISION_PEBS);
    attr = parsed("LLC-store-misses:k");
    ck_assert(attr.type == PERF_TYPE_HW_CACHE && attr.config == 0x10102 && attr.exclude_user);
    attr = parsed("r81d0");
    ck_assert(attr.type == PERF_TYPE_RAW && attr.config == 0x81d0);
    ck_assert_uint_eq(parsed("cycles:P").precise_ip, 3);
    ck_assert(parsed("faults:pp").config == PERF_COUNT_SW_PAGE_FAULTS && !event.offered);
    ck_assert(parsed("cycles/period=1000/u").exclude_kernel && event.period == 1000);
}

START_TEST(sysfs_terms_and_names)
{
    skylake();
    ck_assert_uint_eq(parsed("cpu/event=0xc0,umask=1,inv,cmask=16,name=mine/pp").config,
                      0x108001c0);
    ck_assert_str_eq(event.name, "mine");
    struct perf_event_attr attr = parsed("cpu/mem-loads,ldlat=64/");
    ck_assert(attr.type == 4 && attr.config == 0x1cd && attr.config1 == 64);
    ck_assert_uint_eq(parsed("topdown-slots-issued").config, 0x10e);
    ck_assert_double_eq(counters_ending_in("topdown-slots-issued").list[3].scale, 4);
}

START_TEST(libpfm_names)
{
    virtual_machine();
#if defined(__x86_64__)
    setenv("LIBPFM_FORCE_PMU", "skx", 1);
    ck_assert_uint_eq(parsed("MEM_INST_RETIRED:ALL_STORES:u").config & 0xffff, 0x82d0);
    ck_assert_int_eq(event.nature, NATURE_STORES);
    parsed("BR_INST_RETIRED:ALL_BRANCHES");
    ck_assert_int_eq(event.nature, NATURE_OTHER);
#else
    ck_assert_uint_eq(parsed("perf::PERF_COUNT_SW_CPU_CLOCK").type, PERF_TYPE_SOFTWARE);
#endif
}

START_TEST(watchpoints_and_lists)
{
    struct pmu_events events = {0};

    skylake();
    ck_assert_int_eq(pmu_events_parse(devices, "mem:0x1008/8:w:u,cpu/event=1,umask=2/k,mem:0x1002",
                                      &events, &failure),
                     0);
    ck_assert_uint_eq(events.count, 3);
    struct perf_event_attr attr = events.list[0].variants[0].attr;
    ck_assert(attr.bp_addr == 0x1008 && attr.bp_len == 8 && attr.bp_type == HW_BREAKPOINT_W);
    ck_assert(attr.exclude_kernel);
    ck_assert_uint_eq(events.list[1].variants[0].attr.config, 0x201);
    attr = events.list[2].variants[0].attr;
    ck_assert(attr.bp_len == 2 && attr.bp_type == HW_BREAKPOINT_RW);
}

START_TEST(bad_events_are_explained)
{
    static const char *const cases[][2] = {
        {"cycels", "no event"},
        {"cycles,", "1 to"},
        {"sched:sched_switch", "tracepoints"},
        {"gpu/event=1/", "no PMU 'gpu'"},
        {"cpu/evnt=1/", "no event or term 'evnt'"},
        {"cpu/event=256/", "does not fit"},
        {"cpu/event=x/", "takes a number"},
        {"cpu/event=1", "PMU/TERMS/"},
        {"cpu/event=1/z", "modifiers"},
        {"cycles/umask=1/", "only period"},
        {"mem:here", "mem:ADDRESS"},
        {"mem:0x1001/8", "multiple"},
        {"mem:0x1000/0", "1, 2, 4 or 8"},
        {"cs,cs,cs,cs,cs,cs,cs,cs,cs", "at most 8"},
    };

    skylake();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        failure = (struct failure){0};
        ck_assert_int_lt(pmu_events_parse(devices, cases[i][0], &(struct pmu_events){0}, &failure),
                         0);
        ck_assert_msg(strstr(failure.text, cases[i][1]), "%s: %s", cases[i][0], failure.text);
    }
}

START_TEST(intel_loads)
{
    const uint64_t needed =
        PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_CALLCHAIN;

    skylake();
    ck_assert_int_eq(pmu_event_for_loads(devices, 100, &event, &failure), 0);
    struct perf_event_attr attr = planned(0, (struct sample_request){.period = 20, .stacks = true});
    ck_assert(attr.type == 4 && attr.config == 0x1cd && attr.config1 == 100);
    ck_assert(attr.precise_ip == 2 && attr.wakeup_events == 1 && !attr.freq);
    ck_assert_uint_eq(attr.sample_type & needed, needed);
    ck_assert(event.variant_count == 1 && !event.variants[0].needs_leader);
    ck_assert_int_eq(pmu_event_for_loads(devices, 0, &event, &failure), 0);
    ck_assert_uint_eq(event.variants[0].attr.config1, 3);
}

START_TEST(hybrid_events_go_to_both_types_of_core)
{
    const struct pmu_variant *large = &event.variants[0];
    const struct pmu_variant *small = &event.variants[1];

    alder_lake();
    ck_assert_uint_eq(parsed("instructions").config, 4ULL << 32 | PERF_COUNT_HW_INSTRUCTIONS);
    ck_assert_uint_eq(small->attr.config, (uint64_t)ATOM_TYPE << 32 | PERF_COUNT_HW_INSTRUCTIONS);
    ck_assert_int_eq(event.nature, NATURE_INSTRUCTIONS);
    ck_assert(cpu_mask_has(&small->cpus, 4) && !cpu_mask_has(&large->cpus, 4));
    ck_assert(parsed("r3c").type == 4 && small->attr.type == ATOM_TYPE);
    ck_assert(parsed("cpu_atom/event=0x3c/").type == ATOM_TYPE && event.variant_count == 1);
    ck_assert(parsed("cpu-clock").type == PERF_TYPE_SOFTWARE && event.variant_count == 1);

    ck_assert_int_eq(pmu_event_for_loads(devices, 30, &event, &failure), 0);
    ck_assert(large->needs_leader && large->leader_config == 0x8203 && !small->needs_leader);
    ck_assert(large->attr.config == 0x1cd && small->attr.config == 0x5d0);
    ck_assert(large->attr.config1 == 30 && small->attr.config1 == 30);
    ck_assert(counters_ending_in("topdown-retiring").list[4].follows_leader);
}

START_TEST(amd_samples_through_ibs)
{
    zen();
    ck_assert_uint_eq(parsed("cpu/event=0x18e/").config, 0x10000008eULL);
    ck_assert(!parsed("cycles:upp").exclude_kernel && event.user_only);
    ck_assert_uint_eq(planned(0, (struct sample_request){.period = 100001}).sample_period % 16, 0);
    ck_assert(parsed("cycles:u").exclude_kernel);

    ck_assert_int_eq(pmu_event_for_loads(devices, 30, &event, &failure), 0);
    struct perf_event_attr attr = planned(0, (struct sample_request){.period = 100001});
    ck_assert(attr.type == IBS_TYPE && attr.config == 1 << 19 && attr.sample_period % 16 == 0);
    ck_assert(attr.sample_type & PERF_SAMPLE_DATA_SRC && event.min_latency == 30);
    ck_assert(!counters_ending_in("stalled-cycles-backend").list[4].follows_leader);
}

START_TEST(arm_and_virtual_machines_are_not_precise)
{
    virtual_machine();
    ck_assert_int_eq(pmu_event_for_loads(devices, 30, &event, &failure), -ENOENT);
    entry("armv8_pmuv3_0", "type", "8");
    entry("armv8_pmuv3_0", "cpus", "0-7");
    entry("armv8_pmuv3_0", "format/event", "config:0-15");
    entry("armv8_pmuv3_0", "events/ld_retired", "event=0x0006");
    ck_assert(parsed("ld_retired:pp").type == 8 && event.nature == NATURE_LOADS);
    ck_assert_int_eq(event.offered, PRECISION_NONE);
    failure = (struct failure){0};
    ck_assert_int_eq(pmu_event_for_loads(devices, 30, &event, &failure), -ENOENT);
}

START_TEST(drawn_periods_keep_their_mean_and_fit_no_loop)
{
    const uint64_t means[] = {20, 1000, 15913, 250000, 4000000};
    uint64_t state = 7;

    for (size_t i = 0; i < ARRAY_SIZE(means); i++) {
        struct sample_plan plan = {.period = means[i], .redrawn = true};
        double sum = 0;
        bool varies = false;

        for (int draw = 0; draw < 200; draw++) {
            uint64_t period = sample_plan_draw(&plan, false, &state);
            uint64_t loop = 2;

            while (loop < MIN(period, 1000) && period % loop)
                loop++;
            ck_assert_uint_eq(loop, MIN(period, 1000));
            varies |= period != sample_plan_draw(&plan, false, &state);
            sum += (double)period;
        }
        ck_assert(varies);
        ck_assert_double_eq_tol(sum / 200 / (double)means[i], 1, 0.05);
        plan.redrawn = false;
        ck_assert_uint_eq(sample_plan_draw(&plan, false, &state), means[i]);
    }
}

UNIT_SUITE(pmu_event, perf_names_and_modifiers, sysfs_terms_and_names, libpfm_names,
           watchpoints_and_lists, bad_events_are_explained, intel_loads,
           hybrid_events_go_to_both_types_of_core, amd_samples_through_ibs,
           arm_and_virtual_machines_are_not_precise, drawn_periods_keep_their_mean_and_fit_no_loop)
