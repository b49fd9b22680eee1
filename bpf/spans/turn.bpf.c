#include "spans/turn.bpf.h"

#include "spans/files.bpf.h"
#include "spans/target.bpf.h"

#define CLOCK_MONOTONIC 1
#define TIMER_ABSTIME 1
#if defined(__TARGET_ARCH_x86)
#define SYS_CLOCK_NANOSLEEP 230
#else
#define SYS_CLOCK_NANOSLEEP 115
#endif

struct turn_slot turn_slots[TURN_SLOTS];

/* An accepted socket has its listener's backlog, or its address. */
__noinline __u32 object_of_file(__u64 file)
{
    unsigned mode = mode_of((struct file *)file);
    struct sock *socket = socket_of((struct file *)file);

    if (!socket)
        return mode == S_IFREG || mode == S_IFBLK ? OBJECT_NO_WORK : OBJECT_UNKNOWN;
    bool serves = false;

    switch (socket_type(socket)) {
    case FILE_TCP:
        serves = BPF_CORE_READ(socket, sk_max_ack_backlog);
        break;
    case FILE_UDP:
        return BPF_CORE_READ(socket, __sk_common.skc_dport) ? OBJECT_SERVER : OBJECT_UNKNOWN;
    case FILE_UNIX:
        serves = bpf_core_type_exists(struct unix_sock) &&
                 BPF_CORE_READ((struct unix_sock *)socket, addr);
        break;
    default:
        return OBJECT_UNKNOWN;
    }
    return serves ? OBJECT_CLIENTS : OBJECT_SERVER;
}

static __always_inline bool item_serves(struct rb_node *node)
{
    struct epitem *item = NULL;

    item = (struct epitem *)((char *)node - bpf_core_field_offset(item->rbn));
    return node && object_of_file((__u64)BPF_CORE_READ(item, ffd.file)) == OBJECT_CLIENTS;
}

/* A few of its files have to stand for all. */
static __always_inline enum call_object object_of_epoll(struct file *file)
{
    struct eventpoll *poll = BPF_CORE_READ(file, private_data);
    struct rb_node *root = BPF_CORE_READ(poll, rbr.rb_root.rb_node);
    struct rb_node *left = BPF_CORE_READ(root, rb_left);
    struct rb_node *right = BPF_CORE_READ(root, rb_right);

    return item_serves(root) || item_serves(left) || item_serves(right) ||
                   item_serves(BPF_CORE_READ(left, rb_left)) ||
                   item_serves(BPF_CORE_READ(right, rb_right))
               ? OBJECT_CLIENTS
               : OBJECT_UNKNOWN;
}

static __always_inline enum call_object object_of_call(enum call_class class, __u32 argument)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();

    if (class == CALL_ACCEPT)
        return OBJECT_CLIENTS;
    if (class == CALL_EPOLL)
        return object_of_epoll(file_of(task, argument));
    if (class != CALL_READ && class != CALL_POLL)
        return OBJECT_UNKNOWN;
    struct file *file = file_of(task, argument);

    return file ? object_of_file((__u64)file) : OBJECT_UNKNOWN;
}

/* False for a call that only submits, wakes or locks. */
static __always_inline bool describe_call(struct call_head *call, struct pt_regs *registers,
                                          enum call_class class)
{
    if ((class == CALL_FUTEX && !futex_awaits_condition(registers)) ||
        (class == CALL_RING && !(__u32)syscall_argument(registers, 2)))
        return false;
    call->head.number = syscall_in(registers);
    call->argument =
        class == CALL_POLL ? polled_descriptor(registers) : syscall_argument(registers, 0);
    bpf_probe_read_kernel(&call->stack_pointer, sizeof(call->stack_pointer), &registers->sp);
    return true;
}

static __always_inline void publish_turn(__u32 tid, __u64 since_ns)
{
    turn_slots[tid % TURN_SLOTS].since_ns = since_ns;
}

__noinline int report_call_slept(__u32 class, __u64 now_ns)
{
    struct pt_regs *registers = task_registers(current_task());
    struct thread *thread = find_thread((struct task_struct *)bpf_get_current_task());
    struct cpu_state *here = this_cpu();
    struct call_record_in_full record = {0};

    if (!settings.follows_turns || !here || !thread ||
        !describe_call(&record.call, registers, class))
        return 0;
    __u64 wait = record.call.stack_pointer ^ (__u64)record.call.argument << 40;

    /* A descriptor may be reused for another kind of socket, but seldom at the same place. */
    if (thread->last_wait != wait || thread->last_object == OBJECT_UNKNOWN)
        thread->last_object = object_of_call(class, record.call.argument);
    thread->last_wait = wait;
    record.call.object = thread->last_object;
    if (record.call.object == OBJECT_NO_WORK)
        return 0;
    fill_head(&record.call.head, here, RECORD_CALL_SLEPT, here->running.syscall_start_ns ?: now_ns,
              now_ns);
    describe_task(&record.task, current_task());
    emit(here, &record.call.head, sizeof(record));
    return 0;
}

/* A thread that is held up on its way to sleep is never woken, and is late all the same. */
static __always_inline __u64 missed_due_ns(const struct record_head *call,
                                           struct pt_regs *registers)
{
    __u64 until[2] = {0};

    if (call->number != SYS_CLOCK_NANOSLEEP ||
        (__u32)syscall_argument(registers, 0) != CLOCK_MONOTONIC ||
        (__u32)syscall_argument(registers, 1) != TIMER_ABSTIME ||
        bpf_probe_read_user(until, sizeof(until), (void *)syscall_argument(registers, 2)))
        return 0;
    __u64 due_ns = until[0] * 1000000000 + until[1];

    return due_ns > call->start_ns && due_ns < call->end_ns ? due_ns : 0;
}

/* Returns whether the record stands for the syscall's span too. */
__noinline int report_wait_call(__u32 class, __u64 now_ns)
{
    struct pt_regs *registers = task_registers(current_task());
    struct cpu_state *here = this_cpu();
    struct call_head call = {0};

    if (!settings.follows_turns || !here || !describe_call(&call, registers, class))
        return 0;
    fill_head(&call.head, here, RECORD_WAIT_CALL, here->running.syscall_start_ns ?: now_ns, now_ns);
    call.ready_ns = here->running.ready_ns ?: missed_due_ns(&call.head, registers);
    if (call.ready_ns || (class != CALL_READ && class != CALL_CLOSE))
        publish_turn(call.head.tid, call.ready_ns ?: now_ns);
    emit(here, &call.head, sizeof(call));
    return 1;
}

__noinline int report_thread_gone(void)
{
    struct cpu_state *here = this_cpu();
    struct call_head call = {.head.number = syscall_in_progress(current_task())};
    __u64 now_ns = bpf_ktime_get_ns();

    if (!settings.follows_turns || !here || !here->running.tid)
        return 0;
    fill_head(&call.head, here, RECORD_THREAD_GONE, here->running.syscall_start_ns ?: now_ns,
              now_ns);
    publish_turn(call.head.tid, 0);
    emit(here, &call.head, sizeof(call));
    return 0;
}

SEC("raw_tp/sched_process_exec")
int turn_program_replaced(void *context)
{
    return follows_turns() ? report_thread_gone() : 0;
}
