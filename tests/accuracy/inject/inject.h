/* Disturbs a CPU or a task at known instants. Shares only the clock with whylat. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct settings {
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
    void (*prepare)(const struct settings *settings);
    /* Disturbs once, at `instant_ns` or as soon after it as it can. */
    struct window (*strike)(const struct settings *settings, uint64_t instant_ns);
};

extern const struct injector inject_hog, inject_stop, inject_freeze, inject_migration,
    inject_witness, inject_slow_write, inject_timer, inject_softirq, inject_ipi, inject_serial,
    inject_slow_send;

/* Ends the program if `result` is negative, and otherwise returns it. */
int must(long result, const char *what);
void pin(pid_t task, uint64_t cpu);
/* Returns the time of waking. */
uint64_t sleep_until(uint64_t instant_ns);
uint64_t spin_until(uint64_t instant_ns);
void write_text(const char *path, const char *text);
