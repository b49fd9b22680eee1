/*
 * Finds our state for one of the program's objects, without a lock. No entry and no state is ever
 * freed, so a reader that races with a destroy call still touches only our memory.
 */
#pragma once

#include "preload/verbs/region.h"

#define REGISTRY_BITS 12

/* Beside these, a device context and a queue pair's number lead to the queue pair. */
enum {
    KEY_CONTEXT = 1 << 24,
    KEY_CQ,
    KEY_QP,
};

struct registry_entry {
    const void *object;
    void *state;
    struct registry_entry *next;
    uint32_t key;
};

extern struct registry_entry *registry_chains[1 << REGISTRY_BITS]
    __attribute__((visibility("hidden")));

static inline struct registry_entry **registry_chain(const void *object, uint32_t key)
{
    return &registry_chains[((uintptr_t)object + key) * 0x9e3779b97f4a7c15ULL >>
                            (64 - REGISTRY_BITS)];
}

static inline void *registry_find(const void *object, uint32_t key)
{
    for (const struct registry_entry *entry = ACQUIRE(*registry_chain(object, key)); entry;
         entry = entry->next) {
        void *state = ACQUIRE(entry->state);

        if (state && LOAD(entry->object) == object && LOAD(entry->key) == key)
            return state;
    }
    return NULL;
}

/* These two need region_enter. A state of NULL removes the entry. */
bool registry_set(const void *object, uint32_t key, void *state);
/* The state that an object at this address had before, or else a zeroed one. Can be NULL. */
void *registry_need(const void *object, uint32_t key, size_t size);
