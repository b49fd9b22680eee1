/* The injectors that only tests use: they change settings, or need a guest's devices. */
#pragma once

#include "commands/doctor/self_test/inject.h"

extern const struct injector inject_freeze, inject_migration, inject_witness, inject_slow_write,
    inject_slow_print, inject_serial, inject_slow_send, inject_steered_softirq,
    inject_interrupts_off;
