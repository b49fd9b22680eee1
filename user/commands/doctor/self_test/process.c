#include "commands/doctor/self_test/process.h"

#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/stop_signal.h"

#define LOOK_PERIOD_NS (20 * NS_PER_MS)
#define PATIENCE_NS (60 * NS_PER_SECOND)

static void become_child(const struct test_process *process, pid_t parent)
{
    /* In a group of its own, Ctrl-C reaches only the parent, which then cleans up. */
    setpgid(0, 0);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent ||
        dup2(process->out, STDOUT_FILENO) < 0 || dup2(process->err, STDERR_FILENO) < 0)
        _exit(1);
}

int test_process_start(struct test_process *process, void (*body)(const void *),
                       const void *argument)
{
    pid_t parent = getpid();

    *process = (struct test_process){.out = memfd_create("out", MFD_CLOEXEC),
                                     .err = memfd_create("err", MFD_CLOEXEC)};
    fflush(NULL);
    pid_t pid = process->out < 0 || process->err < 0 ? -1 : fork();
    if (pid < 0)
        return -errno;
    if (pid == 0) {
        become_child(process, parent);
        body(argument);
        _exit(0);
    }
    process->pid = pid;
    return 0;
}

static void run_whylat(const void *argv)
{
    execv("/proc/self/exe", (char *const *)argv);
    err(1, "/proc/self/exe");
}

int test_process_start_whylat(struct test_process *process, const char *const *argv)
{
    return test_process_start(process, run_whylat, argv);
}

char *test_process_read(int stream)
{
    struct stat status = {0};

    fstat(stream, &status);
    char *text = calloc(1, (size_t)status.st_size + 1);
    if (text && pread(stream, text, (size_t)status.st_size, 0) < 0)
        *text = '\0';
    return text;
}

static bool holds(int stream, const char *words)
{
    char *text = test_process_read(stream);
    bool found = text && strstr(text, words);

    free(text);
    return found;
}

int test_process_wait(struct test_process *process, const char *words)
{
    for (uint64_t end_ns = clock_now_ns() + PATIENCE_NS; clock_now_ns() < end_ns;) {
        if (process->pid && waitpid(process->pid, &process->status, WNOHANG))
            process->pid = 0;
        if (stop_signal_received())
            return -EINTR;
        if (words && (holds(process->out, words) || holds(process->err, words)))
            return 0;
        if (!process->pid)
            return words || process->status ? -ECHILD : 0;
        clock_sleep_ns(LOOK_PERIOD_NS);
    }
    return -ETIMEDOUT;
}

void test_process_close(struct test_process *process)
{
    if (process->pid) {
        kill(process->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(process->pid, NULL, 0));
    }
    if (process->out > 0)
        close(process->out);
    if (process->err > 0)
        close(process->err);
    *process = (struct test_process){0};
}
