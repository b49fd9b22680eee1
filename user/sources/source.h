/*
 * A source says when iterations began and ended. measure/measurement.c drives every source in
 * the same rounds, and measure/source_table.c lists them.
 */
#pragma once

#include <sys/types.h>

#include "base/cpu_mask.h"
#include "host/child.h"
#include "sources/event_loop/work_waits.h"
#include "sources/probes/probe_request.h"
#include "sources/series_table.h"

struct marks_request {
    bool wanted;
    bool whole_host;              /* search every process, not just the targets */
    uint64_t reference_period_ns; /* 0: 2 ms */
    uint64_t search_period_ns;    /* 0: 250 ms; stretched where a search is costly */
};

struct event_loop_request {
    bool wanted;
    bool is_guess; /* it gives way to any other source that finds something to time */
    struct chosen_calls chosen;
    uint64_t reference_period_ns; /* 0: 2 ms */
};

struct interruptions_request {
    uint64_t threshold_ns; /* 0: not wanted */
    uint64_t join_ns;      /* the longest pause between two spans of one interruption */
    struct cpu_mask cpus;  /* only on these; empty: wherever a thread is traced */
};

struct mpi_request {
    struct node *node; /* NULL: not wanted */
    uint64_t floor_ns; /* 0: the default */
};

/* What is to be timed. Each source reads its own part. */
struct source_requests {
    struct loop_ends *loops;
    struct marks_request marks;
    struct function_requests functions;
    struct event_loop_request event_loop;
    struct interruptions_request interruptions;
    struct mpi_request mpi;
    bool verbs; /* the command's work requests */
};

/* It lasts as long as the source is open. */
struct source_context {
    const struct source_requests *requests;
    const struct feed *feed;
    struct series_table *table;          /* NULL for a source with SOURCE_OWN_SERIES */
    const struct child_options *process; /* the command, or the first process that was given */
    /* Has the kernel's spans of a process traced, if it is a target. Returns whether they are. */
    bool (*trace_process)(void *owner, pid_t pid);
    void *owner;
};

enum source_flag {
    SOURCE_OWN_SERIES = 1 << 0,      /* it sends its series and syncs by itself */
    SOURCE_PICKS_PROCESSES = 1 << 1, /* only those that it gives to trace_process need tracing */
};

/* From `admit`: the event goes no further. */
#define SOURCE_DROP 1

/* Only the first five are required. Those that return int log their failures. */
struct source_ops {
    const char *name; /* for FACT_TRANSPORT */
    bool (*is_wanted)(const struct source_requests *requests);
    /* Before the command is started. */
    int (*open)(const struct source_context *context, void **source);
    void (*close)(void *source);
    /* Takes the iterations so far. Every span that overlaps one follows in the same round. */
    int (*read)(void *source, bool is_last);

    unsigned flags;
    /* Fills in "NAME=value" for the command's environment. One source at a time has these. */
    void (*variables)(void *source, char *variables[CHILD_VARIABLES]);
    /* A target, with its children. A command has yet to exec. */
    int (*add_process)(void *source, pid_t pid);
    /* After all targets have been added. */
    int (*start)(void *source);
    /* Sees each of the kernel's events first, and may change it. */
    int (*admit)(void *source, struct event *event);
    /* Gets the syscalls that may be waits for work. */
    int (*take_call)(void *source, const struct wait_call *call);
    /* After the kernel's events of the round. */
    int (*conclude)(void *source, bool is_last);
    /* Takes back all that it has timed, and times no more. */
    int (*withdraw)(void *source);
    /* How full its fullest buffer was at the last read, 0 to 100. */
    unsigned (*fill_percent)(const void *source);
    /* What it is still looking for, such as "marks"; NULL once it is timing. */
    const char *(*awaited)(const void *source);
    /* Logs why it has timed nothing in `target`, with what to try. */
    void (*explain_silence)(const void *source, const char *target);
};
