/*
 * empty_hooks [--clock | --sched] COMMAND...   runs it under BPF programs on sys_enter and sys_exit
 * that do nothing, or only read the clock; or under empty ones on the scheduler's tracepoints.
 */
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int hook(const char *tracepoint, bool reads_clock)
{
    static const struct bpf_insn code[] = {
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_ktime_get_ns},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K},
        {.code = BPF_JMP | BPF_EXIT},
    };
    static union bpf_attr load = {.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT};
    static union bpf_attr attach;

    load.insns = (uintptr_t)(reads_clock ? code : code + 1);
    load.insn_cnt = reads_clock ? 3 : 2;
    load.license = (uintptr_t) "Dual MIT/GPL";
    attach.raw_tracepoint.name = (uintptr_t)tracepoint;
    attach.raw_tracepoint.prog_fd = (uint32_t)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
    int link = (int)syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &attach, sizeof(attach));
    return link < 0 ? -1 : fcntl(link, F_SETFD, 0); /* the command holds it, up to its exit */
}

int main(int argc, char **argv)
{
    bool reads_clock = argc > 1 && strcmp(argv[1], "--clock") == 0;
    bool on_scheduler = argc > 1 && strcmp(argv[1], "--sched") == 0;
    char **command = argv + 1 + reads_clock + on_scheduler;
    bool failed = on_scheduler ? hook("sched_switch", false) || hook("sched_waking", false) ||
                                     hook("sched_wakeup", false)
                               : hook("sys_enter", reads_clock) || hook("sys_exit", reads_clock);

    if (*command && !failed)
        execvp(*command, command);
    perror("empty_hooks");
    return 1;
}
