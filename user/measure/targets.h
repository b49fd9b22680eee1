/* What is measured, and keeping the tracer aimed while processes, cgroups and CPUs come and go. */
#pragma once

#include "host/child.h"
#include "sources/counters/counter.h"
#include "sources/spans/tracer.h"

#define TARGETS_MAX_PIDS 64

/* One of whylat's own loops. */
struct target_thread {
    pid_t tid; /* 0 for none */
    int cpu;
    bool is_traced;
    unsigned participant;
};

/* Any of these can be given together. */
struct target_options {
    struct child_options command; /* without argv there is none; its pid is not used */
    pid_t pids[TARGETS_MAX_PIDS];
    size_t pid_count;
    const char *cgroup;
    struct cpu_mask cpus;                /* every user thread on them */
    const struct target_thread *threads; /* by participant, and then any more of the first */
    size_t thread_count;
};

struct targets {
    const struct target_options *options;
    struct tracer *tracer;           /* may be NULL */
    struct counter_session *counter; /* may be NULL */
    struct child *command;
    struct child *processes[TARGETS_MAX_PIDS];
    bool has_ended[TARGETS_MAX_PIDS];
    struct cpu_mask traced_cpus;
    uint64_t cgroup_id; /* 0 while there is none */
    uint64_t cpus_signature;
    bool traces_cgroup;
    bool is_up; /* there is still something to measure */
};

/* Functions log their failures. This one finds the processes and the cgroup. */
int targets_open(struct targets *targets, const struct target_options *options,
                 const struct cpu_mask *traced_cpus);
void targets_close(struct targets *targets);

/* With `processes_too` unset, only the command, the CPUs and our own threads are traced. */
int targets_aim(struct targets *targets, bool processes_too);
/* For a process that a source has found. Returns whether it is traced now. */
bool targets_add_found(struct targets *targets, pid_t pid);
/* Call it about once a second. */
int targets_check(struct targets *targets);
