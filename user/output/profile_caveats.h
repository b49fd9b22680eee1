/* What a reader must know before trusting the samples of one event. */
#pragma once

#include "model/profile.h"

#define MAX_CAVEATS 10

struct caveats {
    size_t count;
    char sentences[MAX_CAVEATS][256]; /* not yet PRINTABLE */
};

void profile_caveats(const struct profile *profile, uint64_t index, struct caveats *caveats);
