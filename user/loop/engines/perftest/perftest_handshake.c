#include "loop/engines/perftest/perftest_handshake.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/format.h"
#include "base/text.h"
#include "host/tcp.h"
#include "loop/engines/verbs/verbs_connect.h"

#define CACHE_LINE_BYTES 64
#define RECONNECT_PAUSE_NS (20 * NS_PER_MS)

static int fail_exchange(const struct perftest_link *link, int error, const char *what)
{
    const char *program = perftest_program(link->run->operation);

    if (error == -ETIMEDOUT)
        return failure_replace(
            &link->engine->failure, error,
            "the peer did not send its %s within %s; check that it is %s, with the "
            "same -n or -D, -s or -a, and -R",
            what, format_duration(link->run->timeout_ns).text, program);
    if (error == -EPROTO)
        return failure_replace(
            &link->engine->failure, error,
            "the peer sent something else in place of its %s; check that it is %s, "
            "with one queue pair and without --dont_xchg_versions",
            what, program);
    return failure_replace(
        &link->engine->failure, error,
        "the peer hung up before it sent its %s, and its own output may say why; "
        "check that it is %s, with the same -s, -c and -R, and a GID (-x) of the "
        "same kind",
        what, program);
}

static int exchange(struct perftest_link *link, const void *ours, void *theirs, size_t length,
                    const char *what)
{
    int error = link->run->listens ? 0 : perftest_link_send(link, ours, length);

    if (!error)
        error = perftest_link_receive(link, theirs, length);
    if (!error && link->run->listens)
        error = perftest_link_send(link, ours, length);
    return error ? fail_exchange(link, error, what) : 0;
}

static int exchange_versions(struct perftest_link *link)
{
    uint8_t version[PERFTEST_VERSION_BYTES + 1] = {0};
    const char *text = (const char *)version;
    int error = exchange(link, perftest_own_version, version, PERFTEST_VERSION_BYTES, "version");
    enum perftest_version verdict = perftest_version_judge(version);

    if (error == -ECONNRESET && !version[0] && !link->run->listens)
        return failure_replace(
            &link->engine->failure, error,
            "the server on port %u hung up without a word, as no perftest does; if "
            "it is 'whylat serve', leave out --perftest",
            link->run->port);
    /* Another program may say less than a version's worth. */
    if (error && (!version[0] || verdict < PERFTEST_IS_WHYLAT))
        return error;
    switch (verdict) {
    case PERFTEST_COMPATIBLE:
        link->cm_form = perftest_keys_binary_form(version);
        engine_add_fact(link->engine, "perftest_version", "%s", PRINTABLE(text));
        return 0;
    case PERFTEST_IS_WHYLAT:
        return failure_replace(
            &link->engine->failure, -EPROTO,
            "the peer is whylat, not perftest; leave out --perftest, and both ends "
            "are explained");
    case PERFTEST_IS_FOREIGN:
        return failure_replace(
            &link->engine->failure, -EPROTO,
            "the peer on port %u is not perftest: it said '%s'; check the address "
            "and -p",
            link->run->port, PRINTABLE(text));
    default:
        return failure_replace(
            &link->engine->failure, -EPROTONOSUPPORT,
            "the peer is perftest version %s, which %s; use 5.70 to 6.27, or 6.29 "
            "or later ('%s --version' tells)",
            PRINTABLE(text),
            verdict == PERFTEST_TOO_OLD ? "has an older handshake" : "works with no other version",
            perftest_program(link->run->operation));
    }
}

/* perftest lays its buffer out by the larger page and cache line; that is no concern of ours. */
static int exchange_sizes(struct perftest_link *link, uint64_t own_mtu_bytes, uint64_t *mtu_bytes)
{
    uint32_t ours[] = {htonl(getpagesize()), htonl(CACHE_LINE_BYTES)};
    uint8_t own_mtu[PERFTEST_MTU_BYTES];
    uint8_t mtu[PERFTEST_MTU_BYTES] = {0};
    int error = exchange(link, &ours[0], &(uint32_t){0}, sizeof(uint32_t), "page size");

    perftest_mtu_encode(own_mtu_bytes, own_mtu);
    if (!error)
        error = exchange(link, &ours[1], &(uint32_t){0}, sizeof(uint32_t), "cache line size");
    if (!error)
        error = exchange(link, own_mtu, mtu, sizeof(mtu), "MTU");
    *mtu_bytes = perftest_mtu_decode(mtu);
    return error || *mtu_bytes ? error : fail_exchange(link, -EPROTO, "MTU");
}

static enum perftest_keys_form own_form(const struct perftest_link *link,
                                        const struct verbs_end *end)
{
    if (link->uses_cm)
        return link->cm_form;
    return end->endpoint.address.uses_gid ? PERFTEST_KEYS_TEXT_WITH_GID : PERFTEST_KEYS_TEXT;
}

int perftest_send_keys(struct perftest_link *link, const struct verbs_end *end)
{
    struct perftest_keys keys = {end->endpoint.address, .outstanding_reads = 1};
    enum perftest_keys_form form = own_form(link, end);
    uint8_t bytes[PERFTEST_KEYS_MAX_BYTES];

    perftest_keys_encode(&keys, form, bytes);
    int error = perftest_link_send(link, bytes, perftest_keys_size(form));
    return error ? fail_exchange(link, error, "keys") : 0;
}

int perftest_receive_keys(struct perftest_link *link, struct verbs_end *end)
{
    enum perftest_keys_form form = link->uses_cm ? link->cm_form : PERFTEST_KEYS_TEXT;
    size_t received = perftest_keys_size(form);
    uint8_t bytes[PERFTEST_KEYS_MAX_BYTES];
    struct perftest_keys keys;
    int error = perftest_link_receive(link, bytes, received);

    if (!error && !link->uses_cm) {
        form = perftest_keys_text_form(bytes);
        error = perftest_link_receive(link, bytes + received, perftest_keys_size(form) - received);
    }
    if (!error)
        error = perftest_keys_decode(bytes, form, &keys);
    if (error)
        return fail_exchange(link, error, "keys");
    if (form != own_form(link, end))
        return failure_set(&link->engine->failure, -EPROTO,
                           "only one end uses a GID; give -x to both or to neither, and check "
                           "that both ports are of one kind; on EFA, give perftest -x 0");
    if (keys.outstanding_reads > 1 && !verbs_is_one_sided(link->run->operation))
        return failure_set(&link->engine->failure, -EPROTO,
                           "the peer is ib_read_lat or ib_atomic_lat, not %s; give this end the "
                           "same operation with --op",
                           perftest_program(link->run->operation));
    end->peer = keys.address;
    return 0;
}

int perftest_barrier(struct perftest_link *link, struct verbs_end *end)
{
    int error = link->run->listens ? 0 : perftest_send_keys(link, end);

    if (!error)
        error = perftest_receive_keys(link, end);
    return !error && link->run->listens ? perftest_send_keys(link, end) : error;
}

/* A stock server starts to listen only after the barrier, so the client may come too early. */
static int connect_through_cm(struct perftest_link *link, struct verbs_end *end)
{
    const struct run_settings *run = link->run;
    int error = run->listens ? verbs_cm_listen(&end->cm, &link->server_ip, run->port) : 0;

    if (!error)
        error = perftest_barrier(link, end);
    if (error)
        return error;
    uint64_t deadline_ns = clock_now_ns() + run->timeout_ns;
    if (run->listens)
        return verbs_cm_accept(&end->cm, 0, deadline_ns, run->timeout_ns);
    do {
        clock_sleep_ns(RECONNECT_PAUSE_NS);
        link->engine->failure = (struct failure){0};
        error = verbs_cm_connect(&end->cm, &link->server_ip, run->port, 0, deadline_ns);
    } while (error == -ECONNREFUSED && clock_now_ns() + 2 * RECONNECT_PAUSE_NS < deadline_ns);
    return error;
}

/* perftest takes an IPv4 GID unless it is given --ipv6, whatever its TCP connection has. */
static int open_for_tcp(const struct perftest_link *link, struct verbs_end *end)
{
    struct verbs_endpoint *endpoint = &end->endpoint;
    struct sockaddr_storage local = {0};
    struct sockaddr_storage peer = {0};
    struct in6_addr ips[2];
    struct verbs_hints hints = {0};

    tcp_addresses(link->fd, &local, &peer);
    if (local.ss_family == AF_INET || endpoint->settings.prefers_ipv6) {
        hints.local_ip = rdma_ip_of((struct sockaddr *)&local, &ips[0]);
        hints.peer_ip = rdma_ip_of((struct sockaddr *)&peer, &ips[1]);
    }
    int error = verbs_port_find(link->engine, &endpoint->settings, &hints, &endpoint->port);
    if (!error)
        error = verbs_end_suit_port(end);
    return error ? error : verbs_endpoint_open(endpoint, NULL);
}

int perftest_handshake(struct perftest_link *link, struct verbs_end *end)
{
    struct verbs_endpoint *endpoint = &end->endpoint;
    const struct verbs_endpoint *opened = link->uses_cm ? &link->control.endpoint : endpoint;
    uint64_t mtu_bytes = 0;
    int error = exchange_versions(link);

    if (!error && !link->uses_cm)
        error = open_for_tcp(link, end);
    if (!error)
        error = exchange_sizes(link, opened->address.mtu_bytes, &mtu_bytes);
    if (!error)
        error = link->uses_cm ? connect_through_cm(link, end) : perftest_barrier(link, end);
    if (!error && !link->uses_cm) {
        end->peer.mtu_bytes = mtu_bytes;
        end->peer.fabric = endpoint->port.fabric;
        error = verbs_connect(endpoint, &end->peer);
    }
    if (verbs_is_datagram(endpoint))
        endpoint->address.mtu_bytes = MIN(endpoint->address.mtu_bytes, mtu_bytes);
    /* ib_send_lat has one fewer here, and one before each size. */
    int barriers = (link->uses_cm ? 5 : 3) - (endpoint->operation == OPERATION_SEND);
    for (int i = 0; i < barriers && !error; i++)
        error = perftest_barrier(link, end);
    return error;
}
