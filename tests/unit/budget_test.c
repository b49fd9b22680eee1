#include "explain/budget.h"

#include <errno.h>

#include "unit.h"

START_TEST(figures_are_named_as_in_the_text_or_the_json)
{
    struct budgets budgets = {0};

    ck_assert_int_eq(budgets_parse(&budgets, "p99.9=20us,p99_9=1.5ms"), 0);
    ck_assert_int_eq(budgets_parse(&budgets, "mean=2us"), 0);
    ck_assert_uint_eq(budgets.count, 3);
    ck_assert_double_eq(budgets.items[0].percent, 99.9);
    ck_assert_double_eq(budgets.items[1].percent, 99.9);
    ck_assert_uint_eq(budgets.items[1].limit_ns, 1500000);
    ck_assert_int_eq(budgets.items[2].figure, BUDGET_MEAN);
}
END_TEST

START_TEST(anything_else_is_refused)
{
    static const char *const texts[] = {"",          "=",        "p=1us",     "p99",
                                        "p99=",      "p99=20",   "p99=-1us",  "p1e1=1us",
                                        "p1.2.3=1s", "p101=1us", "worst=1us", "max=1us,"};
    struct budgets full = {.count = BUDGETS_MAX};

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        ck_assert_msg(budgets_parse(&(struct budgets){0}, texts[i]) == -EINVAL, "'%s'", texts[i]);
    ck_assert_int_eq(budgets_parse(&full, "max=1us"), -E2BIG);
}
END_TEST

UNIT_SUITE(budget, figures_are_named_as_in_the_text_or_the_json, anything_else_is_refused)
