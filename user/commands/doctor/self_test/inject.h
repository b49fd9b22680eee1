/*
 * Disturbs a CPU or a task at known instants. An injector has a process of its own, which it ends
 * on any failure. It shares only the clock with the measurement. The accuracy tests add more kinds.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define INJECT_MAX_WINDOWS 10000
#define INJECT_PRIORITY 50
#define INJECT_TASK_NAME "injector"

struct injection {
    const char *name; /* of the injector's task */
    const char *path;
    const char *text;
    const char *tracepoint;
    uint64_t cpu; /* where the injector runs */
    uint64_t victim_cpu;
    uint64_t victim;   /* a process or thread */
    uint64_t priority; /* SCHED_FIFO; 0 leaves the injector an ordinary task */
    uint64_t count;    /* 0: until SIGINT */
    uint64_t period_ns;
    uint64_t delay_ns;  /* after the instants that other injectors with this period use */
    uint64_t length_ns; /* of one disturbance */
    uint64_t size;      /* of one disturbance, where its length follows from an amount of work */
    int64_t shift_ns;   /* from this machine's clock to the one that the instants are planned on */
};

struct window {
    uint64_t start_ns;
    uint64_t end_ns;
};

struct injector {
    const char *name;
    void (*prepare)(const struct injection *injection);
    /* Disturbs once, at `instant_ns` or as soon after it as it can. */
    struct window (*strike)(const struct injection *injection, uint64_t instant_ns);
};

extern const struct injector inject_hog, inject_stop, inject_timer, inject_softirq, inject_ipi;

/* Prints "ready", disturbs, and then prints the windows. */
void inject_run(const struct injector *injector, const struct injection *injection);
/* "window START END" for each. */
void inject_print_windows(const struct window *windows, size_t count);

/* Ends the process if `result` is negative, and otherwise returns it. */
int inject_must(long result, const char *what);
void inject_pin(pid_t task, uint64_t cpu);
void inject_take_priority(uint64_t priority);
void inject_allow_many_files(void);
/* Gives the file so many epoll watches, which the kernel notifies with interrupts off. */
void inject_watch(int fd, uint64_t count);
/* These return the time at which they ended. */
uint64_t inject_sleep_until(uint64_t instant_ns);
uint64_t inject_spin_until(uint64_t instant_ns);
void inject_write(const char *path, const char *text);
