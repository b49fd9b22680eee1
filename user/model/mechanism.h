/*
 * What exactly acted, within a kind. Code that decides reads this, and never a span's text.
 * The numbers are in recordings: only append.
 */
#pragma once

enum mechanism {
    MECHANISM_NONE, /* the evidence does not tell */
    MECHANISM_TICK,
    MECHANISM_TASK_TIMER,   /* a timer that wakes the task `pid` */
    MECHANISM_SOCKET_TIMER, /* of a TCP connection; the kernel does not pin these */
    MECHANISM_WATCHDOG,     /* the timer of the lockup detector */
    MECHANISM_DEVICE_IRQ,   /* the line `address`, or its handler thread */
    MECHANISM_TLB_SHOOTDOWN,
    MECHANISM_TASK,         /* another program, which the scheduler put on this CPU */
    MECHANISM_PINNED_TASK,  /* another program, which may run on this CPU only */
    MECHANISM_TRACED_TASK,  /* a thread that is traced itself */
    MECHANISM_MOVABLE_TASK, /* a kernel thread whose affinity can be set */
    MECHANISM_VMSTAT,       /* a kworker that gathers memory statistics */
    MECHANISM_UNBOUND_WORK, /* a kworker that is tied to no CPU */
    MECHANISM_CPU_QUOTA,    /* of the cgroup whose id is `address` */
    MECHANISM_RT_LIMIT,     /* kernel.sched_rt_runtime_us */
    MECHANISM_FIRST_TOUCH,  /* a fault on a page that was not mapped */
    MECHANISM_COPY_AFTER_FORK,
    MECHANISM_NUMA_HINT, /* NUMA balancing: its scan, or a fault on a page that it had unmapped */
    MECHANISM_TIMER_SLACK,
    MECHANISM_NAGLE,       /* TCP held a small write back until an ACK came */
    MECHANISM_MEMORY_HIGH, /* of the cgroup whose id is `address` */
    MECHANISM_SHARED_DISK, /* the I/O of the task `pid` was ahead */
    MECHANISM_RESEND,      /* a lost packet was sent again */
    MECHANISM_COUNT
};

/* By the kernel's symbol for the callback of a timer. NULL is allowed. */
enum mechanism mechanism_of_timer(const char *callback);
/* By the kernel's name for a kworker, and its symbol for the work. */
enum mechanism mechanism_of_work(const char *worker, const char *function);
