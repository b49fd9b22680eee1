/*
 * Says where to read when each thread's iteration began, and from when on it is overdue. The
 * collector writes it, and the overdue watch reads it without a lock: a torn or stale entry can
 * only cost one needless sample.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define DEADLINES_PER_THREAD 8

struct deadline {
    const volatile uint64_t *since_ns; /* 0 outside an iteration; it may have been unmapped */
    int64_t clock_offset_ns;           /* what its clock reads beyond ours */
    uint64_t overdue_ns;
    uint64_t look_period_ns;
    uint32_t tid;
    uint32_t renewed_s;
};

struct deadlines;

struct deadlines *deadlines_new(void);
void deadlines_free(struct deadlines *deadlines);

/* It lapses unless it is set again every few seconds. */
void deadlines_set(struct deadlines *deadlines, struct deadline deadline, uint64_t now_ns);
/* Copies a thread's deadlines, and returns how many. */
size_t deadlines_of(const struct deadlines *deadlines, uint32_t tid, uint64_t now_ns,
                    struct deadline out[DEADLINES_PER_THREAD]);
/* The shortest of those set lately; 0 if there is none. */
uint64_t deadlines_look_period_ns(const struct deadlines *deadlines, uint64_t now_ns);
