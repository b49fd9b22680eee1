/* The remedy for one cause. It is chosen by the cause's mechanism, and never by a name. */
#pragma once

#include "advice/tuning.h"
#include "model/report.h"

struct remedy_case {
    const struct cause_total *cause;
    const struct hop *other_thread; /* that it struck, and the measured one waited for; or NULL */
    const struct tuning_host *host; /* where it struck */
    bool major;                     /* worth advice of its own */
    bool own_loop;                  /* the measured thread is whylat's, not the user's */
    bool roams;                     /* its affinity allows every CPU of the host */
};

struct remedy {
    const char *name; /* static; the same in every release */
    uint64_t subject; /* the task, IRQ or cgroup that is to change; 0 for the host or the program */
    struct finding finding;
};

/* False if there is nothing to advise. */
bool remedy_find(const struct remedy_case *the_case, struct remedy *remedy);
