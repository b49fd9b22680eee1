/* Why one iteration was slow: a pure function of its evidence and of what is usual. */
#pragma once

#include "explain/baseline.h"
#include "explain/claims.h"
#include "explain/evidence.h"
#include "explain/overhead.h"

/* The names of the causes that no span names. */
struct cause_names {
    const char *stall;
    const char *sampling;
    const char *own_code;
    const char *idle_exit;
    const char *bandwidth;
    const char *fabric;
    const char *soft_fabric;
    const char *soft_queue;
    const char *far_wake_up;
    const char *completion;
    const char *untimed_fabric;
    const char *network;
    const char *unseen_peer;
    const char *shared_memory;
    const char *way_out;
    const char *way_back;
    const char *troubles[COUNTER_ROLE_COUNT];
};

/* A participant that the message visits. */
struct party {
    const struct overheads *overheads;
    uint16_t participant;
    uint16_t cpu;
    bool fully_traced; /* so that a gap without a span is a stall */
};

struct circumstances {
    const struct series *series;
    const struct baseline *baseline;
    const struct cause_names *names;
    struct party parties[MAX_PARTIES]; /* the local one first */
    size_t party_count;
    bool one_host;
};

/* Memory that one call leaves to the next. Zeroed is ready. */
struct attribution_scratch {
    struct slices traced;
    struct slices slices[MAX_PARTIES];
};

struct cause_names cause_names_of(struct names *names);

/* The evidence's spans must be sorted. These three replace what `claims` held. */
int attribution_claim(const struct circumstances *circumstances, const struct evidence *evidence,
                      struct attribution_scratch *scratch, struct claims *claims);
int attribution_learn(const struct circumstances *circumstances, const struct evidence *reference,
                      struct attribution_scratch *scratch, struct claims *claims,
                      struct baseline *baseline);
/* Adds to `typical` where all of a reference's time went. */
int attribution_split(const struct circumstances *circumstances, const struct evidence *reference,
                      struct attribution_scratch *scratch, struct claims *claims,
                      struct baseline *typical);

void attribution_scratch_free(struct attribution_scratch *scratch);
