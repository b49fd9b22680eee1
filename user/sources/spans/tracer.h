/* The span tracer: what took time from chosen threads, paired into spans in the kernel. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/cpu_mask.h"
#include "base/failure.h"
#include "model/facts.h"
#include "sources/spans/kernel_sources.h"

/* Names a stack's frames (innermost first) for span.stack. Without one, user frames stay hex. */
struct stack_namer {
    const char *(*name_user_frame)(void *context, uint32_t pid, uint64_t address);
    void *context;
};

/* A syscall of a traced thread that may be its wait for work. Instants are on our clock. */
struct wait_call {
    enum {
        WAIT_CALL_SLEEPS,
        WAIT_CALL_RETURNS,
        WAIT_CALL_THREAD_ENDS, /* `number` is the syscall that it was in, if any */
    } step;
    uint64_t start_ns;
    uint64_t end_ns;   /* of this step */
    uint64_t ready_ns; /* when its sleep should have ended; 0 if it did not sleep */
    uint64_t stack_pointer;
    const volatile uint64_t *turn_since_ns; /* the kernel keeps it up to date, on its own clock */
    const char *comm;                       /* these three are known when it sleeps */
    uint32_t pid;
    uint32_t object; /* enum call_object */
    uint32_t tid;
    uint32_t argument;
    int number;
    uint16_t cpu;
};

struct tracer_options {
    struct cpu_mask cpus;       /* get a ring of their own; threads on other CPUs share one more */
    unsigned sources;           /* SOURCE_SCHED is always on */
    size_t ring_bytes;          /* 0: chosen from the number of CPUs */
    size_t max_threads;         /* traced at one time; 0: 64 */
    uint64_t min_span_ns;       /* shorter spans stay in the kernel */
    uint64_t min_poll_ns;       /* and so do shorter syscalls that return 0 or EAGAIN, and yields */
    bool follow_children;       /* of the processes added */
    bool skip_sleeps;           /* no KIND_BLOCKED spans; the wait after a wake-up still shows */
    bool skip_empty_polls;      /* no span for a syscall that returns EAGAIN */
    bool times_every_interrupt; /* also while the threads sleep, to say why a timer was late */
    bool stacks;
    bool cpus_are_idle; /* nothing is measured on `cpus` yet, so loading may use one */
    bool load_only;     /* attaches nothing: it only shows whether the programs load */
    struct stack_namer stack_namer;
    size_t log_bytes; /* for the history of chains and the samples of code; 0: 48 MiB at most */
    /* Optional, and needs SOURCE_SYSCALL. Called in a drain; returns 0 or a negative errno. */
    int (*on_call)(void *context, const struct wait_call *call);
    void *call_context;
};

struct tracer;

/*
 * Loads and attaches; nothing is recorded until a target is added. Logs nothing: the caller
 * decides whether the failure is fatal.
 */
int tracer_open(const struct tracer_options *options, struct tracer **opened,
                struct failure *failure);
void tracer_close(struct tracer *tracer);
/* The kernel follows an attachment with interrupts on every CPU for some tens of milliseconds. */
uint64_t tracer_attached_ns(const struct tracer *tracer);

/* Ids are those of the caller's pid namespace. Spans carry the participant given here. */
int tracer_add_thread(struct tracer *tracer, pid_t tid, unsigned participant);
/* Every present and future thread. These two see faults on options.cpus only. */
int tracer_add_process(struct tracer *tracer, pid_t pid);
/* By cgroup_id_of. It takes the place of `old_id`; either can be 0 for none. */
int tracer_replace_cgroup(struct tracer *tracer, uint64_t old_id, uint64_t id);
/* Every user thread of another process, while it runs or is queued on these CPUs. */
int tracer_add_cpus(struct tracer *tracer, const struct cpu_mask *cpus);
/* Opens the fault events again after CPUs have come online: a perf event dies with its CPU. */
int tracer_refresh_cpus(struct tracer *tracer);
/* Spans that this process causes are marked SPAN_SELF, as those of the caller are. */
int tracer_add_own_process(struct tracer *tracer, pid_t pid);

/* Sends FACT_TRACED, FACT_SOURCES and FACT_MISSING for `participant`. */
int tracer_describe(const struct tracer *tracer, const struct feed *feed, unsigned participant);
/*
 * Sends the spans and losses up to now, and no EVENT_SYNC. Returns the number of spans, or a
 * negative errno. Every call must bring the same names table, until tracer_forget_names.
 */
long tracer_drain(struct tracer *tracer, const struct feed *feed);
/*
 * Sends what these threads are in the middle of, as spans with SPAN_OPEN that end now: a sleep, a
 * stop, a throttle, a wait in the run queue with the task in the way, and a syscall. Each comes
 * again when it ends. Nothing is known of a thread that has not run since it was added. It visits
 * every task of the host, and takes the same names table as tracer_drain.
 */
int tracer_send_open_spans(struct tracer *tracer, const struct feed *feed, const uint32_t *tids,
                           size_t count);
/* How many records of the last drain came from traced threads on each CPU. */
const uint32_t *tracer_records_by_cpu(const struct tracer *tracer);
void tracer_forget_names(struct tracer *tracer);
/* How full the fullest ring was at the last drain, 0 to 100: a guide to when the next is due. */
unsigned tracer_fill_percent(const struct tracer *tracer);
/* From now on shorter spans stay in the kernel. Returns how many have been shed so far. */
uint64_t tracer_shed_below(struct tracer *tracer, uint64_t ns);
/* Whether short spans, or all syscalls, stay in the kernel. */
bool tracer_omits_events(const struct tracer *tracer);
/* Spares the programs the calls for on_call from now on. */
void tracer_ignore_calls(struct tracer *tracer);
/* Stops recording, drains, and sends FACT_GENERATED and FACT_DELIVERED. */
int tracer_finish(struct tracer *tracer, const struct feed *feed);
