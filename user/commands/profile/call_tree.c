#include "commands/profile/call_tree.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

#define MAX_NODES 500000

struct call_tree call_tree_for(struct symbolizer *symbolizer)
{
    return (struct call_tree){.unwinder = unwinder_for(symbolizer),
                              .numbers = MAP_OF(struct call_key, uint32_t)};
}

void call_tree_free(struct call_tree *tree)
{
    map_free(&tree->unwinder.rules);
    map_free(&tree->numbers);
    vector_free(&tree->nodes);
}

struct descent {
    struct call_tree *tree;
    uint32_t node;
    uint16_t event;
    int error; /* -ENOSPC once the tree is full: the sample then stays at `node` */
};

static void descend(struct descent *descent, struct call_key key)
{
    struct call_tree *tree = descent->tree;

    if (descent->error)
        return;
    key.parent = descent->node;
    key.event = descent->event;
    uint32_t *number = map_find(&tree->numbers, &key);
    if (!number && key.parent && tree->nodes.count >= MAX_NODES) {
        descent->error = -ENOSPC;
        return;
    }
    if (!number) {
        number = map_insert(&tree->numbers, &key);
        descent->error =
            number ? vector_push(&tree->nodes, (struct call_node){.key = key}) : -ENOMEM;
        if (descent->error)
            return;
        *number = (uint32_t)tree->nodes.count;
    }
    descent->node = *number;
}

int call_tree_add(struct call_tree *tree, const struct raw_sample *sample, struct place leaf)
{
    struct descent descent = {.tree = tree, .event = sample->event};
    struct call_key root = {0};
    struct unwound user;

    unwind(&tree->unwinder, sample->pid, &sample->user, &user);
    text_copy(root.comm, sizeof(root.comm), sample->comm);
    descend(&descent, root);
    if (!user.is_complete)
        descend(&descent, (struct call_key){.is_gap = true});
    /* The innermost frame is the sample's own, which a precise event knows better. */
    for (size_t i = user.depth; i-- > !sample->in_kernel;)
        descend(&descent, (struct call_key){.place = user.places[i]});
    for (size_t i = sample->kernel_chain_length; sample->in_kernel && i-- > 1;)
        descend(&descent, (struct call_key){.place = {NULL, sample->kernel_chain[i] - 1}});
    descend(&descent, (struct call_key){.place = leaf});
    if (descent.error == -ENOMEM)
        return -ENOMEM;
    tree->cut_short += descent.error == -ENOSPC;
    tree->nodes.items[descent.node - 1].count++;
    tree->nodes.items[descent.node - 1].weight += sample->weight;
    return 0;
}

static const char *name_of(const struct call_tree *tree, const struct call_key *key,
                           struct names *names)
{
    if (!key->parent)
        return names_intern(names, key->comm);
    if (key->is_gap)
        return names_intern(names, "[incomplete]");
    struct code_name name = symbolizer_name(tree->unwinder.symbolizer, key->place);
    if (name.symbol)
        return names_intern(names, name.symbol);
    return name.object[0] == '[' ? names_intern(names, name.object)
                                 : names_format(names, "[%s]", name.object);
}

/* The number of the frame with this name, event and parent, which is made if need be; 0 if not. */
static uint64_t frame_number(struct profile *profile, struct map *known, struct profile_frame frame)
{
    uint64_t *number = map_insert(known, &frame);

    if (number && !*number && vector_push(&profile->frames, frame) == 0)
        *number = profile->frames.count;
    return number ? *number : 0;
}

int call_tree_resolve(const struct call_tree *tree, struct names *names, struct profile *profile)
{
    struct map known = MAP_OF(struct profile_frame, uint64_t);
    uint64_t *merged = calloc(tree->nodes.count + 1, sizeof(*merged));
    int error = merged ? 0 : -ENOMEM;

    for (size_t i = 0; i < tree->nodes.count && !error; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        struct profile_frame frame = {.name = name_of(tree, &node->key, names),
                                      .event = node->key.event,
                                      .parent = merged[node->key.parent]};
        uint64_t number = merged[i + 1] = frame_number(profile, &known, frame);

        if (number) {
            profile->frames.items[number - 1].count += node->count;
            profile->frames.items[number - 1].weight += node->weight;
        } else {
            error = -ENOMEM;
        }
    }
    free(merged);
    map_free(&known);
    return error;
}
