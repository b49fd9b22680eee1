/* Keeps the tracer and the counter aimed while processes, cgroups and CPUs come and go. */
#pragma once

#include "commands/watch/watch_options.h"
#include "sources/counters/counter.h"

struct watch_targets {
    const struct watch_options *options;
    struct tracer *tracer;
    struct counter_session *counter; /* may be NULL */
    struct cpu_mask traced_cpus;
    int pidfds[WATCH_MAX_PIDS]; /* -1 once it has ended */
    size_t pidfd_count;
    uint64_t cgroup_id; /* 0 while there is none */
    uint64_t cpus_signature;
    bool is_up;
};

/* Functions log their failures. Call this one first; then set `tracer` and `counter`. */
int watch_targets_open(struct watch_targets *targets, const struct watch_options *options);
void watch_targets_close(struct watch_targets *targets);

int watch_targets_aim(struct watch_targets *targets);
int watch_targets_add_process(struct watch_targets *targets, pid_t pid);
/* Call it about once a second. It updates `is_up`. */
int watch_targets_check(struct watch_targets *targets);
/* "cpu 2-3" */
const char *watch_targets_describe(const struct watch_options *options, struct names *names);
