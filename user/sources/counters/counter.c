#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "bpfload/kernel_btf.h"
#include "bpfload/refusal.h"
#include "bpfload/slim_btf.h"
#include "host/cgroup.h"
#include "host/process_ids.h"
#include "host/small_file.h"
#include "host/topology.h"
#include "sources/counters/counter_internal.h"

#define ENTRIES_PER_CPU 8192
#define FEWEST_DEFAULT_ENTRIES 65536
#define MOST_DEFAULT_ENTRIES (1 << 20)
#define ENTRIES_PER_THREAD 4 /* a thread that only wakes and sleeps has about so many */
#define ROWS_PER_CPU 1024
#define NAME_BYTES (1U << 20)
#define FIRST_PREEMPTIBLE_KERNEL 7

_Static_assert(COUNT_MAX_CPUS == CPU_MASK_LIMIT, "the mask is copied whole");

/* A wrong "no" hides nothing: the kernel counts what it skips, and the report says so. */
static bool programs_can_be_preempted(void)
{
    struct utsname host = {0};
    char text[4096];

    uname(&host);
    if (strtol(host.release, NULL, 10) < FIRST_PREEMPTIBLE_KERNEL)
        return false;
    if (small_file_text(text, sizeof(text), "/sys/kernel/debug/sched/preempt") == 0)
        return !strstr(text, "(none)") && !strstr(text, "(voluntary)");
    small_file_text(text, sizeof(text), "/proc/cmdline");
    return !strstr(text, "preempt=none") && !strstr(text, "preempt=voluntary");
}

static bool is_wanted(const struct counter_session *counter, const struct bpf_program *program)
{
    const struct counter_options *options = &counter->options;
    const char *name = bpf_program__name(program);
    bool follows_family = text_starts_with(name, "on_fork") || text_equal(name, "adopt_process");

    if (strstr(name, "_understudy") && !counter->skeleton->rodata->has_understudies)
        return false;
    if (strstr(name, "_syscall") && !options->syscalls)
        return false;
    if (text_equal(name, "on_exit"))
        return options->meters;
    if (text_equal(name, "leave_fault") && options->histograms)
        return false;
    if (text_starts_with(name, "leave_"))
        return options->timing;
    return !follows_family || options->scope == COUNTER_FAMILY;
}

static int configure(struct counter_session *counter)
{
    static const enum count_scope scopes[] = {[COUNTER_FAMILY] = COUNT_SCOPE_FAMILY,
                                              [COUNTER_CGROUP] = COUNT_SCOPE_CGROUP,
                                              [COUNTER_CPUS] = COUNT_SCOPE_CPUS,
                                              [COUNTER_HOST] = COUNT_SCOPE_ALL};
    struct counter_options *options = &counter->options;
    struct count_bpf *skeleton = counter->skeleton;
    struct bpf_program *program = NULL;
    size_t cpus = (size_t)cpu_mask_count(&counter->online);

    if (!options->table_size)
        options->table_size =
            CLAMP(cpus * ENTRIES_PER_CPU, FEWEST_DEFAULT_ENTRIES, MOST_DEFAULT_ENTRIES);
    skeleton->rodata->scope = scopes[options->scope];
    skeleton->rodata->pid_namespace = process_own_pid_namespace();
    memcpy((void *)skeleton->rodata->cpus, options->cpus.words, sizeof(options->cpus.words));
    skeleton->rodata->timing = options->timing;
    skeleton->rodata->keeps_histograms = options->histograms;
    skeleton->rodata->verifying = options->per_cpu;
    skeleton->rodata->has_understudies = programs_can_be_preempted();
    skeleton->rodata->switch_has_state = kernel_tracepoint_arguments("sched_switch") > 3;
    /* Task storage came in Linux 5.11. */
    bpf_map__set_autocreate(skeleton->maps.syscall_marks, skeleton->rodata->has_understudies);
    if (options->meters)
        skeleton->rodata->meter_count = counter->pmu_events.count ? COUNT_METERS : COUNT_CPU_NS + 1;

    uint32_t threads = (uint32_t)(options->table_size / ENTRIES_PER_THREAD);
    bpf_map__set_max_entries(skeleton->maps.counts, (uint32_t)options->table_size);
    bpf_map__set_max_entries(skeleton->maps.cpu_states, (uint32_t)libbpf_num_possible_cpus());
    bpf_map__set_max_entries(skeleton->maps.threads, threads);
    bpf_map__set_max_entries(skeleton->maps.identities, threads);
    bpf_map__set_max_entries(skeleton->maps.cpu_counts,
                             options->per_cpu ? (uint32_t)cpus * ROWS_PER_CPU : 1);
    bpf_object__for_each_program (program, skeleton->obj)
        bpf_program__set_autoload(program, is_wanted(counter, program));
    return loader_disable_missing(skeleton->obj, &counter->missing);
}

static int attach_interrupt_exits(struct counter_session *counter)
{
#define EXIT_TRACEPOINT(name, kind, row) #name "_exit",
    static const char *const tracepoints[] = {COUNT_VECTORS(EXIT_TRACEPOINT) "irq_handler_exit"};

    if (vector_reserve(&counter->exit_links, ARRAY_SIZE(tracepoints)))
        return -ENOMEM;
    for (size_t i = 0; i < ARRAY_SIZE(tracepoints); i++) {
        struct bpf_link *link = bpf_program__attach_raw_tracepoint(
            counter->skeleton->progs.leave_interrupt, tracepoints[i]);

        if (link)
            counter->exit_links.items[counter->exit_links.count++] = link;
        else if (errno != ENOENT)
            return -errno;
    }
    return 0;
}

static int load(struct counter_session *counter, uint64_t cgroup_id)
{
    struct slim_btf types = slim_btf_open();

    counter->skeleton = count_bpf__open_opts(slim_btf_options(&types));
    int error = counter->skeleton ? slim_btf_fill(&types, counter->skeleton->obj) : -errno;
    if (!error && counter->skeleton) {
        counter_set_cgroup(counter, cgroup_id);
        error = configure(counter);
    }
    kernel_btf_release();
    error = error ?: count_bpf__load(counter->skeleton);
    slim_btf_close(&types);
    if (!error && counter->options.timing)
        error =
            mapped_array_open(&counter->cpu_states, counter->skeleton->maps.cpu_states, PROT_READ);
    if (!error)
        error = count_bpf__attach(counter->skeleton);
    return !error && counter->options.timing ? attach_interrupt_exits(counter) : error;
}

static int prepare(struct counter_session *counter)
{
    struct topology topology;
    uint64_t cgroup_id = 0;

    loader_prepare();
    int error = topology_read(NULL, &topology);
    if (!error && counter->options.scope == COUNTER_CGROUP)
        error = cgroup_id_of(counter->options.cgroup, &cgroup_id);
    if (error)
        return error;
    if (!process_own_pid_namespace())
        return log_failure(-ENOENT, "cannot tell which pid namespace this is: mount /proc");
    counter->online = topology.online;
    if (counter->options.meters)
        counter_open_pmu(counter);
    error = load(counter, cgroup_id);
    if (error == -ENOMEM || error == -E2BIG)
        return log_failure(error, "no memory for the kernel's tables: give a smaller --table-size");
    if (error)
        return refusal_log(error);
    error = counter_attach_events(counter);
    if (!error && (error = limits_check_spare_files()))
        return refusal_log(error);
    return error;
}

int counter_open(const struct counter_options *options, struct counter_session **opened)
{
    struct counter_session *counter = calloc(1, sizeof(*counter));

    if (!counter)
        return log_failure(-ENOMEM, "out of memory");
    counter->options = *options;
    counter->event_names = MAP_OF(struct count_key, struct event_name);
    counter->collected = MAP_OF(struct count_key, struct count_value);
    counter->names = names_new(NAME_BYTES);
    int error = counter->names ? prepare(counter) : log_failure(-ENOMEM, "out of memory");
    if (error)
        counter_close(counter);
    else
        *opened = counter;
    return error;
}

void counter_close(struct counter_session *counter)
{
    if (!counter)
        return;
    counter_close_events(counter);
    vector_for_each (link, &counter->exit_links)
        bpf_link__destroy(*link);
    vector_free(&counter->exit_links);
    mapped_array_close(&counter->cpu_states);
    count_bpf__destroy(counter->skeleton);
    map_free(&counter->event_names);
    map_free(&counter->collected);
    names_free(counter->names);
    free(counter);
}

static int walk_tasks(const struct counter_session *counter)
{
    int walk = bpf_iter_create(bpf_link__fd(counter->skeleton->links.adopt_process));
    char nothing[8];
    ssize_t length = 0;

    if (walk < 0)
        return walk;
    do
        length = read(walk, nothing, sizeof(nothing));
    while (length < 0 && (errno == EAGAIN || errno == EINTR));
    int error = length < 0 ? -errno : 0;
    close(walk);
    return error;
}

int counter_add_process(struct counter_session *counter, pid_t pid)
{
    if (counter->options.scope != COUNTER_FAMILY)
        return 0;
    struct count_bpf__bss *shared = counter->skeleton->bss;
    uint32_t adopted = 0;
    int error = 0;

    /* A thread that one walk has not reached yet can start another behind it. */
    shared->pid_to_adopt = (uint32_t)pid;
    do {
        adopted = shared->adopted_threads;
        error = walk_tasks(counter);
    } while (!error && shared->adopted_threads != adopted);
    return error ? log_failure(error, "cannot list the threads of process %d: %s", pid,
                               strerror(-error))
                 : 0;
}

void counter_add_at_exec(struct counter_session *counter, pid_t pid)
{
    counter->skeleton->bss->pid_at_exec = (uint32_t)pid;
}

void counter_set_cgroup(struct counter_session *counter, uint64_t id)
{
    counter->skeleton->bss->cgroup_id = id;
}

void counter_set_counting(struct counter_session *counter, bool counting)
{
    if (counting)
        counter->syscalls_missed_before = counter_missed_syscalls(counter);
    __atomic_store_n(&counter->skeleton->bss->counting, counting, __ATOMIC_SEQ_CST);
}

void counter_settle(struct counter_session *counter)
{
    int program = bpf_program__fd(counter->skeleton->progs.settle_cpu);

    cpu_mask_for_each (cpu, &counter->online) {
        LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = (uint32_t)cpu);

        /* It fails for a CPU that has gone offline, which has nothing to settle. */
        bpf_prog_test_run_opts(program, &run);
    }
}

const char *counter_no_pmu(const struct counter_session *counter)
{
    return counter->pmu_events.count ? NULL : counter->no_pmu;
}

const char *counter_unseen(void)
{
#if defined(__x86_64__)
    return "traps that raise no signal (#NM, #DB and #BP that the kernel handles, emulated #GP, "
           "#AC and #UD), machine checks, SMIs and VM exits";
#else
    return "traps that raise no signal (first use of FP or SVE, emulated instructions and register "
           "reads), SErrors, firmware calls and VM exits";
#endif
}
