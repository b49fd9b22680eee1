#include "preload/verbs/registry.h"

#include <stdlib.h>

struct registry_entry *registry_chains[1 << REGISTRY_BITS];

bool registry_set(const void *object, uint32_t key, void *state)
{
    struct registry_entry **chain = registry_chain(object, key);
    struct registry_entry *chosen = NULL;

    for (struct registry_entry *entry = *chain; entry; entry = entry->next) {
        if (entry->state && entry->object == object && entry->key == key) {
            RELEASE(entry->state, state);
            return true;
        }
        chosen = entry->state ? chosen : entry;
    }
    if (!state)
        return true;
    if (!chosen) {
        if (!(chosen = calloc(1, sizeof(*chosen))))
            return false;
        chosen->next = *chain;
        RELEASE(*chain, chosen);
    }
    STORE(chosen->object, object);
    STORE(chosen->key, key);
    RELEASE(chosen->state, state);
    return true;
}

void *registry_need(const void *object, uint32_t key, size_t size)
{
    void *state = registry_find(object, key);

    if (state || !(state = calloc(1, size)) || registry_set(object, key, state))
        return state;
    free(state);
    return NULL;
}
