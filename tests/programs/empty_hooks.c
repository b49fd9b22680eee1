/* empty_hooks COMMAND...: runs it under BPF programs that do nothing, on sys_enter and sys_exit. */
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static int hook(const char *tracepoint)
{
    static const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                              {.code = BPF_JMP | BPF_EXIT}};
    static union bpf_attr load = {.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT, .insn_cnt = 2};
    static union bpf_attr attach;

    load.insns = (uintptr_t)nothing;
    load.license = (uintptr_t) "Dual MIT/GPL";
    attach.raw_tracepoint.name = (uintptr_t)tracepoint;
    attach.raw_tracepoint.prog_fd = (uint32_t)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
    int link = (int)syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &attach, sizeof(attach));
    return link < 0 ? -1 : fcntl(link, F_SETFD, 0); /* the command holds it, up to its exit */
}

int main(int argc, char **argv)
{
    if (argc > 1 && !hook("sys_enter") && !hook("sys_exit"))
        execvp(argv[1], argv + 1);
    perror("empty_hooks");
    return 1;
}
