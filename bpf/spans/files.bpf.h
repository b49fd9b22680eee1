/* Finds the file or socket that a syscall waits on. Every pointer here is a bare address. */
#pragma once

#include "spans/state.bpf.h"

#define FUTEX_COMMAND_MASK 0x7f
#define FUTEX_WAIT 0
#define FUTEX_WAIT_BITSET 9
#define FUTEX_CONTENDED 2 /* the value of a lock with waiters, in glibc and in Rust */

static __always_inline struct file *file_of(struct task_struct *task, __u32 descriptor)
{
    struct fdtable *table = BPF_CORE_READ((struct task_struct___sleep *)task, files, fdt);
    struct file *file = NULL;

    if (descriptor < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor);
    return file;
}

static __always_inline unsigned mode_of(struct file *file)
{
    return BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
}

static __always_inline struct sock *socket_of(struct file *file)
{
    struct socket *socket = BPF_CORE_READ(file, private_data);

    return mode_of(file) == S_IFSOCK ? BPF_CORE_READ(socket, sk) : NULL;
}

static __always_inline enum file_type socket_type(struct sock *socket)
{
    unsigned family = BPF_CORE_READ(socket, __sk_common.skc_family);

    if (family != AF_INET && family != AF_INET6)
        return family == AF_UNIX ? FILE_UNIX : FILE_OTHER;
    return BPF_CORE_READ(socket, sk_protocol) == IPPROTO_TCP ? FILE_TCP : FILE_UDP;
}

/* The descriptor of a poll on just one. Only the polling task can read it. */
static __always_inline __u32 polled_descriptor(struct pt_regs *registers)
{
    __u32 descriptor = -1;

    if (syscall_argument(registers, 1) != 1 ||
        bpf_probe_read_user(&descriptor, sizeof(descriptor),
                            (void *)syscall_argument(registers, 0)))
        return -1;
    return descriptor;
}

/* Whether a futex call waits for a condition, and not for a lock. */
static __always_inline bool futex_awaits_condition(struct pt_regs *registers)
{
    __u32 command = syscall_argument(registers, 1) & FUTEX_COMMAND_MASK;

    return (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
           (__u32)syscall_argument(registers, 2) != FUTEX_CONTENDED;
}
