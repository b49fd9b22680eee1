#include "commands/mesh/launched.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "flags/commands.h"
#include "host/stop_signal.h"
#include "host/tcp.h"
#include "measure/serve/serve.h"

#define MEETING_S 60
#define LEAVING_S 10
#define CARD_BYTES 512

static int exit_status;

__attribute__((noreturn)) static void become_server(const struct run_options *run, int listener)
{
    struct serve_options server = {
        .settings = run->settings, .trace = run->trace, .tracer = run->tracer};
    struct cpu_mask everywhere;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* The launcher has bound the rank to one CPU, and the collector wants another. */
    memset(&everywhere, 0xff, sizeof(everywhere));
    cpu_mask_set_affinity(0, &everywhere);
    /* What goes wrong is in the report, and thousands of servers would bury that. */
    log_set_quiet(!log_is_verbose());
    _exit(tls_key_of_token(run->settings.token, &server.key) || serve(&server, listener)
              ? EXIT_FAILED
              : EXIT_FINE);
}

/* A card is "HOST:PORT", and that of rank 0 also has " TOKEN". */
static int take_token(struct loop_flags *flags)
{
    uint64_t end_ns = clock_now_ns() + MEETING_S * NS_PER_SECOND;
    char card[CARD_BYTES];

    if (launcher_look_up(0, end_ns, card, sizeof(card)) || !strchr(card, ' '))
        return log_failure(-ETIMEDOUT,
                           "rank 0 did not come within %d s; every rank must run 'whylat mesh'",
                           MEETING_S);
    text_copy(flags->token, sizeof(flags->token), strchr(card, ' ') + 1);
    flags->run.settings.token = flags->token;
    return 0;
}

static int start_server(struct launched *launched, const struct loop_flags *flags)
{
    struct failure failure = {0};
    struct sockaddr_storage bound = {0};
    char host[HOST_NAME_BYTES] = "";
    char card[CARD_BYTES];
    int listener = tcp_listen(NULL, 0, &failure);

    if (failure_log(&failure))
        return failure.error;
    tcp_addresses(listener, &bound, NULL);
    gethostname(host, sizeof(host) - 1);
    snprintf(card, sizeof(card), "%s:%u %s", host, tcp_port_of(&bound),
             launched->launcher.rank ? "" : flags->token);
    launched->server = fork();
    if (!launched->server)
        become_server(&flags->run, listener);
    close(listener);
    return launched->server < 0
               ? log_failure(-errno, "cannot start the server: %s", strerror(errno))
               : launcher_publish(card);
}

/* A rank that does not come is a host that cannot be reached. */
static int list_hosts(const struct launcher *launcher, struct host_list *hosts)
{
    uint64_t end_ns = clock_now_ns() + MEETING_S * NS_PER_SECOND;
    struct failure failure = {0};
    char card[CARD_BYTES];

    for (uint32_t rank = 0; rank < launcher->size && !failure.error; rank++) {
        if (launcher_look_up(rank, end_ns, card, sizeof(card))) {
            struct listed_host absent = {.is_absent = true};

            snprintf(absent.name, sizeof(absent.name), "rank %u", rank);
            failure_check(&failure, vector_push(hosts, absent), "list the hosts");
            continue;
        }
        card[strcspn(card, " ")] = '\0';
        host_list_parse(hosts, card, &failure);
    }
    return failure_log(&failure);
}

int launched_join(struct launched *launched, struct loop_flags *flags, struct host_list *hosts)
{
    int error = launcher_open(&launched->launcher);

    if (!error && launched->launcher.size < 2)
        error = log_failure(-EINVAL, "a mesh needs at least two hosts; start one rank on each");
    error = error ?: launched->launcher.rank ? take_token(flags) : loop_flags_make_token(flags);
    error = error ?: start_server(launched, flags);
    return error || launched->launcher.rank ? error : list_hosts(&launched->launcher, hosts);
}

/* A failure makes the launcher end the ranks that are left. */
static void give_up(int number UNUSED)
{
    _exit(exit_status ?: EXIT_FAILED);
}

void launched_leave(const struct launched *launched, int status)
{
    exit_status = status;
    signal(SIGALRM, give_up);
    signal(SIGTERM, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    if (!launched->launcher.rank)
        alarm(LEAVING_S);
    launcher_close();
    kill(launched->server, SIGKILL);
    waitpid(launched->server, NULL, 0);
}
