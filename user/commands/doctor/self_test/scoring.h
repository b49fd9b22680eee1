/* Compares the verdicts in whylat's JSON with the true windows of what was injected. */
#pragma once

#include <json-c/json.h>

#include "commands/doctor/self_test/inject.h"
#include "model/self_test.h"

/* The text that each field of the culprit must hold; NULL for any. */
struct expected_culprit {
    const char *kind;
    const char *name;
    const char *source;
    const char *side;
    bool is_decoy; /* it must get no blame at all */
    bool untimed;  /* the window only encloses the cause */
};

struct score {
    struct self_test_row row;
    VECTOR(double) time_errors;
};

/*
 * Judges injections of equal size, each by the outliers that coincide with it. Reorders the
 * windows. Returns 0 or -ENOMEM.
 */
int score_add(struct score *score, const struct expected_culprit *expected, struct window *windows,
              size_t count, json_object *document);
/* Sets the row's outcome and time error, from all injections so far. */
void score_conclude(struct score *score);
