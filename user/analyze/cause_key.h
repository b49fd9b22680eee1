/* What makes a cause the same one in another run, or on another host. */
#pragma once

#include "model/report.h"

/* For a map: it has no padding. */
struct cause_key {
    const char *name;
    const char *detail;
    const char *source;
    uint16_t kind;
    uint16_t side;
    uint32_t self;
};

/* The text goes into `names`. Pids and CPUs go, and kernel threads lose their CPU: "kworker". */
struct cause_key cause_key_of(const struct culprit *culprit, struct names *names);
struct culprit cause_key_culprit(const struct cause_key *key);
