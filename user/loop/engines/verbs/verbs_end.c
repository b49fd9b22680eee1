#include "loop/engines/verbs/verbs_end.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

void verbs_end_init(struct verbs_end *end, struct engine *engine, const struct run_settings *run,
                    bool is_server)
{
    end->run = run;
    end->is_server = is_server;
    end->traffic.endpoint = end->cm.endpoint = &end->endpoint;
    end->endpoint = (struct verbs_endpoint){
        .engine = engine,
        .settings = verbs_settings_of(run),
        .operation = run->operation,
        .message_limit = run->operation == OPERATION_ATOMIC ? RUN_ATOMIC_BYTES : run->last_bytes,
        .is_passive = is_server && verbs_is_one_sided(run->operation),
    };
}

int verbs_end_suit_port(struct verbs_end *end)
{
    struct verbs_endpoint *endpoint = &end->endpoint;
    const struct verbs_port *port = &endpoint->port;
    int *connection = &endpoint->settings.parameters[VERBS_CONNECTION];

    if (port->fabric == RDMA_FABRIC_EFA && *connection == VERBS_UNSET)
        *connection = CONNECTION_SRD;
    if (port->fabric == RDMA_FABRIC_EFA && !verbs_is_datagram(endpoint))
        return failure_set(&endpoint->engine->failure, -EOPNOTSUPP,
                           "%s is an EFA device, which has only SRD and UD; leave out -c",
                           port->device);
    if (port->fabric != RDMA_FABRIC_EFA && *connection == CONNECTION_SRD)
        return failure_set(&endpoint->engine->failure, -EOPNOTSUPP,
                           "only EFA has SRD, and %s is %s; leave out -c", port->device,
                           rdma_fabric_name(port->fabric));
    if (port->fabric == RDMA_FABRIC_IWARP && verbs_connection(endpoint) != CONNECTION_RC)
        return failure_set(&endpoint->engine->failure, -EOPNOTSUPP,
                           "%s is an iWARP device, which has only RC; leave out -c", port->device);
    const char *conflict = verbs_settings_conflict(&endpoint->settings, endpoint->operation);

    return conflict ? failure_set(&endpoint->engine->failure, -EINVAL, "%s", conflict) : 0;
}

static void summarize(const struct verbs_end *end, char *out, size_t size)
{
    const struct verbs_endpoint *endpoint = &end->endpoint;
    const struct verbs_port *port = &endpoint->port;
    char inlining[32] = "";
    char route[160];

    if (!verbs_is_one_sided(endpoint->operation))
        snprintf(inlining, sizeof(inlining), "  inline %u", endpoint->inline_bytes);
    if (verbs_end_uses_cm(end))
        snprintf(route, sizeof(route), "rdma_cm");
    else if (endpoint->address.uses_gid)
        snprintf(route, sizeof(route), "GID %s", rdma_gid_describe(&port->gid).text);
    else
        snprintf(route, sizeof(route), "LID %" PRIu64, endpoint->address.lid);
    snprintf(out, size, "%.40s:%d  %s %s%s  MTU %" PRIu64 "  %.72s%s", port->device, port->number,
             connection_names[verbs_parameter(&endpoint->settings, VERBS_CONNECTION)],
             operation_names[endpoint->operation], inlining, endpoint->address.mtu_bytes, route,
             endpoint->channel ? "  events" : "");
}

/* As the device has them, which under rdma_cm is not as they were asked for. */
static void add_path_facts(const struct verbs_endpoint *endpoint)
{
    struct ibv_qp_attr attributes;

    if (verbs_is_datagram(endpoint) || endpoint->port.fabric == RDMA_FABRIC_IWARP ||
        ibv_query_qp(endpoint->qp, &attributes, IBV_QP_AV | IBV_QP_TIMEOUT,
                     &(struct ibv_qp_init_attr){0}))
        return;
    engine_add_fact(endpoint->engine, "service_level", "%u", attributes.ah_attr.sl);
    engine_add_fact(endpoint->engine, "traffic_class", "%u", attributes.ah_attr.grh.traffic_class);
    if (endpoint->qp->qp_type == IBV_QPT_RC)
        engine_add_fact(endpoint->engine, "qp_timeout", "%u", attributes.timeout);
}

static void add_facts(const struct verbs_end *end)
{
    const struct verbs_endpoint *endpoint = &end->endpoint;
    const struct verbs_settings *settings = &endpoint->settings;
    const struct verbs_port *port = &endpoint->port;
    struct engine *engine = endpoint->engine;

    engine_add_fact(engine, "device", "%s:%d", port->device, port->number);
    engine_add_fact(engine, "driver", "%s", port->driver);
    engine_add_fact(engine, "link_type", "%s", rdma_fabric_name(port->fabric));
    engine_add_fact(engine, "connection", "%s",
                    connection_names[verbs_parameter(settings, VERBS_CONNECTION)]);
    engine_add_fact(engine, "mtu", "%" PRIu64, endpoint->address.mtu_bytes);
    engine_add_fact(engine, "inline", "%u", endpoint->inline_bytes);
    if (endpoint->address.uses_gid && port->fabric != RDMA_FABRIC_IWARP)
        engine_add_fact(engine, "gid", "%s", rdma_gid_describe(&port->gid).text);
    engine_add_fact(engine, "rdma_cm", "%s", verbs_end_uses_cm(end) ? "yes" : "no");
    engine_add_fact(engine, "events", "%s", endpoint->channel ? "yes" : "no");
    if (endpoint->channel) {
        engine_add_fact(engine, "completion_vector", "%d", endpoint->completion_vector);
        engine_add_fact(engine, "completion_timestamps", "%s", endpoint->clock.cq ? "yes" : "no");
    }
    engine_add_fact(engine, "relaxed_ordering", "%s",
                    verbs_relaxes_ordering(endpoint) ? "yes" : "no");
    add_path_facts(endpoint);
    if (endpoint->operation == OPERATION_ATOMIC)
        engine_add_fact(engine, "atomic_type", "%s",
                        atomic_type_names[verbs_parameter(settings, VERBS_ATOMIC_TYPE)]);
    if (endpoint->operation == OPERATION_WRITE)
        engine_add_fact(engine, "data_in_order", "%s",
                        ibv_query_qp_data_in_order(endpoint->qp, IBV_WR_RDMA_WRITE, 0)
                            ? "guaranteed"
                            : "not guaranteed");
}

int verbs_end_describe(struct verbs_end *end)
{
    struct verbs_endpoint *endpoint = &end->endpoint;
    struct engine_info *info = &endpoint->engine->info;
    uint64_t mtu_bytes = endpoint->address.mtu_bytes;

    if (verbs_connection(endpoint) == CONNECTION_SRD) {
        if (end->run->first_bytes > endpoint->message_limit)
            return failure_set(&endpoint->engine->failure, -EMSGSIZE,
                               "%s carries messages of up to %" PRIu64 " bytes; give a smaller -s",
                               endpoint->port.device, endpoint->message_limit);
        info->message_limit = endpoint->message_limit;
    } else if (verbs_is_datagram(endpoint)) {
        if (end->run->first_bytes > mtu_bytes)
            return failure_set(&endpoint->engine->failure, -EMSGSIZE,
                               "a UD message must fit the path's MTU of %" PRIu64
                               " bytes; give a smaller -s, or leave out -c",
                               mtu_bytes);
        info->message_limit = endpoint->message_limit = MIN(endpoint->message_limit, mtu_bytes);
    }
    text_copy(info->device, sizeof(info->device), endpoint->port.device);
    info->port = endpoint->port.number;
    info->operation = endpoint->operation;
    info->shape = verbs_is_one_sided(endpoint->operation) ? SHAPE_ONE_SIDED : SHAPE_PING_PONG;
    info->flags = SERIES_VERBS | (endpoint->port.software ? SERIES_SOFT_TRANSPORT : 0) |
                  (endpoint->channel ? SERIES_SLEEPS : 0) |
                  (endpoint->clock.cq ? SERIES_TIMESTAMPS : 0);
    summarize(end, info->summary, sizeof(info->summary));
    add_facts(end);
    return 0;
}

int verbs_end_post(struct engine *engine)
{
    return verbs_traffic_post(&((struct verbs_end *)engine->state)->traffic);
}

int verbs_end_shadow(struct engine *engine)
{
    return verbs_traffic_shadow(&((struct verbs_end *)engine->state)->traffic);
}

int verbs_end_poll(struct engine *engine)
{
    struct verbs_end *end = engine->state;

    return unlikely(end->endpoint.is_passive) ? 0 : verbs_traffic_poll(&end->traffic);
}
