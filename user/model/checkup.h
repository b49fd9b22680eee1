/* What `doctor` found. Text may come from outside; a command holds only numbers and vetted words.
 */
#pragma once

#include "model/facts.h"
#include "model/self_test.h"

enum finding_state {
    FINDING_UNAVAILABLE, /* the host has no such thing, or hides it */
    FINDING_FINE,
    FINDING_JITTER,
};

/* The text of a check that is unavailable, and has no more to say. */
#define FINDING_NO_REASON "unavailable"

struct checkup_line {
    const char *name;
    const char *text;
    const char *command; /* may be NULL */
    enum finding_state state;
};

struct checkup_gid {
    const char *type; /* NULL unless it is RoCE */
    const char *address;
    const char *netdev; /* may be NULL */
    int index;
};

/* Strings that sysfs does not have are NULL. */
struct checkup_port {
    const char *device;
    const char *driver;
    const char *netdev;
    const char *fabric;
    const char *state;
    const char *rate;
    const char *problem; /* why `run` cannot use it; NULL if it can */
    const char *command;
    int number;
    int numa_node; /* -1 if unknown */
    bool software;
    VECTOR(struct checkup_gid) gids;
    VECTOR(const char *) counters; /* those that can back a `fabric` verdict */
};

struct checkup {
    struct names *names;
    struct facts facts;
    bool cpus_chosen;                    /* the user named neither CPUs nor a process */
    VECTOR(struct checkup_line) tracing; /* fine or unavailable; the first is BPF itself */
    VECTOR(struct checkup_port) ports;
    VECTOR(struct checkup_line) jitter;
    struct self_test_rows self_test; /* empty unless it was asked for */
};

void checkup_free(struct checkup *checkup);
