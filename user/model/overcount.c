#include "model/overcount.h"

#include <errno.h>
#include <math.h>

struct overcount_trial overcount_trial_of(const struct tally *tally)
{
    return (struct overcount_trial){
        .counted = (int64_t)tally_count_of(tally, TALLY_METER, TALLY_INSTRUCTIONS),
        .interrupts = (int64_t)tally_sum(tally, TALLY_INTERRUPTS).user,
        .faults = (int64_t)tally_sum(tally, TALLY_ONLY(TALLY_FAULT)).user,
    };
}

int64_t overcount_corrected(const struct overcount *overcount, const struct overcount_trial *trial)
{
    __int128 extra = (__int128)overcount->per_interrupt * trial->interrupts +
                     (__int128)overcount->per_fault * trial->faults;
    __int128 half = (extra < 0 ? -OVERCOUNT_ONE : OVERCOUNT_ONE) / 2;

    return (int64_t)(trial->counted - (extra + half) / OVERCOUNT_ONE);
}

int overcount_solve(const struct overcount_trial *spinning, const struct overcount_trial *faulting,
                    struct overcount *overcount)
{
    double spinning_extra = (double)(spinning->counted - spinning->expected);
    double faulting_extra = (double)(faulting->counted - faulting->expected);
    int64_t determinant =
        spinning->interrupts * faulting->faults - spinning->faults * faulting->interrupts;

    if (spinning->interrupts <= 0 || determinant <= 0)
        return -EDOM;
    double scale = OVERCOUNT_ONE / (double)determinant;
    double per_interrupt = scale * (spinning_extra * (double)faulting->faults -
                                    faulting_extra * (double)spinning->faults);
    double per_fault = scale * (faulting_extra * (double)spinning->interrupts -
                                spinning_extra * (double)faulting->interrupts);
    if (fabs(per_interrupt) > OVERCOUNT_LIMIT || fabs(per_fault) > OVERCOUNT_LIMIT)
        return -EDOM;
    *overcount = (struct overcount){llround(per_interrupt), llround(per_fault)};
    return 0;
}
