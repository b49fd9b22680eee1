/*
 * Where a thread is in its own code. A timer interrupt that comes anyway takes a small sample. User
 * space asks for a full one, by a cross-call, when an iteration is overdue.
 */
#include "spans/target.bpf.h"

#define TIMER_SAMPLE_PERIOD_NS 3000000
#define LONGEST_TICK_NS 10000000
#define TIMER_SAMPLE_CHUNKS 4

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct code_sample));
} sample_log SEC(".maps");

/* The thread of whylat that asks, as it was just before its cross-call. */
static struct task_struct___sleep *asker;
static __u64 asker_preemptions;
static __u64 asked_ns;

static __always_inline void copy_user_stack(struct code_sample *sample, struct task_struct *task,
                                            __u32 chunks)
{
    bpf_user_pt_regs_t registers = {0};

    bpf_probe_read_kernel(&registers, sizeof(registers), task_registers(task));
#if defined(__TARGET_ARCH_x86)
    sample->ip = registers.ip;
    sample->frame_pointer = registers.bp;
#else
    sample->ip = registers.pc;
    sample->frame_pointer = registers.regs[29];
    sample->link = registers.regs[30];
#endif
    sample->stack_pointer = registers.sp;
    char *from = (char *)(registers.sp & ~(__u64)(SAMPLE_CHUNK_BYTES - 1));

    /* In chunks, since a read that runs past the top of the stack fails as a whole. */
    for (__u32 at = 0; at < chunks * SAMPLE_CHUNK_BYTES; at += SAMPLE_CHUNK_BYTES) {
        if (bpf_probe_read_user(sample->stack + at, SAMPLE_CHUNK_BYTES, from + at))
            break;
        sample->stack_bytes = at + SAMPLE_CHUNK_BYTES;
    }
}

/* Work on the way back from a syscall is not part of it, but only the syscall source can tell. */
static __always_inline int running_syscall(const struct cpu_state *here, struct task_struct *task)
{
    if (settings.sees_syscalls && here->running.tid)
        return here->running.syscall_start_ns ? here->running.syscall : -1;
    return syscall_in_progress(task);
}

static __always_inline struct code_sample *
begin_sample(struct cpu_state *here, const struct cpu_board *board, __u64 since_ns, __u64 now_ns)
{
    struct code_sample *sample = log_entry(&sample_log, LOG_SAMPLES, board);
    struct task_struct *task = current_task();

    if (!sample || here->soft.active || here->running.fault_start_ns)
        return NULL;
    sample->time_ns = now_ns;
    sample->since_ns = since_ns > here->switched_ns ? since_ns : here->switched_ns;
    sample->pid = visible_pid(task);
    sample->tid = visible_tid(task);
    sample->forked_from = BPF_CORE_READ(task, group_leader, flags) & PF_FORKNOEXEC
                              ? visible_pid(BPF_CORE_READ(task, real_parent))
                              : 0;
    sample->space = (__u64)BPF_CORE_READ(task, mm) ^
                    BPF_CORE_READ((struct task_struct___sleep *)task, self_exec_id);
    sample->syscall = running_syscall(here, task);
    sample->stack_bytes = sample->kernel_depth = sample->user_depth = sample->was_asked = 0;
    sample->is_traced = here->running.tid != 0;
    sample->omitted_percent = 100 * here->omitted_ns / (now_ns - here->omitted_since_ns + 1);
    here->omitted_ns = 0;
    here->omitted_since_ns = now_ns;
    return sample;
}

__noinline int sample_at_timer(__u32 in_user_mode)
{
    struct task_struct *task = current_task();
    struct cpu_board *board = this_board();
    struct cpu_state *here = this_cpu();

    if (!settings.log_sizes[LOG_SAMPLES] || !here || !board ||
        TASK_FIELD(task, flags) & PF_KTHREAD ||
        !(here->running.tid || settings.log_sizes[LOG_THREADS]))
        return 0;
    __u64 now_ns = bpf_ktime_get_ns();
    __u64 since_ns = here->sampled_ns;

    if (now_ns - since_ns < TIMER_SAMPLE_PERIOD_NS)
        return 0;
    here->sampled_ns = now_ns;
    /* User code cannot hold off a timer, so the time before a late one was not the code's. */
    if (in_user_mode && here->hard.start_ns && here->hard.due_ns + TIMER_SAMPLE_PERIOD_NS < now_ns)
        return 0;
    if (now_ns - since_ns > LONGEST_TICK_NS)
        since_ns = now_ns - LONGEST_TICK_NS;
    struct code_sample *sample = begin_sample(here, board, since_ns, now_ns);
    if (!sample || sample->pid == settings.own_pid || (sample->syscall < 0 && !in_user_mode))
        return 0;
    if (sample->syscall < 0)
        copy_user_stack(sample, task, TIMER_SAMPLE_CHUNKS);
    board->heads[LOG_SAMPLES]++;
    return 0;
}

/* Never attached. Says whether the traced thread on a CPU is outside every traced event. */
SEC("raw_tp")
int BPF_PROG(code_is_running, __u64 cpu, __u64 tid)
{
    struct cpu_state *there = other_cpu(cpu);

    if (!there || there->running.tid != tid || there->running.syscall_start_ns ||
        there->running.fault_start_ns || there->hard.active || there->soft.active)
        return 0;
    struct task_struct___sleep *task = (void *)bpf_get_current_task();

    asker = task;
    asker_preemptions = BPF_CORE_READ(task, nivcsw);
    asked_ns = bpf_ktime_get_ns();
    return 1;
}

/* User code cannot hold off a cross-call. If one is late, the CPU was not running. */
static __always_inline void report_late_answer(struct cpu_state *here, __u64 now_ns)
{
    struct task_struct___sleep *task = asker;
    struct record_head head = {0};

    if (now_ns - asked_ns < SHORTEST_STALL_NS || asked_ns < here->switched_ns ||
        BPF_CORE_READ(task, nivcsw) != asker_preemptions ||
        syscall_in_progress(current_task()) >= 0)
        return;
    fill_head(&head, here, RECORD_STALL, asked_ns, now_ns);
    emit(here, &head, sizeof(head));
}

/* Never attached: user space runs it on the thread's CPU. */
SEC("raw_tp")
int BPF_PROG(code_sampled, __u64 since_ns, __u64 tid)
{
    struct cpu_board *board = this_board();
    struct cpu_state *here = this_cpu();
    __u64 now_ns = bpf_ktime_get_ns();

    if (!here || !board || here->running.tid != tid || targets.stopped)
        return 0;
    struct code_sample *sample = begin_sample(here, board, since_ns, now_ns);
    if (!sample || sample->tid != tid || sample->syscall >= 0)
        return 0;
    report_late_answer(here, now_ns);
    /* It says nothing of the time that the answer took. */
    if (asked_ns > sample->since_ns)
        sample->since_ns += now_ns - asked_ns;
    long kernel_bytes = bpf_get_stack(ctx, sample->kernel_chain, sizeof(sample->kernel_chain), 0);
    long user_bytes =
        bpf_get_stack(ctx, sample->user_chain, sizeof(sample->user_chain), BPF_F_USER_STACK);

    sample->kernel_depth = kernel_bytes > 0 ? (__u64)kernel_bytes / sizeof(__u64) : 0;
    sample->user_depth = user_bytes > 0 ? (__u64)user_bytes / sizeof(__u64) : 0;
    sample->was_asked = true;
    copy_user_stack(sample, current_task(), SAMPLE_MOST_CHUNKS);
    board->heads[LOG_SAMPLES]++;
    return 1;
}
