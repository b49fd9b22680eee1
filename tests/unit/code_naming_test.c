/* The function that is named is the one that slow iterations ran and normal ones did not. */
#include "sources/code/code_naming.h"

#include "base/macros.h"
#include "scene.h"
#include "unit.h"

#define STEP_NS (100 * US)

static const struct code_frame entry = {"main", FRAME_PROGRAM};
static const struct code_frame lookup = {"lookup", FRAME_PROGRAM};
static const struct code_frame rehash = {"rehash", FRAME_PROGRAM};
static const struct code_frame copy = {"memcpy", FRAME_SYSTEM};
static const struct code_frame collector = {"Go", FRAME_COLLECTOR};

static struct call_path paths[64];
static size_t path_count;

#define SAMPLE(count, ...) sample(count, (struct code_frame[]){__VA_ARGS__, entry, {0}})

static void sample(size_t count, const struct code_frame *frames)
{
    for (; count; count--) {
        struct call_path *path = &paths[path_count++];

        *path = (struct call_path){.time_ns = path_count * STEP_NS};
        for (; frames[path->depth].name; path->depth++)
            path->frames[path->depth] = frames[path->depth];
    }
}

/* The iteration goes on for `rest_ns` after the last sample. */
static const char *named_before(uint64_t rest_ns, uint64_t median_ns,
                                const struct usual_code *usual)
{
    const char *name =
        code_name_of(paths, path_count, 0, path_count * STEP_NS + rest_ns, median_ns, usual)
            .frame.name;

    path_count = 0;
    return name ?: "none";
}

static const char *named(uint64_t median_ns, const struct usual_code *usual)
{
    return named_before(0, median_ns, usual);
}

START_TEST(the_rare_function_wins_over_a_hotter_usual_one)
{
    struct usual_code usual = {0};

    SAMPLE(32, lookup);
    for (size_t i = 0; i < path_count; i++)
        usual_code_add(&usual, &paths[i]);
    SAMPLE(20, rehash);
    ck_assert_str_eq(named(32 * STEP_NS, &usual), "rehash");
    SAMPLE(36, lookup);
    ck_assert_str_eq(named(32 * STEP_NS, &usual), "none");
    usual_code_free(&usual);
}

START_TEST(one_sample_names_no_function_that_chance_may_have_hit)
{
    for (uint64_t median_ns = STEP_NS / 3; median_ns > STEP_NS / 100; median_ns /= 10) {
        SAMPLE(1, lookup);
        ck_assert_str_eq(named(median_ns, NULL), median_ns == STEP_NS / 3 ? "none" : "lookup");
    }
}

START_TEST(one_sample_far_from_both_ends_names_its_function)
{
    SAMPLE(1, rehash);
    ck_assert_str_eq(named_before(STEP_NS, STEP_NS / 3, NULL), "rehash");
}

START_TEST(a_sample_of_the_usual_work_at_the_end_does_not_move_the_name_to_a_caller)
{
    SAMPLE(1, rehash);
    SAMPLE(1, lookup);
    ck_assert_str_eq(named_before(STEP_NS / 10, STEP_NS / 3, NULL), "rehash");
}

START_TEST(the_c_library_only_does_as_it_is_told)
{
    SAMPLE(20, copy, rehash);
    ck_assert_str_eq(named(US, NULL), "rehash");
}

START_TEST(time_that_is_spread_over_callees_goes_to_their_caller)
{
    SAMPLE(10, lookup, rehash);
    SAMPLE(10, rehash);
    ck_assert_str_eq(named(US, NULL), "rehash");
}

START_TEST(a_collector_is_named_as_a_whole)
{
    SAMPLE(15, copy, collector, rehash);
    SAMPLE(5, rehash);
    ck_assert_str_eq(named(US, NULL), "Go");
}

START_TEST(time_in_syscalls_and_in_events_without_a_span_is_ruled_out)
{
    SAMPLE(4, lookup);
    ck_assert_uint_eq(code_ruled_out_ns(paths, path_count, 0, 4 * STEP_NS), 0);
    SAMPLE(2, {"read", FRAME_SYSCALL});
    SAMPLE(4, lookup);
    for (size_t i = 6; i < path_count; i++)
        paths[i].omitted_percent = 75;
    ck_assert_uint_eq(code_ruled_out_ns(paths, path_count, 0, 10 * STEP_NS), 5 * STEP_NS);
    ck_assert_uint_eq(code_ruled_out_ns(paths, path_count, 0, 12 * STEP_NS), 6 * STEP_NS);
    path_count = 0;
}

UNIT_SUITE(code_naming, time_in_syscalls_and_in_events_without_a_span_is_ruled_out,
           one_sample_far_from_both_ends_names_its_function,
           a_sample_of_the_usual_work_at_the_end_does_not_move_the_name_to_a_caller,
           one_sample_names_no_function_that_chance_may_have_hit,
           the_rare_function_wins_over_a_hotter_usual_one, the_c_library_only_does_as_it_is_told,
           time_that_is_spread_over_callees_goes_to_their_caller, a_collector_is_named_as_a_whole)
