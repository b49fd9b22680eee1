#include "sources/spans/tracer_samples.h"

#include <bpf/bpf.h>

#include "sources/spans/kernel_names.h"
#include "sources/spans/tracer_internal.h"

const struct cpu_logs *tracer_logs(const struct tracer *tracer)
{
    return &tracer->logs;
}

int64_t tracer_clock_offset_ns(const struct tracer *tracer)
{
    return tracer->clock_offset_ns;
}

void tracer_ask_for_sample(const struct tracer *tracer, unsigned cpu, uint32_t tid,
                           uint64_t since_ns)
{
    uint64_t arguments[] = {cpu, tid};
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

    if (bpf_prog_test_run_opts(bpf_program__fd(tracer->skeleton->progs.code_is_running), &run) ||
        !run.retval)
        return;
    arguments[0] = since_ns - (uint64_t)tracer->clock_offset_ns;
    run.flags = BPF_F_TEST_RUN_ON_CPU;
    run.cpu = cpu;
    bpf_prog_test_run_opts(bpf_program__fd(tracer->skeleton->progs.code_sampled), &run);
}

const char *tracer_kernel_function(struct tracer *tracer, struct names *names, uint64_t address)
{
    tracer->decoder.names = names;
    return kernel_names_function(&tracer->decoder, address).name;
}

const char *tracer_syscall_name(struct tracer *tracer, struct names *names, int number)
{
    tracer->decoder.names = names;
    return kernel_names_syscall(&tracer->decoder, number, false);
}
