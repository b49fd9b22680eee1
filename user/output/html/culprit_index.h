/* Numbers the culprits that culprit_same tells apart, in the order of their first appearance. */
#pragma once

#include "base/map.h"
#include "model/report.h"

/* Zeroed means empty. */
struct culprit_index {
    VECTOR(struct culprit) list;
    struct map numbers;
    bool by_pid; /* set it while empty: pids tell culprits apart too */
};

/* These return the number, or a negative errno. */
int culprit_index_add(struct culprit_index *index, const struct culprit *culprit);
int culprit_index_find(const struct culprit_index *index, const struct culprit *culprit);
void culprit_index_free(struct culprit_index *index);
