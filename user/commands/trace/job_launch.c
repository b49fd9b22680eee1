#include "commands/trace/job_launch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/map.h"
#include "base/parse.h"
#include "base/text.h"
#include "commands/trace/job_collector.h"
#include "flags/commands.h"
#include "host/preload.h"
#include "host/small_file.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

/* MPICH's launcher names no job. Its ranks on a node share the process at the end of PMI_FD. */
static pid_t launcher_pid(void)
{
    struct ucred peer = {0};
    uint64_t socket = 0;

    if (getenv("PMIX_NAMESPACE") || (getenv("SLURM_STEP_ID") && !getenv("PMI_FD")))
        return 0;
    if (getenv("PMI_FD") && !parse_unsigned(getenv("PMI_FD"), &socket))
        getsockopt((int)socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    return peer.pid ?: getenv("PMI_RANK") || getenv("PMI_ID") ? getppid() : getpid();
}

/* The same for the ranks of one job on one node, and for no others. */
static uint64_t node_key(void)
{
    char text[1024];
    char host[HOST_NAME_MAX + 1] = "";

    gethostname(host, sizeof(host) - 1);
    snprintf(text, sizeof(text), "%s %u %d %s %s %s %s", host, getuid(), launcher_pid(),
             getenv("PMIX_NAMESPACE") ?: "", getenv("PMIX_SERVER_TMPDIR") ?: "",
             getenv("SLURM_JOB_ID") ?: "", getenv("SLURM_STEP_ID") ?: "");
    return hash_bytes(text, strlen(text));
}

/* After `sudo mpirun`, a rank has to stay the launcher's user. */
static bool is_under_sudo(void)
{
    char parent[32];

    small_file_text(parent, sizeof(parent), "/proc/%d/comm", getppid());
    return text_starts_with(parent, "sudo");
}

static void close_between(int low, int high)
{
    low = MAX(low, STDERR_FILENO);
    if (low + 1 < high)
        close_range((unsigned)low + 1, (unsigned)high - 1, 0);
}

/* A launcher sends its signals to a rank's process group, and waits for its children. */
__attribute__((noreturn)) static void become_collector(const struct job_collector_options *options)
{
    int low = MIN(options->listener, options->first_rank);
    int high = MAX(options->listener, options->first_rank);
    struct cpu_mask everywhere;

    if (setsid() < 0 || fork())
        _exit(EXIT_FINE);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    /* MPICH's launcher learns of a rank's death only when all copies of its socket are closed. */
    close_between(STDERR_FILENO, low);
    close_between(low, high);
    close_between(high, INT_MAX);
    /* The launcher has bound it to the rank's CPU. The cpuset still holds. */
    memset(&everywhere, 0xff, sizeof(everywhere));
    cpu_mask_set_affinity(0, &everywhere);
    exit(job_collect(options) ? EXIT_FAILED : EXIT_FINE);
}

static void start_collector_if_first(const char *name, uid_t rank_uid,
                                     const struct trace_options *trace,
                                     const struct outputs_options *outputs)
{
    struct sockaddr_un address;
    socklen_t length = mpi_link_address(name, &address);
    const struct job_collector_options options = {
        trace, outputs, socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
        pidfd_open(getpid(), 0), rank_uid};
    pid_t pid = -1;

    if (options.listener >= 0 && !bind(options.listener, (struct sockaddr *)&address, length) &&
        !listen(options.listener, SOMAXCONN))
        pid = fork();
    if (!pid)
        become_collector(&options);
    if (pid > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    else if (errno != EADDRINUSE)
        log_warning("cannot start this node's collector: %s", strerror(errno));
    close(options.listener);
    close(options.first_rank);
}

int job_launch(const struct trace_options *options, const struct outputs_options *outputs)
{
    struct child_options command = options->process;
    char own_user[16];
    char name[32];
    char link[sizeof(name) + sizeof(MPI_LINK_VARIABLE) + 2];

    snprintf(own_user, sizeof(own_user), "%u", geteuid());
    if (!command.user && getenv("SUDO_UID") && !is_under_sudo())
        command.user = own_user;
    snprintf(name, sizeof(name), "whylat-mpi-%016" PRIx64, node_key());
    snprintf(link, sizeof(link), MPI_LINK_VARIABLE "=%s%s", outputs->budgets.count ? "!" : "",
             name);
    if (preload_variable("mpi", &command.variables[0])) {
        log_warning("the job runs without whylat");
    } else {
        command.variables[1] = link;
        start_collector_if_first(name, child_user_id(command.user), options, outputs);
    }
    if (child_prepare(&command))
        return STATUS_CANNOT_RUN;
    execvp(command.argv[0], command.argv);
    int error = errno;

    log_error("cannot run '%s': %s", command.argv[0], strerror(error));
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}
