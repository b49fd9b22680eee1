/* The data addresses of a profile's samples, one by one and by variable or mapping. */
#pragma once

#include "base/map.h"
#include "model/profile.h"
#include "model/raw_sample.h"
#include "symbols/symbolizer.h"

struct data_tally {
    struct symbolizer *symbolizer;
    struct map addresses;
    struct map regions;
    uint64_t unlisted; /* samples that found the table of addresses full; the regions have them */
};

struct data_tally data_tally_for(struct symbolizer *symbolizer);
void data_tally_free(struct data_tally *tally);

/* These return 0 or -ENOMEM. The second gives the heaviest of each event. */
int data_tally_add(struct data_tally *tally, const struct raw_sample *sample,
                   const struct hits *hits);
int data_tally_resolve(const struct data_tally *tally, struct profile *profile);
