#include "commands/watch/watch_targets.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "base/random.h"
#include "bpfload/loader.h"
#include "host/small_file.h"
#include "host/topology.h"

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

static int choose_cpus(struct watch_targets *targets)
{
    const struct watch_options *options = targets->options;
    struct topology topology;
    int error = topology_read(NULL, &topology);

    if (error)
        return error;
    if (options->target != WATCH_CPUS) {
        if (small_file_cpus(&targets->traced_cpus, "/sys/devices/system/cpu/present"))
            targets->traced_cpus = topology.online;
        return 0;
    }
    targets->traced_cpus = options->cpus;
    cpu_mask_for_each (cpu, &options->cpus) {
        cpu_mask_remove(&topology.allowed, cpu);
        cpu_mask_remove(&topology.reachable, cpu);
    }
    /* Threads and commands that start later inherit this. With no CPU to spare, nothing changes. */
    cpu_mask_set_affinity(0, cpu_mask_count(&topology.allowed) ? &topology.allowed
                                                               : &topology.reachable);
    return 0;
}

int watch_targets_open(struct watch_targets *targets, const struct watch_options *options)
{
    *targets = (struct watch_targets){.options = options, .is_up = true};
    for (size_t i = 0; i < options->pid_count; i++) {
        int fd = (int)syscall(SYS_pidfd_open, options->pids[i], 0);

        if (fd < 0)
            return log_failure(-errno, "cannot watch process %d: %s", options->pids[i],
                               errno == EINVAL || errno == ENOENT
                                   ? "that is a thread; give its process"
                                   : strerror(errno));
        targets->pidfds[targets->pidfd_count++] = fd;
    }
    int error = options->cgroup ? loader_cgroup_id(options->cgroup, &targets->cgroup_id) : 0;
    error = error ?: choose_cpus(targets);
    targets->cpus_signature = sign_online_cpus(&targets->traced_cpus);
    return error;
}

void watch_targets_close(struct watch_targets *targets)
{
    for (size_t i = 0; i < targets->pidfd_count; i++)
        if (targets->pidfds[i] >= 0)
            close(targets->pidfds[i]);
}

int watch_targets_add_process(struct watch_targets *targets, pid_t pid)
{
    int error = tracer_add_process(targets->tracer, pid);

    return !error && targets->counter ? counter_add_process(targets->counter, pid) : error;
}

int watch_targets_aim(struct watch_targets *targets)
{
    const struct watch_options *options = targets->options;
    int error = 0;

    if (options->target == WATCH_CPUS)
        return tracer_add_cpus(targets->tracer);
    if (options->target == WATCH_CGROUP)
        return tracer_replace_cgroup(targets->tracer, 0, targets->cgroup_id);
    for (size_t i = 0; i < options->pid_count && !error; i++)
        error = watch_targets_add_process(targets, options->pids[i]);
    return error;
}

static bool check_processes(struct watch_targets *targets)
{
    bool any_runs = false;

    for (size_t i = 0; i < targets->pidfd_count; i++) {
        int *fd = &targets->pidfds[i];

        if (*fd >= 0 && poll(&(struct pollfd){*fd, POLLIN, 0}, 1, 0) > 0) {
            log_info("process %d has ended; what it started is still watched",
                     targets->options->pids[i]);
            close(*fd);
            *fd = -1;
        }
        any_runs |= *fd >= 0;
    }
    return any_runs;
}

/* A service that restarts gets a new cgroup of the same name. */
static int check_cgroup(struct watch_targets *targets)
{
    uint64_t before = targets->cgroup_id;

    targets->cgroup_id = loader_find_cgroup(targets->options->cgroup);
    targets->is_up = targets->cgroup_id;
    if (targets->cgroup_id == before)
        return 0;
    if (targets->counter)
        counter_set_cgroup(targets->counter, targets->cgroup_id);
    int error = tracer_replace_cgroup(targets->tracer, before, targets->cgroup_id);
    log_info(targets->cgroup_id ? "cgroup %s is back" : "cgroup %s is gone; waiting for it",
             targets->options->cgroup);
    return error;
}

int watch_targets_check(struct watch_targets *targets)
{
    uint64_t signature = sign_online_cpus(&targets->traced_cpus);
    int error = 0;

    if (signature != targets->cpus_signature) {
        targets->cpus_signature = signature;
        error = tracer_refresh_cpus(targets->tracer);
        if (!error && targets->counter)
            error = counter_refresh_cpus(targets->counter);
        log_info("a CPU went offline or came online");
    }
    if (targets->options->target == WATCH_CPUS)
        targets->is_up = signature;
    else if (targets->pidfd_count)
        targets->is_up = check_processes(targets);
    return !error && targets->options->cgroup ? check_cgroup(targets) : error;
}

const char *watch_targets_describe(const struct watch_options *options, struct names *names)
{
    char list[256] = "";
    size_t used = 0;

    if (options->target == WATCH_CPUS)
        return names_format(names, "cpu %s", cpu_mask_format(&options->cpus, list, sizeof(list)));
    if (options->target == WATCH_CGROUP)
        return names_format(names, "cgroup %s", options->cgroup);
    for (size_t i = 0; i < options->pid_count && used < sizeof(list); i++)
        used += (size_t)snprintf(list + used, sizeof(list) - used, "%s%d", i ? "," : "pid ",
                                 options->pids[i]);
    return names_format(names, "%s%s", options->target == WATCH_MARKS ? "the marks of " : "",
                        used ? list : "every process");
}
