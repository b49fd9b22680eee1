#include "host/child.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "host/child_environment.h"
#include "host/process_ids.h"
#include "host/stop_signal.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNAL_BASE 128
#define STOP_GRACE_NS (3 * NS_PER_SECOND)

struct child {
    const char *command; /* NULL for a process that whylat did not start */
    pid_t pid;
    int pidfd;
    int gate; /* a socket to the held command; -1 once it is released */
    int exit_status;
    int signal;
    bool ended;
    bool stopped;
    bool terminated;
};

static const int forwarded[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
static struct sigaction earlier_actions[NSIG];
static volatile sig_atomic_t forward_to;

static void forward_signal(int number, siginfo_t *info, void *context UNUSED)
{
    int saved_errno = errno;
    sighandler_t earlier = earlier_actions[number].sa_handler;

    /* The terminal signals the whole process group, so the command has had those already. */
    if (forward_to && info->si_code != SI_KERNEL && info->si_pid != forward_to)
        kill(forward_to, number);
    if (earlier != SIG_DFL)
        earlier(number);
    errno = saved_errno;
}

static void start_forwarding(pid_t pid)
{
    struct sigaction action = {.sa_sigaction = forward_signal, .sa_flags = SA_SIGINFO};

    forward_to = pid;
    for (size_t i = 0; i < ARRAY_SIZE(forwarded); i++) {
        sigaction(forwarded[i], NULL, &earlier_actions[forwarded[i]]);
        if (earlier_actions[forwarded[i]].sa_handler != SIG_IGN)
            sigaction(forwarded[i], &action, NULL);
    }
}

static void stop_forwarding(void)
{
    if (!forward_to)
        return;
    forward_to = 0;
    for (size_t i = 0; i < ARRAY_SIZE(forwarded); i++)
        sigaction(forwarded[i], &earlier_actions[forwarded[i]], NULL);
}

static void send_word(int gate, int word)
{
    send(gate, &word, sizeof(word), MSG_NOSIGNAL);
}

/* False once the other end has closed, by exit or by exec. */
static bool receive_word(int gate, int *word)
{
    return TEMP_FAILURE_RETRY(recv(gate, word, sizeof(*word), 0)) == sizeof(*word);
}

int child_prepare(const struct child_options *options)
{
    inheritance_restore(&options->inheritance);
    if (options->stdout_to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    int error = child_become_user(options->user);

    child_environment_restore(); /* after the user's look-up, which may load libraries */
    for (size_t i = 0; i < CHILD_VARIABLES; i++)
        if (options->variables[i])
            putenv(options->variables[i]);
    return error;
}

/* All of the set-up comes before the wait, so that none of it is measured. */
__attribute__((noreturn)) static void hold_then_exec(const struct child_options *options, int gate)
{
    int word = child_prepare(options);

    send_word(gate, word);
    if (word || !receive_word(gate, &word))
        _exit(STATUS_CANNOT_RUN);
    execvp(options->argv[0], options->argv);
    int error = errno;
    send_word(gate, -error);
    _exit(error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

static int start_command(struct child *child, const struct child_options *options)
{
    int gate[2];
    int error = 0;

    child->command = options->argv[0];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, gate))
        return log_failure(-errno, "cannot start '%s': %s", child->command, strerror(errno));
    signal(SIGCHLD, SIG_DFL); /* were it ignored, the kernel would discard the exit status */
    child->pid = fork();
    if (child->pid == 0) {
        close(gate[0]);
        hold_then_exec(options, gate[1]);
    }
    if (child->pid > 0)
        child->pidfd = pidfd_open(child->pid, 0);
    if (child->pidfd < 0)
        error = log_failure(-errno, "cannot start '%s': %s", child->command, strerror(errno));
    close(gate[1]);
    child->gate = gate[0];
    if (!error && !receive_word(child->gate, &error))
        return log_failure(-ECHILD, "'%s' was killed before it could start", child->command);
    if (!error)
        start_forwarding(child->pid);
    return error;
}

static int attach_process(struct child *child, pid_t pid)
{
    child->pid = pid;
    child->pidfd = pidfd_open(pid, 0);
    if (child->pidfd >= 0)
        return child_wait(child, 0) ? log_failure(-ESRCH, "process %d has already ended", pid) : 0;
    if (errno == ESRCH)
        return log_failure(-ESRCH, "there is no process %d in this pid namespace", pid);
    if (errno == EINVAL || errno == ENOENT)
        return log_failure(-EINVAL, "%d is a thread; give its process, the Tgid in /proc/%d/status",
                           pid, pid);
    return log_failure(-errno, "cannot follow process %d: %s", pid, strerror(errno));
}

int child_open(const struct child_options *options, struct child **child)
{
    *child = NULL;
    if (!process_ids_match_procfs())
        return log_failure(-ENOENT, "/proc is missing, or belongs to another pid namespace; mount "
                                    "this one's, as 'unshare --mount-proc' does");
    *child = malloc(sizeof(**child));
    if (!*child)
        return log_failure(-ENOMEM, "out of memory");
    **child = (struct child){.pidfd = -1, .gate = -1};
    int error =
        options->argv ? start_command(*child, options) : attach_process(*child, options->pid);
    if (error) {
        child_free(*child);
        *child = NULL;
    }
    return error;
}

pid_t child_pid(const struct child *child)
{
    return child->pid;
}

static void reap(struct child *child)
{
    int status = 0;

    stop_forwarding(); /* first, since the pid is free for reuse after the wait */
    TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
    child->ended = true;
    child->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (WIFEXITED(status))
        child->exit_status = WEXITSTATUS(status);
    else if (!child->terminated || WTERMSIG(status) != SIGTERM)
        child->exit_status = STATUS_SIGNAL_BASE + WTERMSIG(status);
}

static void close_gate(struct child *child)
{
    close(child->gate);
    child->gate = -1;
}

int child_release(struct child *child)
{
    int error = 0;

    if (child->gate < 0)
        return 0;
    send_word(child->gate, 0);
    bool failed = receive_word(child->gate, &error);
    close_gate(child);
    if (!failed)
        return 0;
    reap(child);
    if (error == -ENOENT && !strchr(child->command, '/'))
        return log_failure(error, "cannot run '%s': command not found%s", child->command,
                           getenv("SUDO_UID") ? " (sudo has its own PATH; give a full path)" : "");
    return log_failure(error, "cannot run '%s': %s", child->command, strerror(-error));
}

bool child_wait(struct child *child, uint64_t timeout_ns)
{
    struct pollfd waiter = {.fd = child->pidfd, .events = POLLIN};
    struct timespec timeout = clock_timespec(timeout_ns);

    if (child->ended || ppoll(&waiter, 1, &timeout, NULL) <= 0)
        return child->ended;
    if (child->command)
        reap(child);
    child->ended = true;
    return true;
}

void child_stop(struct child *child)
{
    if (!child->command || child->gate >= 0 || child->stopped || child_wait(child, 0))
        return;
    child->stopped = true;
    if (!stop_signal_received())
        child->terminated = kill(child->pid, SIGTERM) == 0;
    uint64_t deadline = clock_now_ns() + STOP_GRACE_NS;
    for (uint64_t now = clock_now_ns(); now < deadline; now = clock_now_ns()) {
        if (child_wait(child, deadline - now))
            return;
    }
    log_warning("'%s' has not ended; it goes on as pid %d", child->command, child->pid);
}

struct child_end child_end(const struct child *child)
{
    return (struct child_end){child->signal, child->ended, child->terminated};
}

int child_exit_status(const struct child *child)
{
    return child->exit_status;
}

void child_free(struct child *child)
{
    if (!child)
        return;
    if (child->gate >= 0) {
        /* Unlike a close, this reaches the command even if a later fork holds a copy. */
        shutdown(child->gate, SHUT_RDWR);
        close_gate(child);
        if (child->pid > 0 && !child->ended)
            reap(child);
    }
    if (child->command)
        stop_forwarding();
    if (child->pidfd >= 0)
        close(child->pidfd);
    free(child);
}
