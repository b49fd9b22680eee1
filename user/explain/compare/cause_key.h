/* What makes a cause the same one in another run, or on another host. */
#pragma once

#include "model/report.h"

/* The text goes into `names`. Pids and CPUs go, and kernel threads lose their CPU: "kworker". */
struct culprit_key cause_key_of(const struct culprit *cause, struct names *names);
struct culprit cause_key_culprit(const struct culprit_key *key);

/* A stall is time that no event of this kernel accounts for. */
static inline bool cause_key_has_culprit(const struct culprit_key *key)
{
    return key->kind != KIND_STALL;
}
