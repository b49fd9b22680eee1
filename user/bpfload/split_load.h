/*
 * Loads one skeleton on two CPUs at once, since the verifier is most of start-up. libbpf loads an
 * object's programs one by one, so the object is opened twice more, and each copy loads a share of
 * the programs against the skeleton's maps. The skeleton's `progs` then point into the copies.
 */
#pragma once

#include <bpf/libbpf.h>

#define SPLIT_LOAD_SHARES 2

struct split_load {
    struct bpf_object *copies[SPLIT_LOAD_SHARES];
};

/* In place of the skeleton's own load. `opening` is what it was opened with. */
int split_load(struct split_load *split, struct bpf_object_skeleton *skeleton,
               const struct bpf_object_open_opts *opening, int second_cpu);
/* After the skeleton is destroyed. Also for a zeroed one, or after a failure. */
void split_load_close(struct split_load *split);
