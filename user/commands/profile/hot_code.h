/* What a profile learns from the machine code: spin loops, uneven blocks, and the listing. */
#pragma once

#include "model/profile.h"
#include "symbols/symbolizer.h"

struct sampled_address {
    struct profile_address row;
    struct place place;
    struct code_name name;
    uint64_t control_count;
};

struct hot_code {
    struct profile *profile; /* with its events complete */
    struct names *names;
    size_t functions_to_list; /* for each event */
    const char *unreadable;   /* set to a function that was to be listed and could not be read */
};

/* Reorders the addresses, and sets ADDRESS_SPIN in them. Returns 0 or -ENOMEM. */
int hot_code_examine(struct hot_code *hot, struct sampled_address *addresses, size_t count);
