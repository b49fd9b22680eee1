/* What is fetched for slow iterations only: their own code, and the threads that they waited for.
 */
#pragma once

#include "sources/code/overdue_watch.h"
#include "sources/code/own_code.h"

struct deep_evidence_options {
    struct tracer *tracer; /* may be NULL */
    const struct feed *feed;
    unsigned sources;
    bool has_own_cpu;
    bool is_continuous;
};

/* Zeroed is closed. The sources fill `windows` and `deadlines`. */
struct deep_evidence {
    struct deep_evidence_options options;
    struct slow_windows windows;
    struct deadlines *deadlines;
    struct overdue_watch *watch;
    struct own_code *code;
    uint64_t logged; /* entries of all CPUs so far */
    unsigned history_percent;
};

/* `deadlines` must have been made for SOURCE_CODE. These two return 0 or a negative errno. */
int deep_evidence_begin(struct deep_evidence *evidence,
                        const struct deep_evidence_options *options);
/* After a round's drain, and before its sync. */
int deep_evidence_send(struct deep_evidence *evidence);
unsigned deep_evidence_fill_percent(const struct deep_evidence *evidence);
/* It can begin again afterwards, with new names in the feed. */
void deep_evidence_end(struct deep_evidence *evidence);
void deep_evidence_close(struct deep_evidence *evidence);
