/* Constructed samples of hardware that no test machine has, from their bits to the report. */
#include <linux/perf_event.h>
#include <string.h>
#include <unistd.h>

#include "commands/profile/profile_builder.h"
#include "explain/profile/sample_hits.h"
#include "model/core_figures.h"
#include "output/profile_formats.h"
#include "unit.h"

#define LOAD PERF_MEM_S(OP, LOAD)
#define SOME_HIT (LOAD | PERF_MEM_S(LVL, HIT))
#define HIT(level) (SOME_HIT | PERF_MEM_S(LVL, level))
#define NUMBER(level) PERF_MEM_S(LVLNUM, level)
#define REMOTE PERF_MEM_S(REMOTE, REMOTE)

static volatile uint64_t order_book[64];

START_TEST(levels_are_decoded)
{
    static const struct {
        uint64_t source;
        enum memory_level level;
    } cases[] = {
        /* Intel, as in arch/x86/events/intel/ds.c */
        {LOAD | PERF_MEM_S(LVL, MISS) | NUMBER(L3), LEVEL_OTHER},
        {HIT(L1) | NUMBER(L1), LEVEL_L1},
        {HIT(LFB) | NUMBER(LFB), LEVEL_FILL_BUFFER},
        {HIT(L2) | NUMBER(L2), LEVEL_L2},
        {HIT(L3) | NUMBER(L3) | PERF_MEM_S(SNOOP, HITM), LEVEL_L3},
        {HIT(LOC_RAM) | NUMBER(RAM), LEVEL_RAM},
        {HIT(REM_RAM1) | REMOTE | NUMBER(L3), LEVEL_REMOTE},
        {SOME_HIT | REMOTE | NUMBER(ANY_CACHE), LEVEL_REMOTE},
        {SOME_HIT | NUMBER(PMEM), LEVEL_OTHER},
        {HIT(UNC) | NUMBER(NA), LEVEL_OTHER},
        /* AMD, as in arch/x86/events/amd/ibs.c; older kernels give no number */
        {HIT(L3) | PERF_MEM_S(LVL, REM_CCE1) | NUMBER(ANY_CACHE), LEVEL_L3},
        {HIT(REM_CCE1) | NUMBER(ANY_CACHE) | REMOTE, LEVEL_REMOTE},
        {HIT(L2) | NUMBER(NA), LEVEL_L2},
        {HIT(LOC_RAM) | NUMBER(NA), LEVEL_RAM},
        {HIT(REM_RAM1) | NUMBER(NA), LEVEL_REMOTE},
        {0, LEVEL_OTHER},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        ck_assert_msg(memory_level_of(cases[i].source) == cases[i].level, "case %zu", i);
}

START_TEST(ibs_samples_are_cut_down_to_slow_loads)
{
    struct profile_event ibs = {.mechanism = "IBS", .flags = PROFILE_MEMORY, .min_latency = 30};
    struct raw_sample store = {.data_source = PERF_MEM_S(OP, STORE), .latency = 99};
    struct raw_sample quick = {.data_source = HIT(L1)};
    struct raw_sample slow = {.data_source = HIT(L3), .latency = 30};
    struct hits hits;

    ck_assert(!sample_hits(&ibs, &store, &hits) && !sample_hits(&ibs, &quick, &hits));
    ck_assert(sample_hits(&ibs, &slow, &hits) && hits.levels[LEVEL_L3] == 1);
    ibs.min_latency = 0;
    ck_assert(sample_hits(&ibs, &quick, &hits) && hits.latency_count == 0);
}

static int keep_row(void *context, const struct event *event)
{
    struct report *report = context;

    return event->type == EVENT_ROW ? vector_push(&report->rows, *event->row) : 0;
}

static void add_loads(struct profile_builder *builder, const struct profile_event *event,
                      uintptr_t ip, int count, uint64_t source, uint32_t latency)
{
    const struct raw_sample sample = {.ip = ip,
                                      .weight = 20,
                                      .data_address = (uintptr_t)&order_book[2],
                                      .data_source = source,
                                      .latency = latency,
                                      .pid = (uint32_t)getpid(),
                                      .exact = true,
                                      .comm = "unit"};

    while (count--)
        ck_assert_int_eq(profile_builder_add(builder, event, &sample), 0);
}

static void build_memory_profile(const struct feed *feed)
{
    const struct profile_event event = {.name = "mem-loads",
                                        .mechanism = "PEBS",
                                        .precise = 2,
                                        .flags = PROFILE_MEMORY,
                                        .period = 20,
                                        .min_latency = 10};
    struct symbolizer *symbolizer = symbolizer_new(true);
    struct profile_builder *builder =
        profile_builder_new(symbolizer, &(struct profile_wishes){.data = true});
    struct profile profile = {0};

    add_loads(builder, &event, (uintptr_t)hits_add, 60, HIT(L2) | NUMBER(L2), 14);
    add_loads(builder, &event, (uintptr_t)hits_add, 20, HIT(LOC_RAM) | NUMBER(RAM), 302);
    add_loads(builder, &event, (uintptr_t)sample_hits + 4, 20, HIT(L3) | NUMBER(L3), 56);
    ck_assert_int_eq(vector_push(&profile.events, event), 0);
    ck_assert_int_eq(profile_builder_finish(builder, feed, &profile), 0);
    ck_assert_int_eq(profile_send(&profile, feed), 0);
    profile_free(&profile);
    profile_builder_free(builder);
    symbolizer_free(symbolizer);
}

START_TEST(the_table_of_loads)
{
    static const char *const expected[] = {
        "100 samples of mem-loads (loads of 10 cycles or more), about every 20 events",
        "precision: PEBS, level 2",
        "    count   %self    %cum     %L1     %L2     %L3    %RAM  latency  address ",
        "       80  80.00%  80.00%    0.0%   75.0%    0.0%   25.0%       86  0x",
        "hits_add+0x0<unit>\n       20  20.00% 100.00%    0.0%    0.0%  100.0%    0.0%       56",
        "sample_hits+0x4<unit>",
        "order_book+0x10<unit>",
        "by level: L1 0 (0.0%), L2 60 (60.0%), L3 20 (20.0%), RAM 20 (20.0%)",
        "latency: mean 80 cycles, worst 302",
        "\"ram\": 20",
        ",80,1600,0.8",
    };
    struct report report = {0};
    const struct feed feed = {{keep_row, &report}, names_new(NAMES_DEFAULT_LIMIT)};
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    build_memory_profile(&feed);
    facts_set(&members_need(&report.participants, PARTICIPANT_LOCAL)->facts,
              (struct fact){FACT_PROFILE_VIEWS, "33"});
    profile_text_write(out, &report, &(struct text_options){0});
    ck_assert(profile_json_write(out, &report) == 0 && profile_csv_write(out, &report) == 0);
    fclose(out);
    for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
        ck_assert_msg(strstr(text, expected[i]), "no '%s' in\n%.2000s", expected[i], text);
    free(text);
    report_free(&report);
    names_free(feed.names);
}

static struct core_figures figures_of(struct profile_counter *counters, size_t count)
{
    return core_figures_of(&(struct profile){.counters = {counters, count, count}});
}

START_TEST(clock_and_stalls_from_counters)
{
    /* The reference cycles were counted for half of the time. */
    struct profile_counter ice_lake[] = {
        {"cycles", 3000, 1000, 1000},          {"ref-cycles", 1000, 1000, 500},
        {"topdown-retiring", 30, 1000, 1000},  {"topdown-bad-spec", 5, 1000, 1000},
        {"topdown-fe-bound", 15, 1000, 1000},  {"topdown-be-bound", 50, 1000, 1000},
        {"topdown-mem-bound", 40, 1000, 1000},
    };
    struct profile_counter skylake[] = {
        {"topdown-total-slots", 100, 1, 1},    {"topdown-slots-issued", 40, 1, 1},
        {"topdown-slots-retired", 30, 1, 1},   {"topdown-fetch-bubbles", 20, 1, 1},
        {"topdown-recovery-bubbles", 5, 1, 1},
    };
    struct profile_counter arm[] = {{"cycles", 100, 1, 1}, {"stalled-cycles-backend", 60, 1, 1}};
    struct core_figures figures = figures_of(ice_lake, ARRAY_SIZE(ice_lake));

    ck_assert_double_eq_tol(figures.gigahertz, 3, 1e-9);
    ck_assert_double_eq_tol(figures.reference_ratio, 1.5, 1e-9);
    ck_assert_double_eq_tol(figures.shares[SLOTS_MEMORY], 0.4, 1e-9);
    ck_assert_double_lt(figures.instructions_per_cycle, 0);
    figures = figures_of(skylake, ARRAY_SIZE(skylake));
    ck_assert_double_eq_tol(figures.shares[SLOTS_BAD_SPECULATION], 0.15, 1e-9);
    ck_assert_double_eq_tol(figures.shares[SLOTS_BACK_END], 0.35, 1e-9);
    figures = figures_of(arm, ARRAY_SIZE(arm));
    ck_assert_double_eq_tol(figures.shares[SLOTS_BACK_END], 0.6, 1e-9);
    ck_assert(figures.shares_of_cycles && figures.shares[SLOTS_FRONT_END] < 0);
}

START_TEST(damaged_rows_lead_nowhere)
{
    struct row rows[] = {
        {"profile.events", {NULL}, {0}},
        {"profile.addresses", {"f"}, {1}},
        {"profile.frames", {"loop"}, {0, 1, 5}},
    };
    struct profile profile;

    ck_assert_int_eq(profile_from_report(&(struct report){.rows = {rows, 3, 3}}, &profile), 0);
    ck_assert_uint_eq(profile.addresses.count, 0);
    ck_assert_uint_eq(profile.frames.items[0].parent, 0);
    profile_free(&profile);
}

UNIT_SUITE(profile, levels_are_decoded, ibs_samples_are_cut_down_to_slow_loads, the_table_of_loads,
           clock_and_stalls_from_counters, damaged_rows_lead_nowhere)
