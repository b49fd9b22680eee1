/* The tables in the text of a profile. */
#pragma once

#include <stdio.h>

#include "model/profile.h"

struct profile_page {
    FILE *out;
    const struct profile *profile;
    const struct profile_event *event;
    uint64_t event_index;
    size_t rows; /* of each table */
};

void profile_table_write(const struct profile_page *page, enum profile_view view);
void profile_levels_write(const struct profile_page *page);
void profile_stacks_write(const struct profile_page *page);
void profile_listing_write(const struct profile_page *page);
