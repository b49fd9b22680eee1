/* One known cause, the loop that it strikes, and the verdict that it deserves. */
#pragma once

#include "commands/doctor/self_test/scoring.h"

struct scenario {
    const char *name;
    const char *verdict; /* `expected`, in words */
    struct expected_culprit expected;
    const struct injector *injector; /* strikes the loop of `whylat run` */
    const char *trouble;             /* or else: what a marked loop does under `whylat trace` */
    uint64_t length_ns;
    uint64_t size;
    bool with_peer;    /* the loop is a ping-pong with the other CPU, and not a spin */
    bool on_other_cpu; /* where the injector runs */
};

struct test_cpus {
    int loop;
    int other;
};

/*
 * Measures, injects, and adds the verdicts to `score`. After a failure the row's remark says why.
 * -EINTR if the user asked to stop.
 */
int scenario_play(const struct scenario *scenario, struct test_cpus cpus, struct score *score);
