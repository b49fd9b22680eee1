/*
 * Makes a marked program's region and grows it. Programs include mark.h, not this.
 * SPDX-License-Identifier: MIT
 *
 * Syscalls are made directly, so that no feature macro is needed and none is a cancellation point.
 * No pointer, size or index is taken from the shared memory, so a tracer cannot crash the program.
 */
#ifndef WHYLAT_MARK_REGION_H
#define WHYLAT_MARK_REGION_H

#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "mark_layout.h"

#define WHYLAT_IN_LINE static inline __attribute__((always_inline))
#define WHYLAT_OUT_OF_LINE static __attribute__((noinline, unused))
#define WHYLAT_RARE static __attribute__((noinline, unused, cold))
/* One copy for each program or shared library, which so has a region of its own. */
#define WHYLAT_ONE_COPY __attribute__((weak, visibility("hidden")))
#define WHYLAT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define WHYLAT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define WHYLAT_LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define WHYLAT_ACQUIRE(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define WHYLAT_STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)
#define WHYLAT_RELEASE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

/* The kernel's numbers, which the C library hides in strict modes. */
enum {
    WHYLAT_CLOCK_MONOTONIC = 1,
    WHYLAT_MFD_CLOEXEC_AND_SEALING = 3,
    WHYLAT_F_DUPFD_CLOEXEC = 1030,
    WHYLAT_F_ADD_SEALS = 1033,
    WHYLAT_F_SEAL_SEAL_AND_SHRINK = 3,
    WHYLAT_SO_PEERCRED = 17
};

struct whylat_time {
    uint64_t seconds;
    uint64_t nanoseconds;
};

struct whylat_process {
    const uint32_t *session; /* in the control block, or in whylat_gates_v2 without one */
    struct whylat_control *control;
    char *chunk;
    uint64_t used;
    uint64_t inode;
    struct whylat_lane *next_to_reuse; /* the lanes form a circle */
    struct whylat_invitation inherited;
    int descriptor;
    int follows_forks;
};

#ifdef __cplusplus
extern "C" {
#endif
extern long whylat_syscall(long number, ...) __asm__("syscall");
extern int whylat_clock_gettime(int clock, struct whylat_time *time) __asm__("clock_gettime");
extern int whylat_sched_getcpu(void) __asm__("sched_getcpu");

extern uint32_t whylat_gates_v2[2];
extern struct whylat_process whylat_process_v2;
extern pthread_mutex_t whylat_lock_v2;

/* Stand-ins for the session: off for good, and not yet set up. No tracer's session is 1. */
WHYLAT_ONE_COPY uint32_t whylat_gates_v2[2] = {0, 1};
WHYLAT_ONE_COPY struct whylat_process whylat_process_v2 = {&whylat_gates_v2[1], 0,  0, 0, 0, 0,
                                                           {0, 0, 0, 0},        -1, 0};
WHYLAT_ONE_COPY pthread_mutex_t whylat_lock_v2 = PTHREAD_MUTEX_INITIALIZER;
#ifdef __cplusplus
}
#endif

static inline uint64_t whylat_inode_of(int descriptor)
{
    struct stat status;

    return fstat(descriptor, &status) || status.st_nlink ? 0 : status.st_ino;
}

/* The program may have closed the descriptor, and opened something else under its number. */
static inline int whylat_holds_region(void)
{
    return whylat_process_v2.descriptor >= 0 &&
           whylat_inode_of(whylat_process_v2.descriptor) == whylat_process_v2.inode;
}

static inline void whylat_close_region(void)
{
    if (whylat_holds_region())
        whylat_syscall(SYS_close, (long)whylat_process_v2.descriptor);
    whylat_process_v2.descriptor = -1;
}

/* Commits the memory now: running short later would raise SIGBUS, and passing the limit SIGXFSZ. */
static inline int whylat_grow_region(uint64_t from, uint64_t to)
{
    struct rlimit limit;

    return to <= WHYLAT_REGION_LIMIT && !getrlimit(RLIMIT_FSIZE, &limit) && to <= limit.rlim_cur &&
           whylat_holds_region() &&
           !whylat_syscall(SYS_fallocate, (long)whylat_process_v2.descriptor, 0L, from, to - from);
}

static inline void *whylat_map(uint64_t offset, size_t size)
{
    void *memory = mmap(0, size, PROT_READ | PROT_WRITE, MAP_SHARED, whylat_process_v2.descriptor,
                        (long)offset);

    return memory == MAP_FAILED ? 0 : memory;
}

/* A zeroed block whose pages are in place. The tracer sees it after whylat_publish_blocks. */
static inline struct whylat_block *whylat_new_block(uint32_t type, uint32_t size)
{
    struct whylat_process *process = &whylat_process_v2;
    uint64_t in_chunk = process->used % WHYLAT_CHUNK_BYTES;
    uint64_t skipped = in_chunk + size > WHYLAT_CHUNK_BYTES ? WHYLAT_CHUNK_BYTES - in_chunk : 0;
    uint64_t offset = process->used + skipped;
    char *chunk = offset % WHYLAT_CHUNK_BYTES ? process->chunk : 0;

    if (!whylat_grow_region(process->used, offset + size))
        return 0;
    if (!chunk)
        chunk = (char *)whylat_map(offset - offset % WHYLAT_CHUNK_BYTES, WHYLAT_CHUNK_BYTES);
    if (!chunk)
        return 0;
    if (skipped) {
        struct whylat_block padding = {WHYLAT_BLOCK_PADDING, (uint32_t)skipped};

        memcpy(process->chunk + in_chunk, &padding, sizeof(padding));
    }
    struct whylat_block *block =
        (struct whylat_block *)memset(chunk + offset % WHYLAT_CHUNK_BYTES, 0, size);
    block->type = type;
    block->size = size;
    process->chunk = chunk;
    process->used = offset + size;
    return block;
}

static inline void whylat_publish_blocks(void)
{
    WHYLAT_RELEASE(whylat_process_v2.control->used, whylat_process_v2.used);
}

static inline int whylat_send_region(long tracer, uint64_t secret)
{
    struct {
        size_t length; /* as the kernel lays out struct cmsghdr */
        int level, type, descriptor, padding;
    } rights = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS, whylat_process_v2.descriptor, 0};
    struct iovec body = {&secret, sizeof(secret)};
    struct msghdr message;

    memset(&message, 0, sizeof(message));
    message.msg_iov = &body;
    message.msg_iovlen = 1;
    message.msg_control = &rights;
    message.msg_controllen = sizeof(rights);
    return whylat_syscall(SYS_sendmsg, tracer, &message, (long)MSG_NOSIGNAL) > 0;
}

/* Anyone could have taken the socket's name since the tracer left. */
static inline int whylat_is_trusted(long tracer)
{
    struct {
        uint32_t pid, uid, gid;
    } peer;
    socklen_t size = sizeof(peer);

    return !getsockopt((int)tracer, SOL_SOCKET, WHYLAT_SO_PEERCRED, &peer, &size) &&
           (!peer.uid || peer.uid == (uint32_t)whylat_syscall(SYS_geteuid));
}

/* Never waits: the region stays queued on the socket even if the program ends first. */
static inline void whylat_accept_invitation(struct whylat_control *control)
{
    struct whylat_invitation invitation = whylat_process_v2.inherited;
    const char *text = getauxval(AT_SECURE) ? 0 : getenv(WHYLAT_INVITATION_VARIABLE);
    struct sockaddr_un address = {AF_UNIX, {0}};

    if (!invitation.address && text) {
        char *rest = 0;

        invitation.address = strtoul(text, &rest, 16);
        invitation.secret = *rest ? strtoul(rest + 1, &rest, 16) : 0;
        invitation.threshold_ns = *rest ? strtoul(rest + 1, &rest, 16) : 0;
        invitation.reference_period_ns = WHYLAT_REFERENCE_PERIOD_NS;
    }
    if (!invitation.address)
        return;
    long tracer = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (tracer < 0)
        return;
    long length = (long)offsetof(struct sockaddr_un, sun_path) + 1 +
                  snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, WHYLAT_SOCKET_FORMAT,
                           invitation.address);
    if (!whylat_syscall(SYS_connect, tracer, &address, length) && whylat_is_trusted(tracer) &&
        whylat_send_region(tracer, invitation.secret)) {
        control->invitation = invitation;
        WHYLAT_RELEASE(control->session, (uint32_t)invitation.address);
    }
    whylat_syscall(SYS_close, tracer);
}

static inline struct whylat_control *whylat_open_region(void)
{
    struct whylat_process *process = &whylat_process_v2;
    struct whylat_control *control = 0;
    long descriptor =
        whylat_syscall(SYS_memfd_create, WHYLAT_REGION_NAME, (long)WHYLAT_MFD_CLOEXEC_AND_SEALING);

    if (descriptor >= 0 && descriptor < 3) { /* or a closed stdout would lead into the region */
        long low = descriptor;

        descriptor = whylat_syscall(SYS_fcntl, low, (long)WHYLAT_F_DUPFD_CLOEXEC, 3L);
        whylat_syscall(SYS_close, low);
    }
    if (descriptor < 0)
        return 0;
    process->descriptor = (int)descriptor;
    process->inode = whylat_inode_of(process->descriptor);
    if (whylat_grow_region(0, WHYLAT_FIRST_BLOCK) &&
        !whylat_syscall(SYS_fcntl, descriptor, (long)WHYLAT_F_ADD_SEALS,
                        (long)WHYLAT_F_SEAL_SEAL_AND_SHRINK))
        control = (struct whylat_control *)whylat_map(0, WHYLAT_FIRST_BLOCK);
    if (!control) {
        whylat_close_region();
        return 0;
    }
    control->version = WHYLAT_LAYOUT_VERSION;
    control->pid = (uint32_t)whylat_syscall(SYS_getpid);
    control->used = process->used = WHYLAT_FIRST_BLOCK;
    WHYLAT_RELEASE(control->magic, WHYLAT_MAGIC);
    whylat_accept_invitation(control);
    return control;
}

#endif
