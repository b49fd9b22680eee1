#include "commands/watch/flight_hook.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "output/json/incident.h"

#define PREFIX "WHYLAT_"
#define TIME_LIMIT_NS (60 * NS_PER_SECOND)
#define HURRIED_LIMIT_NS (3 * NS_PER_SECOND)
#define LOOK_PERIOD_NS (50 * NS_PER_MS)

static void PRINTF_LIKE(2) add_variable(struct flight_reason *reason, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reason->variables[reason->count++], sizeof(reason->variables[0]), format, arguments);
    va_end(arguments);
}

void flight_reason_signal(struct flight_reason *reason)
{
    reason->count = 0;
    add_variable(reason, PREFIX "REASON=signal");
    add_variable(reason, PREFIX "TIME=%s", timestamp_of(clock_now_ns()).text);
}

void flight_reason_incident(struct flight_reason *reason, const char *series,
                            const struct outlier *outlier)
{
    const struct culprit *culprit = incident_culprit(outlier);

    reason->count = 0;
    add_variable(reason, PREFIX "REASON=incident");
    add_variable(reason, PREFIX "TIME=%s", timestamp_of(outlier->start_ns).text);
    add_variable(reason, PREFIX "SERIES=%s", PRINTABLE(series));
    add_variable(reason, PREFIX "DURATION_NS=%" PRIu64, outlier->duration_ns);
    add_variable(reason, PREFIX "TID=%" PRIu32, outlier->tid);
    add_variable(reason, PREFIX "KIND=%s",
                 culprit ? kind_name(culprit->kind) : KIND_NAME_UNEXPLAINED);
    add_variable(reason, PREFIX "CAUSE=%s", PRINTABLE(culprit ? culprit->name : NULL));
    add_variable(reason, PREFIX "SIDE=%s", culprit ? side_name(culprit->participant) : "");
    add_variable(reason, PREFIX "INCOMPLETE=%d", outlier->incomplete);
}

int flight_hook_check(const char *program)
{
    struct stat status;

    if (!stat(program, &status) && S_ISREG(status.st_mode) && !access(program, X_OK))
        return 0;
    return log_failure(-ENOENT,
                       "--exec: '%s' is not the path of a program; no shell or PATH is used, and "
                       "each argument takes an --exec-arg",
                       program);
}

/* Between vfork and exec. Returns the error that kept the program from starting. */
static int become_command(char *const *argv, char *const *environment)
{
    int nothing = open("/dev/null", O_RDONLY);
    sigset_t none;

    if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 || setpgid(0, 0))
        return -errno;
    dup2(STDERR_FILENO, STDOUT_FILENO);
    close_range(STDERR_FILENO + 1, ~0U, 0);
    limits_restore();
    /* A service's capabilities are for tracing. */
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(argv[0], argv, environment);
    return -errno;
}

/* posix_spawn cannot set limits, and fork would make the collector fault on every page again. */
static int spawn(char *const *argv, char *const *environment, pid_t *pid)
{
    volatile int error = 0;
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pid_t started = vfork();

    if (started == 0) {
        error = become_command(argv, environment);
        _exit(EXIT_FAILURE);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    if (started < 0)
        return -errno;
    if (error)
        waitpid(started, NULL, 0);
    *pid = started;
    return error;
}

static int start(char *const *argv, const struct flight_reason *reason, const char *recording,
                 pid_t *pid)
{
    char recording_variable[PATH_MAX + 128];
    size_t count = 0;

    while (environ[count])
        count++;
    const char **environment = calloc(count + FLIGHT_VARIABLES + 2, sizeof(*environment));
    if (!environment)
        return -ENOMEM;
    count = 0;
    /* The probe's token stays here. */
    for (char **inherited = environ; *inherited; inherited++)
        if (!text_starts_with(*inherited, PREFIX))
            environment[count++] = *inherited;
    for (int i = 0; i < reason->count; i++)
        environment[count++] = reason->variables[i];
    snprintf(recording_variable, sizeof(recording_variable), PREFIX "RECORDING=%s", recording);
    environment[count] = recording_variable;
    int error = spawn(argv, (char *const *)environment, pid);
    free(environment);
    return error;
}

int flight_hook_run(char *const *argv, const struct flight_reason *reason, const char *recording,
                    const atomic_bool *hurry)
{
    uint64_t deadline_ns = clock_now_ns() + TIME_LIMIT_NS;
    pid_t pid = 0;
    int status = 0;
    int error = start(argv, reason, recording, &pid);

    if (error)
        return log_failure(error, "cannot run %s: %s", argv[0], strerror(-error));
    while (waitpid(pid, &status, WNOHANG) == 0) {
        uint64_t now_ns = clock_now_ns();

        if (*hurry)
            deadline_ns = MIN(deadline_ns, now_ns + HURRIED_LIMIT_NS);
        if (now_ns >= deadline_ns) {
            kill(-pid, SIGKILL);
            waitpid(pid, NULL, 0);
            return log_failure(-ETIME, "%s took too long, and was killed", argv[0]);
        }
        clock_sleep_ns(LOOK_PERIOD_NS);
    }
    if (WIFSIGNALED(status))
        return log_failure(-ECHILD, "%s ended by signal %d", argv[0], WTERMSIG(status));
    return status ? log_failure(-ECHILD, "%s exited with status %d", argv[0], WEXITSTATUS(status))
                  : 0;
}
