#include <stdlib.h>

#include "unit.h"

/* Only a hang should reach this, also under sanitizers on a busy machine. */
#define TIMEOUT_SECONDS 120

static SRunner *runner;

void unit_register(const char *name, const TTest *const *tests)
{
    Suite *suite = suite_create(name);
    TCase *test_case = tcase_create(name);

    tcase_set_timeout(test_case, TIMEOUT_SECONDS);
    for (; *tests; tests++)
        tcase_add_test(test_case, *tests);
    suite_add_tcase(suite, test_case);
    if (!runner)
        runner = srunner_create(NULL);
    srunner_add_suite(runner, suite);
}

int main(void)
{
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
