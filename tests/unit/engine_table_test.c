#include "loop/engine_table.h"

#include "unit.h"

START_TEST(every_row_is_complete)
{
    const struct engine_type *type = NULL;
    uint64_t number = 0;

    for (; (type = engine_by_number(number)); number++) {
        ck_assert_uint_eq(engine_number(type), number);
        ck_assert(type->name && type->doc && type->ops->open);
        ck_assert(type->flags & ENGINE_ALONE || (type->ops->post && type->ops->poll));
        for (uint64_t earlier = 0; earlier < number; earlier++)
            ck_assert_str_ne(engine_by_number(earlier)->name, type->name);
    }
    ck_assert_uint_ge(number, 3);
}

START_TEST(the_numbers_on_the_wire_stay)
{
    ck_assert_str_eq(engine_by_number(0)->name, "verbs");
    ck_assert_str_eq(engine_by_number(1)->name, "shm");
}

START_TEST(an_engine_is_judged_by_what_it_carries)
{
    static const struct engine_option_set own = {0};
    static const struct engine_option_set other = {0};
    const struct engine_type type = {
        .flags = ENGINE_ONE_HOST, .message_bytes = 64, .options = &own};

    ck_assert(engine_meets(&type, &(struct engine_needs){.message_bytes = 64, .options = &own}));
    ck_assert(!engine_meets(&type, &(struct engine_needs){.message_bytes = 65}));
    ck_assert(!engine_meets(&type, &(struct engine_needs){.options = &other}));
    ck_assert(!engine_meets(&type, &(struct engine_needs){.flags = ENGINE_HAS_OPERATIONS}));
    ck_assert(!engine_meets(&type, &(struct engine_needs){.perftest = true}));
    ck_assert(!engine_meets(&type, &(struct engine_needs){.two_hosts = true}));
    ck_assert_ptr_null(engine_choose(&(struct engine_needs){.options = &other}));
    ck_assert_str_eq(engine_choose(&(struct engine_needs){.two_hosts = true})->name, "verbs");
}

UNIT_SUITE(engine_table, every_row_is_complete, the_numbers_on_the_wire_stay,
           an_engine_is_judged_by_what_it_carries)
