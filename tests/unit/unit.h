/*
 * Each test file ends with UNIT_SUITE(name, test, ...), which adds it to the one test binary.
 * CK_RUN_SUITE=name runs it alone.
 */
#pragma once

#include <check.h>

void unit_register(const char *name, const TTest *const *tests);

#define UNIT_SUITE(name, ...)                                                                      \
    __attribute__((constructor)) static void register_suite(void)                                  \
    {                                                                                              \
        unit_register(#name, (const TTest *const[]){__VA_ARGS__, NULL});                           \
    }
