#include "loop/worker.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cpu_mask.h"
#include "base/format.h"
#include "base/log.h"
#include "loop/worker_process.h"

#define CLOSE_PATIENCE_MS 500
#define KILL_PATIENCE_MS 5000

static __attribute__((noreturn)) void become_worker(const struct worker_options *options,
                                                    struct worker_memory *memory, int fd,
                                                    pid_t parent)
{
    /* A terminal signals the whole group; the parent decides how the run ends. */
    static const int ignored[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};

    for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
        signal(ignored[i], SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent) {
        /* A copy of a socket would hide its owner's death from the other end. */
        if (fd > STDERR_FILENO + 1)
            close_range(STDERR_FILENO + 1, fd - 1, 0);
        close_range(MAX(fd, STDERR_FILENO) + 1, ~0U, 0);
        worker_process_run(options, memory, fd);
    }
    _exit(0);
}

static int fork_worker(const struct worker_options *options, struct worker_memory *memory,
                       struct worker *worker)
{
    pid_t parent = getpid();
    int fds[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds))
        return -errno;
    worker->fd = fds[0];
    worker->pid = fork();
    if (worker->pid == 0) {
        close(fds[0]);
        become_worker(options, memory, fds[1], parent);
    }
    int error = worker->pid < 0 ? -errno : 0;
    struct cpu_mask cpus = {0};

    /* It would move by itself, and says if it cannot, but only once it has had a turn here. */
    cpu_mask_add(&cpus, options->cpu);
    if (!error)
        cpu_mask_set_affinity(worker->pid, &cpus);
    close(fds[1]);
    return error;
}

int worker_start(const struct worker_options *options, struct worker **worker)
{
    size_t bytes = sizeof(struct worker_memory) + options->sample_limit * sizeof(uint64_t);
    struct worker *new = calloc(1, sizeof(*new));
    struct worker_memory *memory =
        new ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)
            : MAP_FAILED;

    if (memory == MAP_FAILED) {
        free(new);
        return -ENOMEM;
    }
    *new = (struct worker){
        .fd = -1,
        .cpu = options->cpu,
        .info = &memory->engine.info,
        .memory = &memory->loop,
        .samples = options->sample_limit ? memory->samples : NULL,
        .mapped_bytes = bytes,
    };
    int error = fork_worker(options, memory, new);
    if (error) {
        worker_free(new);
        return error;
    }
    *worker = new;
    return 0;
}

void worker_send(struct worker *worker, const struct message *request)
{
    if (request->type == MESSAGE_STOP) {
        worker->memory->stop = true;
        return;
    }
    if (request->type == MESSAGE_LIMITS) {
        loop_set_limits(worker->memory, &request->limits);
        return;
    }
    if (request->type == MESSAGE_RUN) {
        worker->memory->stop = false;
        /* So that nobody takes the last run's durations for this one's. */
        if (!request->run.plan.first_index)
            worker->memory->histogram.count = 0;
        loop_set_limits(worker->memory, &request->run.plan.limits);
    }
    send(worker->fd, request, sizeof(*request), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void worker_receive(struct worker *worker, struct reply *reply)
{
    siginfo_t end = {0};

    if (TEMP_FAILURE_RETRY(recv(worker->fd, reply, sizeof(*reply), 0)) == sizeof(*reply))
        return;
    *reply = (struct reply){.error = ECHILD};
    TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)worker->pid, &end, WEXITED | WNOWAIT));
    bool killed = end.si_code == CLD_KILLED || end.si_code == CLD_DUMPED;

    snprintf(reply->text, sizeof(reply->text),
             "the loop's process on CPU %d (pid %d) died: %s; 'dmesg' shows whether the kernel "
             "ended it",
             worker->cpu, worker->pid, killed ? strsignal(end.si_status) : "it exited");
}

int worker_await(struct worker *worker, uint64_t patience_ns, struct reply *reply,
                 struct failure *failure)
{
    const struct timespec patience = clock_timespec(patience_ns);
    struct pollfd end = {.fd = worker->fd, .events = POLLIN};

    if (TEMP_FAILURE_RETRY(ppoll(&end, 1, &patience, NULL)) <= 0)
        return 0;
    worker_receive(worker, reply);
    return reply->error ? failure_set(failure, -(int)reply->error, "%s", reply->text) : 1;
}

int worker_ask(struct worker *worker, const struct message *request, uint64_t patience_ns,
               struct reply *reply, struct failure *failure)
{
    worker_send(worker, request);
    int replies = worker_await(worker, patience_ns, reply, failure);

    return replies ? MIN(replies, 0) : worker_fail_silent(worker, patience_ns, failure);
}

int worker_fail_silent(const struct worker *worker, uint64_t waited_ns, struct failure *failure)
{
    return failure_set(failure, -ETIMEDOUT,
                       "the loop's process on CPU %d (pid %d) has not answered for %s: it is "
                       "stopped, or a real-time task holds that CPU; choose another, or raise "
                       "--timeout",
                       worker->cpu, worker->pid, format_duration(waited_ns).text);
}

void worker_touch_ring(const struct worker *worker)
{
    const volatile char *bytes = (const volatile char *)worker->memory;

    for (size_t offset = 0; offset < sizeof(*worker->memory); offset += SMALLEST_PAGE)
        (void)bytes[offset];
}

void worker_copy_histogram(const struct worker *worker, struct histogram *copy)
{
    *copy = worker->memory->histogram;
    uint64_t count_of_sums = copy->count;

    copy->count = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS && count_of_sums; i++)
        copy->count += copy->buckets[i];
    if (!copy->count) {
        memset(copy, 0, sizeof(*copy));
    } else if (copy->count != count_of_sums) {
        /* The loop went on between the copy of the sums and that of the buckets. */
        long double growth = (long double)copy->count / count_of_sums;

        copy->sum = (uint64_t)(copy->sum * growth);
        copy->sum_of_squares = (unsigned __int128)(copy->sum_of_squares * growth);
    }
}

/* A driver can hold a killed process: Soft-RoCE waits 50 s for a packet on a link that is down. */
static void end_process(pid_t pid)
{
    static pid_t straggler;
    struct pollfd end = {.fd = pidfd_open(pid, 0), .events = POLLIN};

    kill(pid, SIGKILL);
    TEMP_FAILURE_RETRY(poll(&end, 1, KILL_PATIENCE_MS));
    close(end.fd);
    if (straggler && waitpid(straggler, NULL, WNOHANG))
        straggler = 0;
    if (!waitpid(pid, NULL, WNOHANG)) {
        log_warning("the kernel has yet to let the loop's process (pid %d) end", pid);
        straggler = pid;
    }
}

void worker_free(struct worker *worker)
{
    if (!worker)
        return;
    if (worker->pid > 0) {
        worker->memory->stop = true;
        shutdown(worker->fd, SHUT_WR);
        poll(&(struct pollfd){.fd = worker->fd, .events = POLLRDHUP}, 1, CLOSE_PATIENCE_MS);
        end_process(worker->pid);
    }
    if (worker->fd >= 0)
        close(worker->fd);
    munmap(worker->memory, worker->mapped_bytes);
    free(worker);
}
