/*
 * Marks the stretches of a program whose outliers `whylat trace` and `whylat watch` explain.
 * For C99 and C++11 or later; there is nothing to link. SPDX-License-Identifier: MIT
 *
 *     struct whylat_span span = whylat_begin("order");
 *     ...
 *     whylat_end(&span);
 *
 * or, to the end of a block however it is left:  WHYLAT_SCOPE("order");
 *
 * Spans may nest, overlap, block and migrate, but must end on the thread that began them. One
 * that never ends is reported as open. A name is copied, up to 119 bytes. Nothing here changes
 * errno or is a cancellation point. With WHYLAT_DISABLE defined, and off 64-bit Linux, the marks
 * compile to nothing.
 */
#ifndef WHYLAT_MARK_H
#define WHYLAT_MARK_H

#include <stdint.h>

struct whylat_span {
    struct whylat_track *track; /* null unless it is being measured */
    uint64_t start_ns;
};

static inline struct whylat_span whylat_begin(const char *name);
static inline void whylat_end(struct whylat_span *span);
/*
 * Optional. The first mark of a program, of each shared library, and after a fork, makes a few
 * syscalls to open a memfd. This makes them now: before a hot loop, or a seccomp filter.
 */
static inline void whylat_init(void);

#if defined(WHYLAT_DISABLE) || !defined(__linux__) || !defined(__LP64__) || !defined(__GNUC__)

#define WHYLAT_SCOPE(name) (void)(name)

static inline struct whylat_span whylat_begin(const char *name)
{
    struct whylat_span span = {0, 0};

    (void)name;
    return span;
}

static inline void whylat_end(struct whylat_span *span)
{
    (void)span;
}

static inline void whylat_init(void)
{
}

#else

#ifdef __cplusplus
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"
#pragma GCC diagnostic ignored "-Wzero-as-null-pointer-constant"
#endif

#include "mark_threads.h"

#define WHYLAT_JOIN_NOW(a, b) a##b
#define WHYLAT_JOIN(a, b) WHYLAT_JOIN_NOW(a, b)
#define WHYLAT_SCOPE(name)                                                                         \
    struct whylat_span WHYLAT_JOIN(whylat_scope_, __COUNTER__)                                     \
        __attribute__((cleanup(whylat_end), unused)) = whylat_begin(name)

static inline uint64_t whylat_now_ns(void)
{
    struct whylat_time now;

    whylat_clock_gettime(WHYLAT_CLOCK_MONOTONIC, &now);
    return now.seconds * 1000000000 + now.nanoseconds;
}

/* A tracer that was killed could not switch the marks off, so they do it themselves. */
static inline void whylat_check_lease(struct whylat_lane *lane, uint32_t session, uint64_t now_ns)
{
    struct whylat_control *control = whylat_process_v2.control;
    uint64_t heartbeat = WHYLAT_LOAD(control->heartbeat);

    if (heartbeat != lane->heartbeat || !lane->heartbeat_ns) {
        lane->heartbeat = heartbeat;
        lane->heartbeat_ns = now_ns;
    } else if (now_ns - lane->heartbeat_ns > WHYLAT_LEASE_NS) {
        __atomic_compare_exchange_n(&control->session, &session, 0, 0, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
    }
}

static inline int whylat_is_slow(const struct whylat_track *track, uint64_t ns)
{
    uint64_t threshold_ns = WHYLAT_LOAD(track->threshold_ns);

    if (WHYLAT_LIKELY(threshold_ns))
        return ns > threshold_ns;
    return ns > track->min_ns + WHYLAT_MIN_EXCESS_NS && ns > 2 * track->min_ns;
}

WHYLAT_RARE void whylat_write_record(struct whylat_track *track, uint64_t start_ns, uint64_t end_ns)
{
    struct whylat_lane *lane = whylat_thread_v2.lane;
    struct whylat_ring *ring = lane->ring;
    uint64_t waiting = ring->head - WHYLAT_ACQUIRE(ring->tail);
    int is_reference = start_ns >= track->next_reference_ns;
    int is_slow = whylat_is_slow(track, end_ns - start_ns);

    whylat_check_lease(lane, track->session, end_ns);
    if (is_reference && track->count >= WHYLAT_FIRST_SPANS)
        track->next_reference_ns =
            start_ns + WHYLAT_LOAD(whylat_process_v2.control->invitation.reference_period_ns);
    /* References leave half of the ring to the slow spans. */
    if (waiting >= (is_slow ? WHYLAT_RING_RECORDS : WHYLAT_RING_RECORDS / 2)) {
        WHYLAT_STORE(track->dropped, track->dropped + (is_slow ? 1 : 0));
        return;
    }
    struct whylat_record *record = &ring->records[ring->head % WHYLAT_RING_RECORDS];
    record->start_ns = start_ns;
    record->end_ns = end_ns;
    record->index = track->count - 1 - track->first_index;
    record->track = (uint32_t)track->offset;
    record->tid = track->tid;
    record->session = track->session;
    record->cpu = is_slow ? (uint16_t)whylat_sched_getcpu() : 0; /* can be a syscall */
    record->flags = is_reference ? WHYLAT_RECORD_REFERENCE : 0;
    WHYLAT_RELEASE(ring->head, ring->head + 1);
}

/* Replaces `from` by `to` in the few places of earlier_ns where `start_ns` can be. */
static inline int whylat_swap_earlier(struct whylat_track *track, uint64_t start_ns, uint64_t from,
                                      uint64_t to)
{
    uint64_t first = start_ns * 0x9e3779b97f4a7c15ULL >> 32;

    for (uint64_t i = 0; i < 8; i++) {
        uint64_t *place = &track->earlier_ns[(first + i) % WHYLAT_EARLIER_SPANS];

        if (WHYLAT_LOAD(*place) == from) {
            WHYLAT_STORE(*place, to);
            return 1;
        }
    }
    return 0;
}

WHYLAT_OUT_OF_LINE void whylat_list_earlier(struct whylat_track *track, uint64_t start_ns)
{
    if (whylat_swap_earlier(track, start_ns, 0, start_ns))
        WHYLAT_RELEASE(track->earlier_count, track->earlier_count + 1);
    else
        WHYLAT_STORE(track->unlisted, track->unlisted + 1);
}

WHYLAT_OUT_OF_LINE void whylat_end_earlier(struct whylat_track *track, uint64_t start_ns)
{
    __atomic_thread_fence(__ATOMIC_RELEASE);
    if (whylat_swap_earlier(track, start_ns, start_ns, 0))
        WHYLAT_STORE(track->earlier_count, track->earlier_count - 1);
    else if (track->unlisted)
        WHYLAT_STORE(track->unlisted, track->unlisted - 1);
}

WHYLAT_IN_LINE struct whylat_span whylat_start(const char *name, uint32_t session)
{
    struct whylat_span span = {whylat_track_for(name, session), 0};

    if (span.track) {
        if (WHYLAT_UNLIKELY(span.track->open_ns))
            whylat_list_earlier(span.track, span.track->open_ns);
        span.start_ns = whylat_now_ns();
        WHYLAT_RELEASE(span.track->open_ns, span.start_ns);
    }
    return span;
}

WHYLAT_IN_LINE void whylat_add_up(struct whylat_track *track, uint64_t ns)
{
    uint32_t *bucket = &track->buckets[whylat_bucket_of(ns)];

    WHYLAT_RELEASE(*bucket, *bucket + 1);
    WHYLAT_RELEASE(track->sum_ns, track->sum_ns + ns);
    track->sum_of_squares += (double)(int64_t)ns * (double)(int64_t)ns;
}

WHYLAT_IN_LINE void whylat_stop(struct whylat_track *track, uint64_t start_ns)
{
    /* Another thread's span, or one that the parent began before a fork. */
    if (WHYLAT_UNLIKELY(WHYLAT_LOAD(track->tid) != whylat_thread_v2.tid))
        return;
    uint64_t end_ns = whylat_now_ns();
    uint64_t ns = end_ns - start_ns;
    uint64_t count = track->count;

    /* The span before this one, since that work need not wait for the clock. */
    if (WHYLAT_LIKELY(count))
        whylat_add_up(track, track->last_ns);
    if (WHYLAT_UNLIKELY(ns < track->min_ns))
        WHYLAT_STORE(track->min_ns, ns);
    if (WHYLAT_UNLIKELY(ns > track->max_ns))
        WHYLAT_STORE(track->max_ns, ns);
    WHYLAT_RELEASE(track->last_ns, ns);
    WHYLAT_RELEASE(track->count, count + 1);
    if (WHYLAT_UNLIKELY(start_ns >= track->next_reference_ns || whylat_is_slow(track, ns)))
        whylat_write_record(track, start_ns, end_ns);
    if (WHYLAT_UNLIKELY(track->open_ns != start_ns))
        whylat_end_earlier(track, start_ns);
    else
        WHYLAT_RELEASE(track->open_ns, 0);
}

WHYLAT_IN_LINE struct whylat_span whylat_begin(const char *name)
{
    uint32_t session = WHYLAT_LOAD(*WHYLAT_ACQUIRE(whylat_process_v2.session));
    struct whylat_span idle = {0, 0};

    return WHYLAT_UNLIKELY(session) ? whylat_start(name, session) : idle;
}

WHYLAT_IN_LINE void whylat_end(struct whylat_span *span)
{
    if (WHYLAT_UNLIKELY(span->track)) {
        whylat_stop(span->track, span->start_ns);
        span->track = 0;
    }
}

static inline void whylat_init(void)
{
    whylat_set_up(0);
}

#ifdef __cplusplus
#pragma GCC diagnostic pop
#endif

#endif
#endif
