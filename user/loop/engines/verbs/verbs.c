/* The verbs engine between two ends of whylat. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "loop/engine_table.h"
#include "loop/engines/perftest/perftest.h"
#include "loop/engines/verbs/verbs_connect.h"
#include "loop/engines/verbs/verbs_end.h"

static int decode_peer(struct verbs_end *end, const struct engine_address *encoded)
{
    const char *field = verbs_address_decode(encoded, &end->peer);

    return field ? verbs_refuse_address(end->endpoint.engine, field) : 0;
}

static int follow_initiator(struct verbs_end *end)
{
    struct verbs_endpoint *endpoint = &end->endpoint;

    for (int i = 0; i < VERBS_PARAMETER_COUNT; i++) {
        const struct verbs_parameter_info *info = &verbs_parameters[i];
        int *own = &endpoint->settings.parameters[i];
        int asked = end->peer.parameters[i];

        if (*own == VERBS_UNSET)
            *own = asked;
        else if (info->must_agree && *own != (asked == VERBS_UNSET ? info->fallback : asked))
            return failure_set(&endpoint->engine->failure, -EINVAL,
                               "the server and the client differ in %s; give both the same, or "
                               "give it to the client alone",
                               info->flag);
    }
    return 0;
}

static struct verbs_hints hints_of(const struct engine_options *options, struct in6_addr ips[2])
{
    return (struct verbs_hints){
        .local_ip = rdma_ip_of((const struct sockaddr *)&options->local_address, &ips[0]),
        .peer_ip = rdma_ip_of((const struct sockaddr *)&options->peer_address, &ips[1]),
    };
}

static int verbs_open(struct engine *engine, const struct engine_options *options)
{
    struct verbs_end *end = engine->state = calloc(1, sizeof(*end));
    struct in6_addr ips[2];
    struct verbs_hints hints = hints_of(options, ips);
    int error = 0;

    if (!end)
        return -ENOMEM;
    struct verbs_endpoint *endpoint = &end->endpoint;
    verbs_end_init(end, engine, options->settings, options->initiator);
    if (options->initiator) {
        hints.peer = &end->peer;
        error = decode_peer(end, options->initiator);
        if (!error)
            error = follow_initiator(end);
    }
    if (!error)
        error = verbs_port_find(engine, &endpoint->settings, &hints, &endpoint->port);
    if (error)
        return error;
    if (endpoint->port.fabric == RDMA_FABRIC_IWARP) /* it connects in no other way */
        endpoint->settings.parameters[VERBS_RDMA_CM] = 1;
    if (options->is_load && endpoint->port.fabric == RDMA_FABRIC_EFA)
        return failure_set(&engine->failure, -EOPNOTSUPP,
                           "the flow is RDMA writes, which whylat does not send on EFA; leave out "
                           "--load, and run fi_msg_bw beside the loop");
    error = verbs_end_suit_port(end);
    if (error)
        return error;
    error = verbs_end_uses_cm(end)
                ? verbs_cm_open_on_port(&end->cm, hints.local_ip, options->initiator)
                : verbs_endpoint_open(endpoint, NULL);
    verbs_address_encode(&endpoint->address, &engine->address);
    return error;
}

static const char *check_peer_buffer(const struct verbs_end *end)
{
    const struct verbs_endpoint *endpoint = &end->endpoint;

    if (endpoint->is_passive || endpoint->operation == OPERATION_SEND)
        return NULL;
    if (end->peer.buffer_bytes < endpoint->message_limit)
        return "buffer length";
    return endpoint->operation == OPERATION_ATOMIC && end->peer.buffer % RUN_ATOMIC_BYTES
               ? "buffer address"
               : NULL;
}

static int connect_through_cm(struct verbs_end *end)
{
    const struct verbs_address *peer = &end->peer;
    uint64_t timeout_ns = end->run->timeout_ns;
    uint64_t deadline_ns = clock_now_ns() + timeout_ns;
    const char *field = verbs_address_unroutable(peer, true);

    if (field)
        return verbs_refuse_address(end->endpoint.engine, field);
    int error = end->cm.listener
                    ? verbs_cm_accept(&end->cm, peer->cm_cookie, deadline_ns, timeout_ns)
                    : verbs_cm_connect(&end->cm, &peer->gid, peer->cm_port,
                                       end->endpoint.address.cm_cookie, deadline_ns);
    /* No route knows the MTU at the far end of a datagram. */
    if (verbs_is_datagram(&end->endpoint))
        end->endpoint.address.mtu_bytes = MIN(end->endpoint.address.mtu_bytes, peer->mtu_bytes);
    return error;
}

static int verbs_connect_peer(struct engine *engine, const struct engine_address *peer)
{
    struct verbs_end *end = engine->state;
    int error = decode_peer(end, peer);

    if (error)
        return error;
    const char *field = check_peer_buffer(end);
    if (field)
        return verbs_refuse_address(engine, field);
    error = verbs_end_uses_cm(end) ? connect_through_cm(end)
                                   : verbs_connect(&end->endpoint, &end->peer);
    return error ? error : verbs_end_describe(end);
}

static int verbs_begin(struct engine *engine, uint64_t message_bytes, uint64_t *exact_count UNUSED)
{
    struct verbs_end *end = engine->state;

    return verbs_traffic_begin(&end->traffic, &end->peer, message_bytes);
}

static uint64_t verbs_arrival_ns(struct engine *engine)
{
    return verbs_clock_completed_ns(&((struct verbs_end *)engine->state)->endpoint.clock);
}

static int verbs_flood(struct engine *engine, uint64_t *delivered_bytes)
{
    struct verbs_end *end = engine->state;

    if (!end->is_server)
        return verbs_traffic_flood(&end->traffic, delivered_bytes);
    clock_sleep_ns(ENGINE_MAX_SLEEP_MS * NS_PER_MS);
    return 0;
}

/* Writes on a reliable connection need nothing of the peer's CPU. */
static void verbs_choose_load(struct run_settings *run)
{
    struct verbs_settings settings = verbs_settings_of(run);

    settings.parameters[VERBS_CONNECTION] = settings.parameters[VERBS_EVENTS] = VERBS_UNSET;
    run->operation = OPERATION_WRITE;
    run->engine_settings.owner = &verbs_option_set;
    memcpy(run->engine_settings.bytes, &settings, sizeof(settings));
}

static int verbs_end_series(struct engine *engine, bool complete UNUSED)
{
    verbs_endpoint_note_events(&((struct verbs_end *)engine->state)->endpoint);
    return 0;
}

static void verbs_explain_silence(struct engine *engine)
{
    struct verbs_end *end = engine->state;
    enum connection connection = verbs_connection(&end->endpoint);

    if (!verbs_endpoint_check_port(&end->endpoint) &&
        (connection == CONNECTION_UC || connection == CONNECTION_UD))
        failure_set(&engine->failure, -ETIME,
                    "no message came: the peer is frozen, or a packet was lost, which %s never "
                    "sends again; leave out -c",
                    connection_names[connection]);
}

static void verbs_close(struct engine *engine)
{
    struct verbs_end *end = engine->state;

    if (end)
        verbs_cm_close(&end->cm);
    free(end);
}

static bool has_active_port(void)
{
    struct rdma_ports ports = {0};
    bool found = false;

    rdma_ports_read("", &ports);
    vector_for_each (port, &ports.list)
        found |= port->active;
    rdma_ports_free(&ports);
    return found;
}

/* Makes the choice that open will make. If that fails, open says why. */
static void verbs_prefer(const struct engine_options *options, struct engine_preference *preference)
{
    const struct verbs_settings settings = verbs_settings_of(options->settings);
    struct verbs_address peer;
    struct verbs_port port;
    struct in6_addr ips[2];
    struct verbs_hints hints = hints_of(options, ips);

    if (options->initiator && !verbs_address_decode(options->initiator, &peer))
        hints.peer = &peer;
    if (options->settings->perftest)
        hints.local_ip = perftest_local_ip(options->settings, &ips[0]);
    if (verbs_port_find(&(struct engine){0}, &settings, &hints, &port))
        return;
    preference->numa_node = port.numa_node;
    if (port.fabric == RDMA_FABRIC_EFA)
        preference->operation = OPERATION_SEND;
}

static const struct engine_ops ops = {
    .open = verbs_open,
    .connect = verbs_connect_peer,
    .begin = verbs_begin,
    .post = verbs_end_post,
    .shadow = verbs_end_shadow,
    .poll = verbs_end_poll,
    .arrival_ns = verbs_arrival_ns,
    .flood = verbs_flood,
    .end = verbs_end_series,
    .explain_silence = verbs_explain_silence,
    .close = verbs_close,
};

const struct engine_type engine_verbs = {
    .name = "verbs",
    .doc = "RDMA (the default)",
    .flags = ENGINE_HAS_OPERATIONS | ENGINE_HAS_SIZES,
    .ops = &ops,
    .perftest_ops = &perftest_ops,
    .options = &verbs_option_set,
    .is_ready = has_active_port,
    .prefer = verbs_prefer,
    .choose_load = verbs_choose_load,
};
