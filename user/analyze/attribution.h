/* Why one iteration was slow: a pure function of its evidence and of what is usual. */
#pragma once

#include "analyze/baseline.h"
#include "analyze/evidence.h"
#include "analyze/overhead.h"

/* The names of the causes that no span names. */
struct cause_names {
    const char *stall;
    const char *sampling;
    const char *idle_exit;
    const char *bandwidth;
    const char *fabric;
    const char *soft_fabric;
    const char *troubles[COUNTER_ROLE_COUNT];
};

struct circumstances {
    const struct series *series;
    const struct baseline *baseline;
    const struct overheads *overheads; /* one for each side */
    const struct cause_names *names;
    bool fully_traced[SIDE_COUNT]; /* so that a gap without a span is a stall */
    uint16_t cpus[SIDE_COUNT];
};

/* What each cause would cost at most. They are cut to the excess once the median is known. */
struct claims {
    struct cause_list causes;
    struct cause fabric;      /* gets what the others leave, up to its ns... */
    uint64_t least_fabric_ns; /* ...unless that is within ordinary jitter */
};

/* Memory that one call leaves to the next. Zeroed is ready. */
struct attribution_scratch {
    struct slices traced;
    struct slices slices[SIDE_COUNT];
    VECTOR(uint64_t) whole_ns;
};

struct cause_names cause_names_of(struct names *names);

/* The evidence's spans must be sorted. These two replace what `claims` held. */
int attribution_claim(const struct circumstances *circumstances, const struct evidence *evidence,
                      struct attribution_scratch *scratch, struct claims *claims);
int attribution_learn(const struct circumstances *circumstances, const struct evidence *reference,
                      struct attribution_scratch *scratch, struct claims *claims,
                      struct baseline *baseline);

/* Sets the outlier's excess, causes and unexplained time from its duration. */
int attribution_settle(const struct claims *claims, uint64_t median_ns, struct outlier *outlier);

void attribution_scratch_free(struct attribution_scratch *scratch);
