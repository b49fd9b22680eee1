/* A stretch of time that the kernel took from a traced thread. */
#pragma once

#include <stdint.h>

#include "model/kind.h"
#include "model/mechanism.h"

#define NAME_SCHEDULER_TICK "scheduler tick"
#define NAME_TLB_SHOOTDOWN "TLB shootdown"
#define NAME_RT_THROTTLING "real-time throttling"
#define NAME_MIGRATION "migration"
#define NAME_STALL "hypervisor or firmware"
#define NAME_SOFT_FABRIC "software device or wire"
#define NAME_IDLE_EXIT "wake-up from idle"
#define NAME_FAR_WAKE_UP "wake-up on another CPU"
#define NAME_COMPLETION_INTERRUPT "completion interrupt"
#define NAME_OWN_CODE "own code"

/* The numbers are in recordings: only append. */
enum span_flag {
    SPAN_SELF = 1 << 0,       /* whylat's own doing */
    SPAN_TRANSPORT = 1 << 1,  /* runs the code of a software RDMA device */
    SPAN_WAIT = 1 << 2,       /* the thread was runnable, queued on `cpu` */
    SPAN_WOKEN = 1 << 3,      /* a wait that began with a wake-up */
    SPAN_MIGRATED = 1 << 4,   /* a wait that began with a move from another CPU */
    SPAN_OCCUPANT = 1 << 5,   /* the task that ran on `cpu` while traced threads waited there */
    SPAN_IDLE = 1 << 6,       /* an occupant that is the idle task */
    SPAN_MAJOR = 1 << 7,      /* a fault that needed I/O */
    SPAN_OPEN = 1 << 8,       /* still going on at end_ns; only an open iteration uses it */
    SPAN_WAS_ASLEEP = 1 << 9, /* a stop that found the thread asleep in a syscall */
    /* Of code: it starts with its iteration, and is as long as the time that was sampled. */
    SPAN_SAMPLED = 1 << 10,
    SPAN_HISTORY = 1 << 11, /* of a thread that a slow iteration waited for; only chains use it */
    SPAN_COVER = 1 << 12,   /* the history of the thread `name` has been sent for this stretch */
    SPAN_GONE = 1 << 13,    /* a cover of history that had been overwritten */
};

/* What ended a sleep. An interrupt has no thread, whichever task it happened to hit. */
struct waker {
    uint64_t time_ns; /* 0 if unknown */
    uint32_t tid;
    uint16_t cpu;
};

struct span {
    uint64_t start_ns;
    uint64_t end_ns;
    const char *name;   /* the culprit: task, IRQ, callback, syscall, mapping, cgroup */
    const char *detail; /* a kworker's function, the vector, "IRQ 24", ...; may be NULL */
    const char *source; /* the task that set it off; may be NULL */
    const char *stack;  /* frames, outermost first, joined by ';'; may be NULL */
    const char *object; /* the file or the peer that a sleep waited on; may be NULL */
    struct waker waker;
    uint64_t address; /* of a fault; the line number of a device IRQ */
    uint32_t tid;     /* the traced thread that it hit; 0 if it hit those queued on `cpu` */
    uint32_t pid;     /* of the task in `source`, or else in `name`; 0 if unknown */
    uint16_t cpu;
    uint16_t flags;
    uint8_t kind;
    uint8_t mechanism;
};
