/* The stacks of a profile: gathered by place while sampling, merged by name at the end. */
#pragma once

#include "model/profile.h"
#include "symbols/unwind.h"

/* A root has the 16 bytes of a task's name where the others have their place. */
struct call_key {
    union {
        struct place place;
        char comm[16];
    };
    uint32_t parent; /* as in struct profile_frame */
    uint16_t event;
    uint16_t is_gap; /* it stands for callers that were not found */
};

struct call_node {
    struct call_key key;
    uint64_t count;
    uint64_t weight;
};

struct call_tree {
    struct unwinder unwinder;
    struct map numbers; /* 1 + the index of a node, by its key */
    VECTOR(struct call_node) nodes;
    uint64_t cut_short; /* samples that found the tree full */
};

struct call_tree call_tree_for(struct symbolizer *symbolizer);
void call_tree_free(struct call_tree *tree);

/* `leaf` is the place of the sample itself. These two return 0 or -ENOMEM. */
int call_tree_add(struct call_tree *tree, const struct raw_sample *sample, struct place leaf);
int call_tree_resolve(const struct call_tree *tree, struct names *names, struct profile *profile);
