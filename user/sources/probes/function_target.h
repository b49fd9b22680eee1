/* Resolves --function [OBJECT:]SYMBOL to the places where its uprobes go. */
#pragma once

#include <limits.h>

#include "host/child.h"
#include "symbols/function_lookup.h"

struct function_target {
    char path[PATH_MAX];
    const char *symbol; /* points into the request */
    struct function_sites sites;
};

/* Where the symbol starts in a request: after the object's colon, or at its beginning. */
const char *function_target_symbol(const char *request);

/* Logs its failures, and refuses what a return probe would crash. Free target->sites.list. */
int function_target_find(const char *request, bool no_throw, const struct child_options *process,
                         struct function_target *target);
