#include "commands/watch/metrics_server.h"

#include <errno.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "host/own_cost.h"
#include "host/small_file.h"
#include "host/tcp.h"

#define MAX_CONNECTIONS 32U
#define IDLE_SECONDS 10U
#define PROMETHEUS_HEADER "X-Prometheus-Scrape-Timeout-Seconds"
#define CONNECTION_BYTES ((size_t)16 << 10)

struct metrics_server {
    struct MHD_Daemon *daemon;
};

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status,
                             struct MHD_Response *response)
{
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static struct MHD_Response *fixed_text(const char *text)
{
    return MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT);
}

/* Room for Prometheus servers to stay connected between scrapes, and for others to come in. */
static void keep_open(struct MHD_Connection *connection)
{
    struct MHD_Daemon *daemon =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_DAEMON)->daemon;
    unsigned open =
        MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections;

    if (open <= MAX_CONNECTIONS / 2)
        MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT,
                                  (unsigned)(SCRAPERS_PATIENCE_NS / NS_PER_SECOND));
}

/*
 * Prometheus is known by its connection, so two on one host or behind one proxy are two. Others
 * often connect anew for each scrape, and are known by their address and program.
 */
static struct scrape identify(struct MHD_Connection *connection)
{
    const struct sockaddr *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    const char *agent =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_USER_AGENT);
    bool is_prometheus =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, PROMETHEUS_HEADER);
    struct sockaddr_storage address = {0};
    char name[256];

    memcpy(&address, client,
           client->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6));
    snprintf(name, sizeof(name), "%s %u %s", tcp_name_of(&address).text,
             is_prometheus ? tcp_port_of(&address) : 0, agent ?: "");
    if (is_prometheus)
        keep_open(connection);
    return (struct scrape){hash_bytes(name, strlen(name)) | 1, clock_now_ns(), is_prometheus};
}

static struct MHD_Response *current_metrics(struct metrics *metrics, const struct scrape *scrape)
{
    int64_t bpf_statistics = 0;
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);

    if (!out)
        return NULL;
    small_file_number(&bpf_statistics, "/proc/sys/kernel/bpf_stats_enabled");
    if (bpf_statistics)
        metrics_set(metrics, METRIC_BPF_TIME, NO_LABELS, own_bpf_run_ns());
    metrics_set(metrics, METRIC_CPU_TIME, NO_LABELS, clock_read_ns(CLOCK_PROCESS_CPUTIME_ID));
    metrics_set(metrics, METRIC_MEMORY, NO_LABELS, own_resident_bytes());
    metrics_write(metrics, scrape, out);
    struct MHD_Response *response =
        fclose(out) ? NULL : MHD_create_response_from_buffer(length, text, MHD_RESPMEM_MUST_FREE);
    if (!response)
        free(text);
    return response;
}

static enum MHD_Result answer(void *metrics, struct MHD_Connection *connection, const char *url,
                              const char *method, UNUSED const char *version,
                              UNUSED const char *upload, size_t *upload_size, void **state)
{
    if (!text_equal(method, MHD_HTTP_METHOD_GET) && !text_equal(method, MHD_HTTP_METHOD_HEAD))
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, fixed_text("only GET\n"));
    if (!text_equal(url, "/metrics"))
        return reply(connection, MHD_HTTP_NOT_FOUND, fixed_text("whylat serves /metrics\n"));
    /* An answer before the request has been read to its end would close the connection. */
    if (!*state || *upload_size) {
        *state = connection;
        *upload_size = 0;
        return MHD_YES;
    }
    const struct scrape scrape = identify(connection);

    return reply(connection, MHD_HTTP_OK, current_metrics(metrics, &scrape));
}

static struct MHD_Daemon *start_daemon(int listener, struct metrics *metrics)
{
    sigset_t all;
    sigset_t before;

    /* Signals are for the collector, and its thread inherits this mask. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, metrics,
                         MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
                         MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
                         MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return daemon;
}

int metrics_server_start(const char *address, uint16_t port, struct metrics *metrics,
                         struct metrics_server **started)
{
    struct sockaddr_storage bound = {0};
    struct failure failure = {0};
    int listener = tcp_listen(address, port, &failure);

    if (listener < 0)
        return log_failure(listener, "cannot serve metrics on %s:%u: %s", address ?: "", port,
                           listener == -EADDRINUSE ? "the port is taken; give --listen another"
                                                   : failure.text);
    getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){sizeof(bound)});
    struct metrics_server *server = calloc(1, sizeof(*server));
    if (server)
        server->daemon = start_daemon(listener, metrics);
    if (!server || !server->daemon) {
        int error = errno ? -errno : -ENOMEM;

        free(server);
        close(listener);
        return log_failure(error, "cannot start the thread that serves metrics: %s",
                           strerror(-error));
    }
    log_info(bound.ss_family == AF_INET6 ? "metrics at http://[%s]:%u/metrics"
                                         : "metrics at http://%s:%u/metrics",
             tcp_name_of(&bound).text, tcp_port_of(&bound));
    *started = server;
    return 0;
}

void metrics_server_stop(struct metrics_server *server)
{
    if (server)
        MHD_stop_daemon(server->daemon);
    free(server);
}
