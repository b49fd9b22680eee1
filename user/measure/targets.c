#include "measure/targets.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/random.h"
#include "host/cgroup.h"
#include "host/process_tree.h"

/* This folder is made anew when its CPU comes online, so even a brief absence shows. 0: none is. */
static uint64_t sign_online_cpus(const struct cpu_mask *cpus)
{
    uint64_t signature = 0;

    cpu_mask_for_each (cpu, cpus) {
        char path[64];
        struct stat status;

        snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/topology", cpu);
        if (stat(path, &status) == 0)
            signature = random_mix(signature + status.st_ino) | 1;
    }
    return signature;
}

int targets_open(struct targets *targets, const struct target_options *options,
                 const struct cpu_mask *traced_cpus)
{
    int error = 0;

    *targets = (struct targets){.options = options,
                                .traced_cpus = *traced_cpus,
                                .cpus_signature = sign_online_cpus(traced_cpus),
                                .is_up = true};
    for (size_t i = 0; i < options->pid_count && !error; i++)
        error =
            child_open(&(struct child_options){.pid = options->pids[i]}, &targets->processes[i]);
    return error || !options->cgroup ? error : cgroup_id_of(options->cgroup, &targets->cgroup_id);
}

void targets_close(struct targets *targets)
{
    for (size_t i = 0; i < TARGETS_MAX_PIDS; i++)
        child_free(targets->processes[i]);
    child_free(targets->command);
}

static bool has_ended(pid_t pid)
{
    return kill(pid, 0) && errno == ESRCH;
}

static int add_process(void *context, pid_t pid)
{
    struct targets *targets = context;

    if (has_ended(pid))
        return 0;
    int error = targets->tracer ? tracer_add_process(targets->tracer, pid) : 0;

    return !error && targets->counter ? counter_add_process(targets->counter, pid) : error;
}

static int add_threads(const struct targets *targets)
{
    int error = 0;

    for (size_t i = 0; i < targets->options->thread_count && !error; i++) {
        const struct target_thread *thread = &targets->options->threads[i];

        if (thread->is_traced)
            error = tracer_add_thread(targets->tracer, thread->tid, thread->participant)
                        ?: tracer_add_own_process(targets->tracer, thread->tid);
    }
    return error;
}

int targets_aim(struct targets *targets, bool processes_too)
{
    const struct target_options *options = targets->options;

    if (!targets->tracer)
        return 0;
    int error = add_threads(targets);

    if (!error && cpu_mask_count(&options->cpus))
        error = tracer_add_cpus(targets->tracer, &options->cpus);
    if (!error && targets->command)
        error = add_process(targets, child_pid(targets->command));
    if (!processes_too)
        return error;
    if (!error && options->cgroup)
        error = tracer_replace_cgroup(targets->tracer, 0, targets->cgroup_id);
    /* The tracer follows later forks by itself. */
    for (size_t i = 0; i < options->pid_count && !error; i++)
        error = add_process(targets, options->pids[i])
                    ?: process_each_descendant(options->pids[i], add_process, targets);
    targets->traces_cgroup = options->cgroup;
    return error;
}

static int find_pid(void *wanted, pid_t pid)
{
    return pid == *(const pid_t *)wanted ? -EEXIST : 0;
}

/* With a cgroup among the targets, the whole host has been searched. */
static bool is_target(const struct targets *targets, pid_t pid)
{
    const struct target_options *options = targets->options;

    if (!options->cgroup || cgroup_holds(targets->cgroup_id, pid))
        return true;
    for (size_t i = 0; i < options->pid_count; i++)
        if (options->pids[i] == pid ||
            process_each_descendant(options->pids[i], find_pid, &pid) == -EEXIST)
            return true;
    return targets->command &&
           (child_pid(targets->command) == pid ||
            process_each_descendant(child_pid(targets->command), find_pid, &pid) == -EEXIST);
}

bool targets_add_found(struct targets *targets, pid_t pid)
{
    const struct target_options *options = targets->options;
    bool only_command = targets->command && !options->pid_count && !options->cgroup;

    /* The tracer has followed the command's children from their start. */
    return only_command || (is_target(targets, pid) && add_process(targets, pid) == 0);
}

static bool check_processes(struct targets *targets)
{
    bool any_runs = false;

    for (size_t i = 0; i < targets->options->pid_count; i++) {
        if (!targets->has_ended[i] && child_wait(targets->processes[i], 0)) {
            log_info("process %d has ended; what it started is still watched",
                     targets->options->pids[i]);
            targets->has_ended[i] = true;
        }
        any_runs |= !targets->has_ended[i];
    }
    return any_runs;
}

/* A service that restarts gets a new cgroup of the same name. */
static int check_cgroup(struct targets *targets)
{
    uint64_t before = targets->cgroup_id;

    targets->cgroup_id = cgroup_find_id(targets->options->cgroup);
    if (targets->cgroup_id == before)
        return 0;
    if (targets->counter)
        counter_set_cgroup(targets->counter, targets->cgroup_id);
    int error = targets->traces_cgroup
                    ? tracer_replace_cgroup(targets->tracer, before, targets->cgroup_id)
                    : 0;
    log_info(targets->cgroup_id ? "cgroup %s is back" : "cgroup %s is gone; waiting for it",
             targets->options->cgroup);
    return error;
}

static int check_cpus(struct targets *targets)
{
    uint64_t signature = sign_online_cpus(&targets->traced_cpus);

    if (signature == targets->cpus_signature)
        return 0;
    targets->cpus_signature = signature;
    log_info("a CPU went offline or came online");
    int error = tracer_refresh_cpus(targets->tracer);
    return !error && targets->counter ? counter_refresh_cpus(targets->counter) : error;
}

int targets_check(struct targets *targets)
{
    const struct target_options *options = targets->options;
    int error = check_cpus(targets) ?: options->cgroup ? check_cgroup(targets) : 0;

    /* Every kind of target that was given must still be there. */
    targets->is_up = (!options->pid_count || check_processes(targets)) &&
                     (!options->cgroup || targets->cgroup_id) &&
                     (!cpu_mask_count(&options->cpus) || sign_online_cpus(&options->cpus));
    return error;
}
