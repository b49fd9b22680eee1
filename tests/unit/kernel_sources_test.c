#include "sources/spans/kernel_sources.h"

#include <linux/types.h>

#include "span_record.h"
#include "spans.skel.h"
#include "unit.h"

#define NAMES_OF(sources) kernel_sources_format(sources, (char[256]){0}, 256)

START_TEST(every_program_has_a_row)
{
    struct spans_bpf *skeleton = spans_bpf__open();
    struct bpf_program *program = NULL;
    unsigned used = 0;

    ck_assert_ptr_nonnull(skeleton);
    bpf_object__for_each_program (program, skeleton->obj) {
        const char *name = bpf_program__name(program);
        unsigned source = 0;

        ck_assert_msg(kernel_sources_find(name, &source), "no row lists %s", name);
        used |= source;
    }
    ck_assert_uint_eq(used, SOURCE_ALL);
    spans_bpf__destroy(skeleton);
}
END_TEST

START_TEST(an_unlisted_program_belongs_to_no_source)
{
    ck_assert_ptr_null(kernel_sources_find("unlisted", &(unsigned){0}));
}
END_TEST

START_TEST(the_longest_prefix_holds)
{
    unsigned source = 0;

    ck_assert_int_eq(kernel_sources_find("task_switched", &source)->role, MAKES_SPANS);
    ck_assert_int_eq(kernel_sources_find("task_waking", &source)->role, ADDS_NAMES);
    ck_assert_uint_eq(source, SOURCE_SCHED);
}
END_TEST

START_TEST(the_named_bits_are_those_of_their_rows)
{
    ck_assert_str_eq(NAMES_OF(SOURCE_IRQ), "irq");
    ck_assert_str_eq(NAMES_OF(SOURCE_FAULT), "fault");
    ck_assert_str_eq(NAMES_OF(SOURCE_SYSCALL | SOURCE_SCHED), "sched,syscall");
}
END_TEST

UNIT_SUITE(kernel_sources, every_program_has_a_row, an_unlisted_program_belongs_to_no_source,
           the_longest_prefix_holds, the_named_bits_are_those_of_their_rows)
