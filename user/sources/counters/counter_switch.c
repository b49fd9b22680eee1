/* Starts and stops a count at an exact instruction. */
#include <bpf/bpf.h>
#include <string.h>

#include "base/log.h"
#include "sources/counters/counter_internal.h"

int counter_switch(struct counter_session *counter, bool counting)
{
    uint64_t argument = counting;
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &argument, .ctx_size_in = sizeof(argument));

    if (counting)
        counter->syscalls_missed_before = counter_missed_syscalls(counter);
    counter_settle(counter);
    int error =
        bpf_prog_test_run_opts(bpf_program__fd(counter->skeleton->progs.switch_counting), &run);
    return error ? log_failure(error, "cannot start or stop the count: %s", strerror(-error)) : 0;
}
