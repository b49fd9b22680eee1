/*
 * Makes a profile out of raw samples. While they arrive it only counts them by file and offset;
 * symbols, source lines and code are read once the measuring is over.
 */
#pragma once

#include "model/profile.h"
#include "model/raw_sample.h"
#include "symbols/symbolizer.h"

struct profile_wishes {
    bool stacks;
    bool data;
    bool lines;
    size_t functions_to_list;
};

struct profile_builder;

/* The symbolizer must outlive both the builder and its profile. NULL when out of memory. */
struct profile_builder *profile_builder_new(struct symbolizer *symbolizer,
                                            const struct profile_wishes *wishes);
void profile_builder_free(struct profile_builder *builder);

/* `event` describes the sample's event. Returns 0 or -ENOMEM. */
int profile_builder_add(struct profile_builder *builder, const struct profile_event *event,
                        const struct raw_sample *sample);
/*
 * Fills a profile that holds its events already, and sends notes on what is missing from it. Logs
 * its failures.
 */
int profile_builder_finish(struct profile_builder *builder, const struct feed *feed,
                           struct profile *profile);
