#include "spans/sleep.bpf.h"

#include "spans/context.bpf.h"
#include "spans/interrupt.bpf.h"

/* A shorter sleep is not worth a look at its file. */
#define FILE_NOTABLE_NS 100000
#define NO_MEMORY_LIMIT (1ULL << 40) /* in pages */

__noinline __u32 keep_place(void)
{
    struct cpu_state *here = this_cpu();
    __u64 hash = 0;

    if (!here)
        return 0;
    for (int i = 0; i < SPAN_PLACE_DEPTH; i++)
        hash = (hash ^ here->place[i]) * 0x9e3779b97f4a7c15ULL + (hash >> 29);
    __u32 id = hash >> 32 | 1;

    if (!bpf_map_lookup_elem(&places, &id))
        bpf_map_update_elem(&places, &id, here->place, BPF_NOEXIST);
    return id;
}

static __always_inline __u8 held_data_trouble(struct tcp_sock *tcp)
{
    __u32 sent = BPF_CORE_READ(tcp, snd_nxt);
    __u32 unsent = BPF_CORE_READ(tcp, write_seq) - sent;

    if (!unsent)
        return 0;
    __u32 in_flight = sent - BPF_CORE_READ(tcp, snd_una);
    __u32 segment = BPF_CORE_READ(tcp, mss_cache);

    if (BPF_CORE_READ(tcp, snd_wnd) < in_flight + (unsent < segment ? unsent : segment))
        return TROUBLE_WINDOW;
    return unsent < segment && in_flight &&
                   !(BPF_CORE_READ_BITFIELD_PROBED(tcp, nonagle) & TCP_NAGLE_OFF)
               ? TROUBLE_NAGLE
               : 0;
}

static __always_inline struct socket_state state_of_socket(struct sock *socket, bool is_tcp)
{
    struct socket_state state = {.drops = BPF_CORE_READ(socket, sk_drops.counter)};

    if (is_tcp) {
        state.retransmissions = BPF_CORE_READ((struct tcp_sock *)socket, total_retrans);
        state.out_of_order = BPF_CORE_READ((struct tcp_sock *)socket, rcv_ooopack);
    }
    return state;
}

__noinline int note_socket(__u32 class)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct pt_regs *registers = task_registers(current_task());
    struct thread *thread = find_thread(task);

    if (!thread)
        return 0;
    thread->descriptor =
        class == CALL_POLL ? polled_descriptor(registers) : syscall_argument(registers, 0);
    struct sock *socket = socket_of(file_of(task, thread->descriptor));

    if (!socket)
        return 0;
    bool is_tcp = socket_type(socket) == FILE_TCP;

    thread->socket = state_of_socket(socket, is_tcp);
    thread->socket.troubles = is_tcp ? held_data_trouble((struct tcp_sock *)socket) : 0;
    thread->socket.is_known = true;
    return 0;
}

static __always_inline void name_interrupt(struct record_task *out,
                                           const struct interrupt *interrupt)
{
    if (interrupt->type == RECORD_DEVICE_IRQ)
        bpf_probe_read_kernel_str(out->comm, sizeof(out->comm), interrupt->name);
    else if (interrupt->type == RECORD_SOFTIRQ)
        *out = (struct record_task){.comm = "a softirq"};
    else if (interrupt->number == VECTOR_LOCAL_TIMER)
        *out = (struct record_task){.comm = "a timer"};
}

static __always_inline void name_waking_task(struct record *record)
{
    describe_task(&record->task, current_task());
    record->waker.tid = visible_tid(current_task());
}

static __always_inline void describe_interrupt(struct cpu_state *here, struct interrupt *interrupt)
{
    struct sleep_record *woken = &here->woken;
    struct hrtimer *timer = interrupt->hrtimer;

    name_interrupt(&woken->record.task, interrupt);
    if (interrupt->completes_request) {
        woken->ended_by = ENDED_BY_DISK;
        woken->request = here->request;
        woken->cgroup = here->request_cgroup;
    } else if (timer) {
        woken->ended_by = ENDED_BY_TIMER;
        woken->timer.latest_ns = timer_latest_ns(timer);
        woken->timer.due_ns =
            BPF_CORE_READ(timer, _softexpires) - BPF_CORE_READ(timer, base, offset);
    } else if (interrupt->type == RECORD_SOFTIRQ && interrupt->number == NET_RX_SOFTIRQ) {
        woken->ended_by = ENDED_BY_PACKET;
        if (!here->packet.is_being_received)
            return;
        woken->record.function = here->packet.timer_function;
        /* The task that this softirq interrupts is the one that sent the packet. */
        if (!here->packet.timer_function)
            name_waking_task(&woken->record);
    }
}

__noinline int describe_waker(__u32 actor, __u64 now_ns)
{
    struct cpu_state *here = this_cpu();

    if (!here)
        return 0;
    struct record *record = &here->woken.record;
    struct interrupt *interrupt = innermost_interrupt(here);

    __builtin_memset(&here->woken, 0, sizeof(here->woken));
    if (actor == ACTOR_UNKNOWN)
        return 0;
    record->waker.time_ns = now_ns;
    record->waker.cpu = bpf_get_smp_processor_id();
    if (actor == ACTOR_TASK) {
        name_waking_task(record);
        return 0;
    }
    record->task = (struct record_task){.comm = "an interrupt"};
    if (interrupt)
        describe_interrupt(here, interrupt);
    return 0;
}

/* The file that has just become ready. */
static __always_inline struct file *ready_file(struct file *file)
{
    struct eventpoll *poll = BPF_CORE_READ(file, private_data);
    char *last = (char *)BPF_CORE_READ(poll, rdllist.prev);
    struct epitem *item = NULL;

    if (last == (char *)poll + bpf_core_field_offset(poll->rdllist))
        return NULL;
    item = (struct epitem *)(last - bpf_core_field_offset(item->rdllink));
    return BPF_CORE_READ(item, ffd.file);
}

static __always_inline void describe_peer(struct sleep_record *woken, struct sock *socket,
                                          const struct thread *thread)
{
    bool is_tcp = woken->file_type == FILE_TCP;

    woken->peer.port = __builtin_bswap16(BPF_CORE_READ(socket, __sk_common.skc_dport));
    woken->peer.is_ipv6 = BPF_CORE_READ(socket, __sk_common.skc_family) == AF_INET6;
    if (!woken->peer.is_ipv6)
        bpf_core_read(woken->peer.address, sizeof(__be32), &socket->__sk_common.skc_daddr);
    else if (bpf_core_field_exists(socket->__sk_common.skc_v6_daddr))
        bpf_core_read(woken->peer.address, sizeof(woken->peer.address),
                      &socket->__sk_common.skc_v6_daddr);
    if (is_tcp)
        woken->peer.sent_ns = BPF_CORE_READ((struct tcp_sock *)socket, first_tx_mstamp) * 1000;
    if (!thread || !thread->socket.is_known)
        return;
    struct socket_state now = state_of_socket(socket, is_tcp);

    woken->troubles = thread->socket.troubles;
    if (now.retransmissions != thread->socket.retransmissions)
        woken->troubles |= TROUBLE_RETRANSMISSION;
    if (now.out_of_order != thread->socket.out_of_order)
        woken->troubles |= TROUBLE_OUT_OF_ORDER;
    if (now.drops != thread->socket.drops)
        woken->troubles |= TROUBLE_DROP;
}

static __always_inline void describe_file(struct sleep_record *woken, struct file *file,
                                          const struct thread *thread)
{
    unsigned mode = mode_of(file);

    if (mode == S_IFSOCK) {
        struct sock *socket = socket_of(file);

        woken->file_type = socket_type(socket);
        /* Another end of the sleep has its own details in the same place. */
        if (woken->ended_by == ENDED_BY_PACKET && woken->file_type != FILE_UNIX)
            describe_peer(woken, socket, thread);
    } else if (mode == S_IFIFO) {
        woken->file_type = FILE_PIPE;
    } else {
        woken->file_type = mode == S_IFREG || mode == S_IFBLK ? FILE_REGULAR : FILE_OTHER;
        bpf_probe_read_kernel_str(woken->record.name, sizeof(woken->record.name),
                                  BPF_CORE_READ(file, f_path.dentry, d_name.name));
    }
}

/* The nearest cgroup with a memory.high. User space uses it if the stack shows that limit. */
static __always_inline void describe_memory_limit(struct record_cgroup *out,
                                                  struct task_struct *task)
{
    struct css_set___controllers *set = (void *)BPF_CORE_READ(task, cgroups);
    struct mem_cgroup *group = NULL;

    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id) ||
        !bpf_core_field_exists(group->memory.high))
        return;
    bpf_probe_read_kernel(&group, sizeof(void *),
                          (char *)set + bpf_core_field_offset(set->subsys) +
                              sizeof(void *) *
                                  bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
    for (int depth = 0; depth < MAX_CGROUP_DEPTH / 4 && group; depth++) {
        __u64 high = BPF_CORE_READ(group, memory.high);

        if (high < NO_MEMORY_LIMIT && BPF_CORE_READ(group, memory.usage.counter) >= high / 8 * 7)
            break;
        group = (struct mem_cgroup *)BPF_CORE_READ(group, css.parent);
    }
    if (group)
        describe_cgroup(out, BPF_CORE_READ(group, css.cgroup));
}

__noinline int describe_sleep(__u64 task_address, __u64 registers_address, __u32 class)
{
    struct task_struct *task = (struct task_struct *)task_address;
    struct pt_regs *registers = (struct pt_regs *)registers_address;
    struct cpu_state *here = this_cpu();

    if (!here)
        return 0;
    struct sleep_record *woken = &here->woken;

    describe_task(&woken->sleeper, task);
    woken->sleeper.tid = visible_tid_at(task);
    woken->awaits_io = awaits_io(task);
    if (woken->record.stack.place && !woken->awaits_io && !woken->record.waker.tid &&
        woken->ended_by != ENDED_BY_TIMER)
        describe_memory_limit(&woken->cgroup, task);
    if (class == CALL_FUTEX && !futex_awaits_condition(registers))
        woken->lock = syscall_argument(registers, 0);
    if (woken->record.head.end_ns - woken->record.head.start_ns < FILE_NOTABLE_NS)
        return 0;
    struct thread *thread = find_thread(task);
    struct file *file = NULL;

    if (class == CALL_POLL)
        file = thread ? file_of(task, thread->descriptor) : NULL;
    else if (class == CALL_EPOLL || class == CALL_READ || class == CALL_WRITE ||
             class == CALL_ON_FILE)
        file = file_of(task, syscall_argument(registers, 0));
    if (file && class == CALL_EPOLL)
        file = ready_file(file);
    if (file)
        describe_file(woken, file, thread);
    return 0;
}
