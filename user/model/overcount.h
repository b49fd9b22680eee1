/* Many PMUs count an extra instruction each time that an interrupt or fault leaves user mode. */
#pragma once

#include "model/tally.h"

/* In thousandths of an instruction, so that recordings hold it exactly. */
struct overcount {
    int64_t per_interrupt;
    int64_t per_fault;
};

#define OVERCOUNT_ONE 1000
#define OVERCOUNT_LIMIT (1000LL * OVERCOUNT_ONE)

/* What a stretch of code of known length was counted as. */
struct overcount_trial {
    int64_t expected;
    int64_t counted;
    int64_t interrupts; /* these two in user mode only */
    int64_t faults;
};

struct overcount_trial overcount_trial_of(const struct tally *tally);
int64_t overcount_corrected(const struct overcount *overcount, const struct overcount_trial *trial);
/*
 * From a trial that is mostly interrupts and one that is mostly faults. -EDOM if they hold too few
 * of either, or no plausible overcount explains them.
 */
int overcount_solve(const struct overcount_trial *spinning, const struct overcount_trial *faulting,
                    struct overcount *overcount);
