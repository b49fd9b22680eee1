/*
 * Process 1 of a guest: starts and signals commands for tests/rig/channel.py over a virtio serial
 * port. It has no timers, so it never wakes while a quiet command measures.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum frame_type {
    FRAME_SPAWN, /* the folder, `value` variables and the arguments, each ending in a NUL */
    FRAME_KILL,  /* signal `value` for `pid`, which is negative for a group */
    FRAME_READY,
    FRAME_STARTED,
    FRAME_OUTPUT, /* bytes that `pid` wrote to descriptor `value` */
    FRAME_EXITED, /* `value` is the wait status */
};

struct frame {
    int32_t type;
    int32_t pid;
    int32_t value;
    uint32_t length;
};

enum {
    PORT,
    CHILD_EXITS,
    FIRST_PIPE,
    MAX_WATCHED = 512,
    MAX_ARGUMENTS = 4096,
    CHUNK = 32768,
};

struct agent {
    struct pollfd watched[MAX_WATCHED];
    struct frame pipe_headers[MAX_WATCHED];
    int watched_count;
};

static void read_all(int fd, void *buffer, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = read(fd, (char *)buffer + done, length - done);
        if (count <= 0)
            err(1, "read from the host");
        done += count;
    }
}

static void write_all(int fd, const void *buffer, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = write(fd, (const char *)buffer + done, length - done);
        if (count <= 0)
            err(1, "write to the host");
        done += count;
    }
}

static void send_frame(struct agent *agent, struct frame frame, const char *payload)
{
    write_all(agent->watched[PORT].fd, &frame, sizeof(frame));
    write_all(agent->watched[PORT].fd, payload, frame.length);
}

/* Returns the pipe's writing end. */
static int watch_new_pipe(struct agent *agent)
{
    int ends[2];
    if (agent->watched_count == MAX_WATCHED || pipe2(ends, O_CLOEXEC))
        errx(1, "too many commands at once");
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    agent->watched[agent->watched_count++] = (struct pollfd){.fd = ends[0], .events = POLLIN};
    return ends[1];
}

static void undo_agent_settings(void)
{
    cpu_set_t every_cpu;
    memset(&every_cpu, 0xff, sizeof(every_cpu));
    sched_setaffinity(0, sizeof(every_cpu), &every_cpu);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void execute(const struct frame *request, char *payload)
{
    if (chdir(payload))
        err(126, "%s", payload);
    char *argv[MAX_ARGUMENTS + 1] = {0};
    int argc = 0;
    int variables = request->value;
    for (char *word = strchr(payload, 0) + 1; word < payload + request->length;
         word = strchr(word, 0) + 1) {
        if (variables-- > 0)
            putenv(word);
        else if (argc < MAX_ARGUMENTS)
            argv[argc++] = word;
        else
            errx(126, "too many arguments");
    }
    if (!argc)
        errx(126, "no command");
    execvp(argv[0], argv);
    err(127, "%s", argv[0]);
}

static void spawn(struct agent *agent, const struct frame *request, char *payload)
{
    int first = agent->watched_count;
    int outputs[2];
    for (int i = 0; i < 2; i++)
        outputs[i] = watch_new_pipe(agent);
    /* Like the host's Popen, answer only once the child has become the command. */
    int executed[2];
    if (pipe2(executed, O_CLOEXEC))
        err(1, "pipe");
    pid_t pid = fork();
    if (pid < 0)
        err(1, "fork");
    if (pid == 0) {
        setsid();
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(outputs[0], STDOUT_FILENO);
        dup2(outputs[1], STDERR_FILENO);
        undo_agent_settings();
        execute(request, payload);
    }
    close(executed[1]);
    poll(&(struct pollfd){.fd = executed[0]}, 1, -1);
    close(executed[0]);
    for (int i = 0; i < 2; i++) {
        close(outputs[i]);
        agent->pipe_headers[first + i] =
            (struct frame){.type = FRAME_OUTPUT, .pid = pid, .value = STDOUT_FILENO + i};
    }
    send_frame(agent, (struct frame){.type = FRAME_STARTED, .pid = pid}, NULL);
}

static void serve_request(struct agent *agent)
{
    struct frame request;
    read_all(agent->watched[PORT].fd, &request, sizeof(request));
    char *payload = calloc(request.length + 1, 1);
    if (!payload)
        err(1, "a request of %u bytes", request.length);
    read_all(agent->watched[PORT].fd, payload, request.length);
    if (request.type == FRAME_SPAWN)
        spawn(agent, &request, payload);
    else
        kill(request.pid, request.value);
    free(payload);
}

/* Takes at most a full pipe from each command, so that none can hold the agent. */
static void forward_output(struct agent *agent)
{
    for (int i = agent->watched_count - 1; i >= FIRST_PIPE; i--) {
        char buffer[2 * CHUNK];
        ssize_t count = read(agent->watched[i].fd, buffer, sizeof(buffer));
        if (count > 0) {
            agent->pipe_headers[i].length = count;
            send_frame(agent, agent->pipe_headers[i], buffer);
        } else if (count == 0) {
            close(agent->watched[i].fd);
            int last = --agent->watched_count;
            agent->watched[i] = agent->watched[last];
            agent->pipe_headers[i] = agent->pipe_headers[last];
        }
    }
}

static void report_exits(struct agent *agent)
{
    struct signalfd_siginfo info;
    read_all(agent->watched[CHILD_EXITS].fd, &info, sizeof(info));
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        forward_output(agent);
        send_frame(agent, (struct frame){.type = FRAME_EXITED, .pid = pid, .value = status}, NULL);
    }
}

/* The port appears a moment after its driver has loaded. */
static int open_port(void)
{
    glob_t found;
    while (glob("/dev/vport*", 0, NULL, &found))
        usleep(10000);
    int port = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
    if (port < 0)
        err(1, "%s", found.gl_pathv[0]);
    globfree(&found);
    return port;
}

static int watch_child_exits(void)
{
    sigset_t exits;
    sigemptyset(&exits);
    sigaddset(&exits, SIGCHLD);
    sigprocmask(SIG_BLOCK, &exits, NULL);
    return signalfd(-1, &exits, SFD_CLOEXEC);
}

/* Keeps off the CPUs that tests measure, and can end a real-time hog. */
static void take_first_cpu(void)
{
    cpu_set_t first;
    CPU_ZERO(&first);
    CPU_SET(0, &first);
    sched_setaffinity(0, sizeof(first), &first);
    sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
                       &(struct sched_param){.sched_priority = 99});
}

int main(void)
{
    struct agent agent = {.watched_count = FIRST_PIPE};
    agent.watched[PORT] = (struct pollfd){.fd = open_port(), .events = POLLIN};
    agent.watched[CHILD_EXITS] = (struct pollfd){.fd = watch_child_exits(), .events = POLLIN};
    take_first_cpu();
    send_frame(&agent, (struct frame){.type = FRAME_READY}, NULL);
    for (;;) {
        if (poll(agent.watched, agent.watched_count, -1) < 0 && errno != EINTR)
            err(1, "poll");
        forward_output(&agent);
        if (agent.watched[CHILD_EXITS].revents)
            report_exits(&agent);
        if (agent.watched[PORT].revents)
            serve_request(&agent);
    }
}
