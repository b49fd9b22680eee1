#include "commands/doctor/self_test/self_test.h"

#include <errno.h>

#include "advice/tuning.h"
#include "base/clock.h"
#include "base/log.h"
#include "commands/doctor/self_test/scenario.h"
#include "flags/commands.h"
#include "host/stop_signal.h"
#include "host/topology.h"
#include "model/host_keys.h"

/* Where the injections of one round leave doubt, more are added, and all of them count. */
#define MOST_ROUNDS 3

static const struct scenario scenarios[] = {
    {"task", "preempt injector",
     .expected = {.kind = "preempt", .name = INJECT_TASK_NAME, .side = "local"},
     .injector = &inject_hog, .length_ns = NS_PER_MS},
    {"task on peer", "preempt injector, remote",
     .expected = {.kind = "preempt", .name = INJECT_TASK_NAME, .side = "remote"},
     .injector = &inject_hog, .length_ns = NS_PER_MS, .with_peer = true, .on_other_cpu = true},
    {"timer", "timer timerfd_tmrproc", .expected = {.kind = "timer", .name = "timerfd_tmrproc"},
     .injector = &inject_timer, .size = 4000},
    {"softirq", "softirq NET_RX", .expected = {.kind = "softirq", .name = "NET_RX"},
     .injector = &inject_softirq, .size = 3000},
    {"IPI", "ipi", .expected = {.kind = "ipi", .untimed = true}, .injector = &inject_ipi,
     .size = 1000, .on_other_cpu = true},
    {"stop signal", "stopped SIGSTOP from injector",
     .expected = {.kind = "stopped", .name = "SIGSTOP", .source = INJECT_TASK_NAME},
     .injector = &inject_stop, .length_ns = 2 * NS_PER_MS},
    {"page faults", "fault fresh-pages", .expected = {.kind = "fault", .name = "fresh-pages"},
     .trouble = "fault", .size = 1 << 20},
    {"syscall", "syscall getrandom", .expected = {.kind = "syscall", .name = "getrandom"},
     .trouble = "getrandom", .size = 1 << 19},
    {"sleep", "blocked clock_nanosleep", .expected = {.kind = "blocked", .name = "clock_nanosleep"},
     .trouble = "sleep", .length_ns = 2 * NS_PER_MS},
    {"lock", "blocked futex, woken by helper",
     .expected = {.kind = "blocked", .name = "futex", .source = "helper"}, .trouble = "futex",
     .length_ns = 2 * NS_PER_MS},
    {"task elsewhere", "no blame", .expected = {.name = INJECT_TASK_NAME, .is_decoy = true},
     .injector = &inject_hog, .length_ns = 5 * NS_PER_MS, .on_other_cpu = true},
};

static int choose_cpus(const struct checkup *checkup, struct test_cpus *cpus)
{
    struct topology topology;
    struct cpu_mask measured;
    int error = topology_read(NULL, &topology);

    tuning_cpus(&checkup->facts, HOST_CPUS, &measured);
    error = error ?: topology_check(&topology, &measured, "--cpu");
    if (error)
        return error;
    cpus->loop = cpu_mask_next(&measured, -1);
    cpus->other = topology_choose_collector(&topology, &measured);
    if (cpus->other < 0)
        return log_failure(-ENODEV, "--self-test needs two CPUs, and may use only cpu %d",
                           cpus->loop);
    return 0;
}

static int add_row(struct checkup *checkup, const struct scenario *scenario, struct test_cpus cpus)
{
    struct score score = {.row = {.name = scenario->name, .expected = scenario->verdict}};
    int rounds = 0;
    int error = 0;

    do {
        error = scenario_play(scenario, cpus, &score);
        score_conclude(&score);
    } while ((error ? error == -ECHILD : score.row.outcome != SELF_TEST_RIGHT) &&
             ++rounds < MOST_ROUNDS);
    vector_free(&score.time_errors);
    if (error == -EINTR)
        return log_failure(error, "the self-test was interrupted");
    if (error)
        score.row.outcome = SELF_TEST_NOT_RUN;
    return vector_push(&checkup->self_test, score.row) ? log_failure(-ENOMEM, "out of memory") : 0;
}

int self_test_run(struct checkup *checkup)
{
    const struct checkup_line *bpf = checkup->tracing.items;
    struct test_cpus cpus = {0};

    if (bpf->state != FINDING_FINE)
        return log_failure(-EPERM, "--self-test needs the tracer: %s", bpf->text);
    int error = choose_cpus(checkup, &cpus);
    if (error)
        return error;
    stop_signal_install();
    log_info("injecting %zu kinds of delay on cpu %d and cpu %d", ARRAY_SIZE(scenarios), cpus.loop,
             cpus.other);
    for (size_t i = 0; i < ARRAY_SIZE(scenarios) && !error; i++)
        error = add_row(checkup, &scenarios[i], cpus);
    return error;
}

int self_test_status(const struct self_test_rows *rows)
{
    int status = EXIT_FINE;

    vector_for_each (row, rows) {
        if (row->outcome == SELF_TEST_WRONG)
            return EXIT_OVER_BUDGET;
        if (row->outcome != SELF_TEST_RIGHT)
            status = EXIT_FAILED;
    }
    return status;
}
