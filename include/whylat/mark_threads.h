/*
 * Finds a thread's ring and its track for a name. Programs include mark.h, not this.
 * SPDX-License-Identifier: MIT
 */
#ifndef WHYLAT_MARK_THREADS_H
#define WHYLAT_MARK_THREADS_H

#include <elf.h>
#include <errno.h>

#include "mark_region.h"

#define WHYLAT_RECENT_BITS 8
#define WHYLAT_CHAINS 256
#define WHYLAT_NAMES_PER_THREAD 4000
#define WHYLAT_OTHER_NAMES "(other names)"
/* How many lanes a new thread checks for an owner that has ended. */
#define WHYLAT_REUSE_TRIES 8

struct whylat_entry {
    struct whylat_entry *next;
    struct whylat_track *track;
};

struct whylat_recent {
    struct whylat_track *track;
    const char *literal; /* the name's address, if its text can never change */
};

/* A thread's private side. It is never freed, so no destructor can outlive a dlclose(). */
struct whylat_lane {
    struct whylat_recent recent[1 << WHYLAT_RECENT_BITS]; /* by the name's address */
    struct whylat_entry *chains[WHYLAT_CHAINS];           /* by its text */
    struct whylat_lane *next;
    struct whylat_ring *ring;
    uint64_t heartbeat;
    uint64_t heartbeat_ns; /* when this thread first saw that heartbeat */
    uint32_t tid;
    uint32_t track_count;
};

struct whylat_thread {
    struct whylat_lane *lane;
    uint32_t tid;
    uint32_t starved_session; /* in which memory ran out; trying again would cost syscalls */
    int is_setting_up;
};

#ifdef __cplusplus
extern "C" {
#endif
extern const Elf64_Ehdr whylat_own_elf __asm__("__ehdr_start")
    __attribute__((weak, visibility("hidden")));
extern __thread struct whylat_thread whylat_thread_v2;
WHYLAT_ONE_COPY __thread struct whylat_thread whylat_thread_v2;
#ifdef __cplusplus
}
#endif

/* The parent's memory stays mapped, since spans that are open across the fork point into it. */
WHYLAT_RARE void whylat_after_fork(void)
{
    struct whylat_process *process = &whylat_process_v2;
    int saved_errno = errno;

    if (process->control && WHYLAT_LOAD(process->control->session))
        process->inherited = process->control->invitation;
    whylat_close_region();
    process->session = &whylat_gates_v2[1];
    process->control = 0;
    process->chunk = 0;
    process->next_to_reuse = 0;
    pthread_mutex_init(&whylat_lock_v2, 0);
    memset(&whylat_thread_v2, 0, sizeof(whylat_thread_v2));
    errno = saved_errno;
}

/* Or each dlopen() and dlclose() of a marked library would leak a descriptor. */
static __attribute__((destructor(101))) void whylat_on_unload(void)
{
    if (!pthread_mutex_trylock(&whylat_lock_v2)) {
        whylat_close_region();
        pthread_mutex_unlock(&whylat_lock_v2);
    }
}

static inline void whylat_set_up_process(void)
{
    struct whylat_process *process = &whylat_process_v2;

    if (process->session != &whylat_gates_v2[1])
        return;
    if (!process->follows_forks)
        process->follows_forks = !pthread_atfork(0, 0, whylat_after_fork);
    process->control = process->follows_forks ? whylat_open_region() : 0;
    WHYLAT_RELEASE(process->session,
                   process->control ? &process->control->session : &whylat_gates_v2[0]);
}

static inline struct whylat_lane *whylat_reuse_lane(uint32_t tid)
{
    struct whylat_process *process = &whylat_process_v2;
    struct whylat_lane *first = process->next_to_reuse;
    long pid = whylat_syscall(SYS_getpid);

    for (int tries = 0; first && tries < WHYLAT_REUSE_TRIES; tries++) {
        struct whylat_lane *lane = process->next_to_reuse;

        process->next_to_reuse = lane->next;
        if (lane->tid == tid ||
            (whylat_syscall(SYS_tgkill, pid, (long)lane->tid, 0L) && errno == ESRCH))
            return lane;
        if (lane->next == first)
            break;
    }
    return 0;
}

static inline struct whylat_lane *whylat_new_lane(void)
{
    struct whylat_lane *neighbour = whylat_process_v2.next_to_reuse;
    struct whylat_lane *lane = (struct whylat_lane *)calloc(1, sizeof(*lane));
    void *ring = lane ? whylat_new_block(WHYLAT_BLOCK_RING, sizeof(struct whylat_ring)) : 0;

    if (!ring) {
        free(lane);
        return 0;
    }
    lane->ring = (struct whylat_ring *)ring;
    lane->next = neighbour ? neighbour->next : lane;
    *(neighbour ? &neighbour->next : &whylat_process_v2.next_to_reuse) = lane;
    return lane;
}

static inline void whylat_take_over(struct whylat_track *track, uint32_t tid)
{
    uint64_t left_open = (track->open_ns != 0) + track->earlier_count + track->unlisted;

    track->first_index = track->count;
    WHYLAT_STORE(track->open_ns, 0);
    if (track->earlier_count)
        memset(track->earlier_ns, 0, sizeof(track->earlier_ns));
    WHYLAT_STORE(track->earlier_count, 0);
    WHYLAT_STORE(track->unlisted, 0);
    WHYLAT_RELEASE(track->tid, tid);
    WHYLAT_RELEASE(track->abandoned, track->abandoned + left_open);
}

static inline struct whylat_lane *whylat_claim_lane(void)
{
    uint32_t tid = (uint32_t)whylat_syscall(SYS_gettid);
    struct whylat_lane *lane = whylat_reuse_lane(tid);

    if (!lane)
        lane = whylat_new_lane();
    if (!lane)
        return 0;
    for (int chain = 0; chain < WHYLAT_CHAINS; chain++) {
        for (struct whylat_entry *entry = lane->chains[chain]; entry; entry = entry->next)
            whylat_take_over(entry->track, tid);
    }
    WHYLAT_STORE(lane->ring->tid, tid);
    whylat_thread_v2.tid = lane->tid = tid;
    return whylat_thread_v2.lane = lane;
}

static inline int whylat_is_named(const struct whylat_track *track, const char *name)
{
    return !strncmp(name, track->name, WHYLAT_NAME_BYTES - 1);
}

static inline struct whylat_entry **whylat_chain_of(struct whylat_lane *lane, const char *name)
{
    uint32_t hash = 0;

    for (int i = 0; i < WHYLAT_NAME_BYTES - 1 && name[i]; i++)
        hash = hash * 31 + (unsigned char)name[i];
    return &lane->chains[hash % WHYLAT_CHAINS];
}

static inline struct whylat_track *whylat_find_track(struct whylat_lane *lane, const char *name)
{
    for (struct whylat_entry *entry = *whylat_chain_of(lane, name); entry; entry = entry->next) {
        if (whylat_is_named(entry->track, name))
            return entry->track;
    }
    return 0;
}

static inline struct whylat_track *whylat_new_track(struct whylat_lane *lane, const char *name)
{
    struct whylat_entry **chain = whylat_chain_of(lane, name);
    struct whylat_entry *entry = (struct whylat_entry *)malloc(sizeof(*entry));
    void *block = entry ? whylat_new_block(WHYLAT_BLOCK_TRACK, sizeof(struct whylat_track)) : 0;

    if (!block) {
        free(entry);
        return 0;
    }
    entry->track = (struct whylat_track *)block;
    entry->track->tid = lane->tid;
    entry->track->offset = whylat_process_v2.used - sizeof(struct whylat_track);
    for (int i = 0; i < WHYLAT_NAME_BYTES - 1 && name[i]; i++)
        entry->track->name[i] = name[i];
    entry->next = *chain;
    *chain = entry;
    lane->track_count++;
    return entry->track;
}

/* Everything that takes the lock or a syscall. Without a name, it only opens the region. */
WHYLAT_RARE struct whylat_track *whylat_set_up(const char *name)
{
    struct whylat_thread *thread = &whylat_thread_v2;
    struct whylat_track *track = 0;
    int saved_errno = errno;

    if (thread->is_setting_up) /* a mark in a signal handler, or in malloc() */
        return 0;
    WHYLAT_STORE(thread->is_setting_up, 1);
    pthread_mutex_lock(&whylat_lock_v2);
    whylat_set_up_process();
    uint32_t session = WHYLAT_ACQUIRE(*whylat_process_v2.session);
    if (name && session) {
        if (thread->lane || whylat_claim_lane()) {
            track = whylat_find_track(thread->lane, name);
            track = track ? track : whylat_new_track(thread->lane, name);
            whylat_publish_blocks();
        }
        thread->starved_session = track ? 0 : session;
    }
    pthread_mutex_unlock(&whylat_lock_v2);
    WHYLAT_STORE(thread->is_setting_up, 0);
    errno = saved_errno;
    return track;
}

static inline void whylat_join_session(struct whylat_track *track, uint32_t session)
{
    size_t kept = offsetof(struct whylat_track, threshold_ns);

    memset((char *)track + kept, 0, sizeof(*track) - kept);
    track->min_ns = UINT64_MAX;
    track->threshold_ns = WHYLAT_LOAD(whylat_process_v2.control->invitation.threshold_ns);
    WHYLAT_RELEASE(track->session, session);
}

/* Whether it lies in a read-only segment of the program or library that this state belongs to. */
static inline int whylat_is_literal(const char *name)
{
    const Elf64_Ehdr *elf = &whylat_own_elf;
    uint64_t bias = (uintptr_t)elf;

    for (int i = 0; elf && i < elf->e_phnum; i++) {
        const Elf64_Phdr *segment = (const Elf64_Phdr *)((const char *)elf + elf->e_phoff) + i;

        if (segment->p_type != PT_LOAD || segment->p_flags & PF_W)
            continue;
        bias -= segment->p_offset ? 0 : segment->p_vaddr;
        if ((uintptr_t)name - bias - segment->p_vaddr < segment->p_filesz)
            return 1;
    }
    return 0;
}

static inline struct whylat_recent *whylat_recent_slot(struct whylat_lane *lane, const char *name)
{
    return &lane->recent[(uintptr_t)name * 0x9e3779b97f4a7c15ULL >> (64 - WHYLAT_RECENT_BITS)];
}

WHYLAT_OUT_OF_LINE struct whylat_track *whylat_look_up(const char *name, uint32_t session)
{
    struct whylat_thread *thread = &whylat_thread_v2;
    const char *text = name ? name : "";
    struct whylat_track *track = thread->lane ? whylat_find_track(thread->lane, text) : 0;

    if (!track && thread->lane && thread->lane->track_count >= WHYLAT_NAMES_PER_THREAD) {
        text = WHYLAT_OTHER_NAMES;
        track = whylat_find_track(thread->lane, text);
    }
    if (!track && thread->starved_session != session)
        track = whylat_set_up(text);
    session = WHYLAT_ACQUIRE(*WHYLAT_ACQUIRE(whylat_process_v2.session));
    if (session <= 1)
        return 0;
    if (!track) {
        __atomic_fetch_add(&whylat_process_v2.control->missed, 1, __ATOMIC_RELAXED);
        return 0;
    }
    if (track->session != session)
        whylat_join_session(track, session);
    struct whylat_recent *recent = whylat_recent_slot(thread->lane, name);
    recent->literal = whylat_is_literal(text) && text == name ? name : 0;
    return recent->track = track;
}

/* Other text is compared every time, since the caller may reuse a buffer for another name. */
static inline struct whylat_track *whylat_track_for(const char *name, uint32_t session)
{
    struct whylat_lane *lane = whylat_thread_v2.lane;
    const struct whylat_recent *recent = lane && name ? whylat_recent_slot(lane, name) : 0;
    struct whylat_track *track = recent ? recent->track : 0;

    if (WHYLAT_UNLIKELY(!track || track->session != session))
        return whylat_look_up(name, session);
    if (WHYLAT_UNLIKELY(recent->literal != name) && !whylat_is_named(track, name))
        return whylat_look_up(name, session);
    return track;
}

#endif
