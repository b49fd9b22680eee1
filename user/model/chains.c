#include <string.h>

#include "model/report.h"

/* Thread ids and stacks make for endless variety. Names do not, since their table is limited. */
#define MAX_EXACT (1U << 17)

struct root_key {
    struct culprit_key culprit;
    const struct hop *hop;
    const char *stack;
    uint64_t address;
    uint32_t pid;
    uint16_t cpu;
    uint16_t sampled;
};

static void *keep(struct map *map, const void *key, const void *value, size_t size)
{
    void **kept = map_insert(map, key);

    if (kept && !*kept && (*kept = malloc(size)))
        memcpy(*kept, value, size);
    return kept ? *kept : NULL;
}

const struct hop *chains_hop(struct chains *chains, struct hop hop)
{
    if (!chains->hops.key_size)
        chains->hops = MAP_OF(struct hop, struct hop *);
    if (chains->hops.count >= MAX_EXACT && !map_find(&chains->hops, &hop))
        hop.pid = hop.tid = 0;
    return keep(&chains->hops, &hop, &hop, sizeof(hop));
}

static struct root_key key_of(const struct root *root)
{
    const struct culprit *culprit = &root->culprit;

    return (struct root_key){culprit_key_of(culprit), root->hop,    root->stack,
                             root->address,           culprit->pid, culprit->cpu,
                             culprit->sampled};
}

const struct root *chains_root(struct chains *chains, const struct root *root)
{
    struct root_key key = key_of(root);
    struct root kept = *root;

    if (!chains->roots.key_size)
        chains->roots = MAP_OF(struct root_key, struct root *);
    if (chains->roots.count >= MAX_EXACT && !map_find(&chains->roots, &key)) {
        kept.stack = NULL;
        kept.address = kept.culprit.pid = 0;
        key = key_of(&kept);
    }
    return keep(&chains->roots, &key, &kept, sizeof(kept));
}

static void free_all(struct map *map)
{
    void **kept = NULL;

    for (size_t cursor = 0; (kept = map_next(map, &cursor, NULL));)
        free(*kept);
    map_free(map);
}

void chains_free(struct chains *chains)
{
    free_all(&chains->hops);
    free_all(&chains->roots);
}
