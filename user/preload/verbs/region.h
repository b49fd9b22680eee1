/* This process's share of the memory that whylat reads. Nothing here is taken from it on trust. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/fine_clock.h"
#include "verbs_layout.h"

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define ACQUIRE(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)
#define RELEASE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)
#define ADD(field, value) __atomic_fetch_add(&(field), value, __ATOMIC_RELAXED)
#define SWAP_IF(field, from, to) __sync_bool_compare_and_swap(&(field), from, to)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

struct block {
    void *memory;
    uint32_t offset;
};

/* A fork begins a new generation. The blocks of an earlier one are the parent's. */
extern unsigned region_generation;
extern __thread uint32_t region_tid;

struct region_clock {
    struct fine_clock fine;
    uint64_t last_ns;
};

extern __thread struct region_clock region_clock;

/* These enclose all setting up. They keep errno. region_enter says whether whylat listens. */
bool region_enter(void);
void region_leave(void);
/* Zeroed, or NULL. whylat sees it from region_leave on. */
struct block region_add(uint32_t type, size_t size);
struct verbs_journal *region_journal(void);

uint32_t region_learn_tid(void);
void region_count_untimed(uint64_t count);
/* Only if the journal has room. Requests that are not `urgent` leave half of it to the others. */
bool region_write(const struct verbs_record *record, bool is_urgent);
uint64_t region_threshold_ns(void);

static inline uint32_t own_tid(void)
{
    return region_tid ?: region_learn_tid();
}

/* Before a thread has its tid, this reads the real clock. It never steps back. */
static inline uint64_t now_ns(void)
{
    uint64_t ns = fine_clock_read(&region_clock.fine);

    return region_clock.last_ns = MAX(ns, region_clock.last_ns);
}
