/* What a normal iteration also contains: each culprit's median time in recent reference ones. */
#pragma once

#include "model/report.h"

#define BASELINE_WINDOW 31

struct usual_work {
    struct culprit culprit;
    uint64_t recent_ns[BASELINE_WINDOW];
    uint64_t median_ns; /* 0 until it is asked for */
    unsigned present;   /* in how many of them it occurred */
};

/* Zeroed means that nothing has been learned. */
struct baseline {
    VECTOR(struct usual_work) works;
    uint64_t references;
};

/* For each reference iteration: begin, then add each culprit's time in it. */
void baseline_begin(struct baseline *baseline);
int baseline_add(struct baseline *baseline, const struct culprit *culprit, uint64_t ns);

/* Who set it off is left out: the waker of a routine wait may differ each time. */
bool baseline_is_one_work(const struct culprit *a, const struct culprit *b);
uint64_t baseline_ns(const struct baseline *baseline, const struct culprit *culprit);
/* Splits a median among the usual culprits, largest first. */
int baseline_split(const struct baseline *baseline, uint64_t median_ns, struct cause_list *parts);
void baseline_free(struct baseline *baseline);
