#include "loop/engines/verbs/verbs_cm.h"

#include <endian.h>
#include <errno.h>
#include <ifaddrs.h>
#include <poll.h>
#include <string.h>

#include "base/text.h"
#include "host/rdma_library.h"
#include "loop/engines/verbs/verbs_traffic.h"

#define RETRY_LIMIT 7
#define RESOLVE_MS 2000

static int fail(struct verbs_cm *cm, int error, const char *what)
{
    return failure_set(&cm->endpoint->engine->failure, error,
                       "rdma_cm cannot %s: %s; it needs the module rdma_ucm, and an IP address on "
                       "the RDMA port's network interface at both ends",
                       what, strerror(-error));
}

static struct sockaddr_storage socket_address(const struct in6_addr *ip, uint16_t port)
{
    struct sockaddr_in four = {AF_INET, htons(port), {ip->s6_addr32[3]}, {0}};
    struct sockaddr_in6 six = {AF_INET6, htons(port), 0, *ip, 0};
    struct sockaddr_storage address = {0};

    if (IN6_IS_ADDR_V4MAPPED(ip))
        memcpy(&address, &four, sizeof(four));
    else
        memcpy(&address, &six, sizeof(six));
    return address;
}

static int create_id(struct verbs_cm *cm, struct rdma_cm_id **id)
{
    const char *missing = rdma_library_missing(RDMA_CM_LIBRARY);

    if (missing)
        return failure_set(&cm->endpoint->engine->failure, -ELIBACC, "%s", missing);
    if (!cm->channel)
        cm->channel = rdma_create_event_channel();
    if (!cm->channel || rdma_create_id(cm->channel, id, NULL,
                                       verbs_is_datagram(cm->endpoint) ? RDMA_PS_UDP : RDMA_PS_TCP))
        return fail(cm, -errno, "start");
    return 0;
}

static void destroy_id(struct rdma_cm_id **id)
{
    if (*id)
        rdma_destroy_id(*id);
    *id = NULL;
}

/* Only those that were given: the system's defaults are part of what -R measures. */
static int set_options(struct verbs_cm *cm, struct rdma_cm_id *id)
{
    const int *given = cm->endpoint->settings.parameters;
    uint8_t tos = given[VERBS_TRAFFIC_CLASS];
    uint8_t timeout = given[VERBS_QP_TIMEOUT];

    if (given[VERBS_TRAFFIC_CLASS] != VERBS_UNSET &&
        rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof(tos)))
        return fail(cm, -errno, "set the traffic class");
    if (given[VERBS_QP_TIMEOUT] != VERBS_UNSET && !verbs_is_datagram(cm->endpoint) &&
        rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, sizeof(timeout)))
        return fail(cm, -errno, "set the timeout");
    return 0;
}

/* Returns 1, and leaves *id bound, if the address belongs to the endpoint's port. */
static int bind_if_on_port(struct verbs_cm *cm, struct rdma_cm_id **id, struct sockaddr *address)
{
    const struct verbs_port *port = &cm->endpoint->port;
    int error = create_id(cm, id);

    if (error)
        return error;
    if (!rdma_bind_addr(*id, address) && (*id)->verbs && (*id)->port_num == port->number &&
        text_equal(ibv_get_device_name((*id)->verbs->device), port->device))
        return 1;
    destroy_id(id);
    return 0;
}

/* A RoCE GID is an IP address. Elsewhere only the kernel knows which addresses are the port's. */
static int bind_to_port(struct verbs_cm *cm, struct rdma_cm_id **id,
                        const struct in6_addr *preferred, struct in6_addr *ip)
{
    const struct verbs_port *port = &cm->endpoint->port;
    struct ifaddrs *interfaces = NULL;
    int found = 0;

    if (getifaddrs(&interfaces))
        return fail(cm, -errno, "list this host's addresses");
    if (port->fabric == RDMA_FABRIC_ROCE)
        preferred = &port->gid.address;
    for (int pass = 0; pass < 2; pass++) {
        for (struct ifaddrs *entry = interfaces; entry && !found; entry = entry->ifa_next) {
            if (!rdma_ip_of(entry->ifa_addr, ip) || text_equal(entry->ifa_name, "lo"))
                continue;
            if (pass ? port->fabric != RDMA_FABRIC_ROCE
                     : preferred && IN6_ARE_ADDR_EQUAL(ip, preferred))
                found = bind_if_on_port(cm, id, entry->ifa_addr);
        }
    }
    freeifaddrs(interfaces);
    return found ? MIN(found, 0) : fail(cm, -EADDRNOTAVAIL, "find the port's address");
}

static int start_listening(struct verbs_cm *cm)
{
    int error = set_options(cm, cm->listener);

    return !error && rdma_listen(cm->listener, 1) ? fail(cm, -errno, "listen") : error;
}

int verbs_cm_open_on_port(struct verbs_cm *cm, const struct in6_addr *preferred, bool listens)
{
    struct rdma_cm_id **id = listens ? &cm->listener : &cm->id;
    struct in6_addr ip;
    int error = bind_to_port(cm, id, preferred, &ip);

    if (!*id)
        return error;
    error = verbs_endpoint_open(cm->endpoint, (*id)->verbs);
    if (error)
        return error;
    cm->endpoint->address.gid = ip;
    cm->endpoint->address.cm_port = ntohs(rdma_get_src_port(*id));
    return listens ? start_listening(cm) : 0;
}

int verbs_cm_listen(struct verbs_cm *cm, const struct in6_addr *ip, uint16_t port)
{
    struct sockaddr_storage address = socket_address(ip, port);
    int error = create_id(cm, &cm->listener);

    if (error)
        return error;
    if (!rdma_bind_addr(cm->listener, (struct sockaddr *)&address))
        return start_listening(cm);
    /* The kernel calls a taken port "not available" when either holder has bound all addresses. */
    error = errno == EADDRNOTAVAIL && !ip->s6_addr32[3] ? -EADDRINUSE : -errno;
    return failure_set(&cm->endpoint->engine->failure, error,
                       "rdma_cm cannot listen on port %u of %s: %s; choose another port with -p "
                       "('rdma resource show cm_id' lists those in use), or another address",
                       port, rdma_gid_address_text(ip).text, strerror(-error));
}

/* Copies the next event, with the first 8 bytes of a request's private data as `cookie`. */
static int next_event(struct verbs_cm *cm, uint64_t deadline_ns, struct rdma_cm_event *copy,
                      uint64_t *cookie)
{
    struct pollfd channel = {.fd = cm->channel->fd, .events = POLLIN};
    uint64_t now_ns = clock_now_ns();
    struct timespec limit = clock_timespec(SATURATING_SUB(deadline_ns, now_ns));
    struct rdma_cm_event *event = NULL;

    if (TEMP_FAILURE_RETRY(ppoll(&channel, 1, &limit, NULL)) <= 0)
        return -ETIMEDOUT;
    if (rdma_get_cm_event(cm->channel, &event))
        return errno ? -errno : -EIO;
    *copy = *event;
    *cookie = 0;
    if (event->param.conn.private_data_len >= sizeof(*cookie))
        memcpy(cookie, event->param.conn.private_data, sizeof(*cookie));
    rdma_ack_cm_event(event);
    return 0;
}

static int expect_event(struct verbs_cm *cm, enum rdma_cm_event_type type, uint64_t deadline_ns,
                        struct rdma_cm_event *event)
{
    int error = next_event(cm, deadline_ns, event, &(uint64_t){0});

    if (error || event->event == type)
        return error;
    /* A datagram port that nobody listens on is "unreachable", with a status that is no errno. */
    if (event->event == RDMA_CM_EVENT_REJECTED || event->status > 0)
        return -ECONNREFUSED;
    return event->status ? event->status : -ECONNABORTED;
}

/* The route has chosen the port, and on RoCE the GID. */
static int open_on_route(struct verbs_cm *cm)
{
    struct verbs_endpoint *endpoint = cm->endpoint;
    struct verbs_settings routed = verbs_settings_default();
    const struct verbs_settings *asked = &endpoint->settings;
    struct in6_addr ip;
    struct verbs_hints hints = {.local_ip = rdma_ip_of(rdma_get_local_addr(cm->id), &ip)};

    routed.device = ibv_get_device_name(cm->id->verbs->device);
    routed.port = cm->id->port_num;
    if ((asked->device && !text_equal(asked->device, routed.device)) ||
        (asked->port != VERBS_UNSET && asked->port != routed.port))
        return failure_set(&endpoint->engine->failure, -EXDEV,
                           "the route to the peer takes %s:%d, not the port of -d and -i; with -R, "
                           "name the server by its address on the port that you want",
                           routed.device, routed.port);
    int error = verbs_port_find(endpoint->engine, &routed, &hints, &endpoint->port);
    return error ? error : verbs_endpoint_open(endpoint, cm->id->verbs);
}

static int create_qp(struct verbs_cm *cm, struct rdma_conn_param *parameters)
{
    struct verbs_endpoint *endpoint = cm->endpoint;
    int error = endpoint->context ? 0 : open_on_route(cm);

    if (error)
        return error;
    struct ibv_qp_init_attr attributes = verbs_endpoint_qp_attributes(endpoint);
    if (rdma_create_qp(cm->id, endpoint->pd, &attributes))
        return verbs_endpoint_fail(endpoint, -errno, "create a queue pair");
    endpoint->qp = cm->id->qp;
    endpoint->address.qpn = endpoint->qp->qp_num;
    *parameters = (struct rdma_conn_param){
        .responder_resources = verbs_is_one_sided(endpoint->operation),
        .initiator_depth = verbs_is_one_sided(endpoint->operation),
        .retry_count = RETRY_LIMIT,
        .rnr_retry_count = RETRY_LIMIT,
        .qp_num = endpoint->qp->qp_num,
    };
    if (endpoint->receive_cq)
        error = verbs_endpoint_post_receives(
            endpoint, verbs_parameter(&endpoint->settings, VERBS_RECEIVE_DEPTH));
    return error ? verbs_endpoint_fail(endpoint, error, "post a receive") : 0;
}

static void drop_connection(struct verbs_cm *cm)
{
    if (cm->id && cm->id->qp) {
        rdma_disconnect(cm->id);
        rdma_destroy_qp(cm->id);
        cm->endpoint->qp = NULL;
    }
    destroy_id(&cm->id);
}

static void learn_mtu(struct verbs_cm *cm)
{
    const struct rdma_route *route = &cm->id->route;

    if (route->num_paths && verbs_is_mtu(verbs_mtu_bytes(route->path_rec->mtu & 7)))
        cm->endpoint->address.mtu_bytes = verbs_mtu_bytes(route->path_rec->mtu & 7);
}

/*
 * rdma_cm gives only the client a path for datagrams. The client sends one, with its queue pair's
 * number as immediate data, and the server answers along the way that it came. perftest does too.
 */
static int introduce_datagram_client(struct verbs_cm *cm, struct rdma_ud_param *server,
                                     uint64_t deadline_ns)
{
    struct verbs_endpoint *endpoint = cm->endpoint;
    struct verbs_traffic traffic = {.endpoint = endpoint};

    endpoint->peer_qpn = server->qp_num;
    endpoint->peer_qkey = server->qkey;
    endpoint->ah = ibv_create_ah(endpoint->pd, &server->ah_attr);
    if (!endpoint->ah)
        return verbs_endpoint_fail(endpoint, -errno, "create an address handle");
    int error = verbs_traffic_begin(&traffic, NULL, 1);
    traffic.request.opcode = IBV_WR_SEND_WITH_IMM;
    traffic.request.imm_data = htonl(endpoint->qp->qp_num);
    return error ? error : verbs_traffic_post_and_wait(&traffic, deadline_ns);
}

static int meet_datagram_client(struct verbs_cm *cm, uint64_t deadline_ns)
{
    struct verbs_endpoint *endpoint = cm->endpoint;
    struct ibv_wc completion;
    int polled = 0;

    while (!(polled = ibv_poll_cq(endpoint->receive_cq, 1, &completion))) {
        if (clock_now_ns() > deadline_ns)
            return -ETIMEDOUT;
        clock_sleep_ns(NS_PER_MS);
    }
    if (polled < 0 || completion.status != IBV_WC_SUCCESS)
        return -EPROTO;
    endpoint->peer_qpn = completion.src_qp;
    endpoint->peer_qkey = RDMA_UDP_QKEY;
    endpoint->ah = ibv_create_ah_from_wc(
        endpoint->pd, &completion, (struct ibv_grh *)endpoint->target.bytes, cm->id->port_num);
    return endpoint->ah ? verbs_endpoint_post_receives(endpoint, 1) : -errno;
}

static int find_route(struct verbs_cm *cm, const struct in6_addr *ip, uint16_t port,
                      uint64_t deadline_ns)
{
    struct sockaddr_storage server = socket_address(ip, port);
    struct rdma_cm_event event = {0};

    if (IN6_IS_ADDR_LINKLOCAL(ip))
        ((struct sockaddr_in6 *)&server)->sin6_scope_id = cm->id->route.addr.src_sin6.sin6_scope_id;
    if (rdma_resolve_addr(cm->id, NULL, (struct sockaddr *)&server, RESOLVE_MS))
        return -errno;
    int error = expect_event(cm, RDMA_CM_EVENT_ADDR_RESOLVED, deadline_ns, &event);
    if (!error && rdma_resolve_route(cm->id, RESOLVE_MS))
        return -errno;
    return error ? error : expect_event(cm, RDMA_CM_EVENT_ROUTE_RESOLVED, deadline_ns, &event);
}

int verbs_cm_connect(struct verbs_cm *cm, const struct in6_addr *ip, uint16_t port, uint64_t cookie,
                     uint64_t deadline_ns)
{
    uint64_t private_data = htobe64(cookie);
    struct rdma_conn_param parameters;
    struct rdma_cm_event event = {0};
    int error = cm->id ? 0 : create_id(cm, &cm->id);

    if (!error)
        error = set_options(cm, cm->id);
    if (error)
        return error;
    error = find_route(cm, ip, port, deadline_ns);
    if (error)
        return fail(cm, error, "find a route to the server");
    error = create_qp(cm, &parameters);
    if (error)
        return error;
    parameters.private_data = &private_data;
    parameters.private_data_len = cookie ? sizeof(private_data) : 0;
    error = rdma_connect(cm->id, &parameters)
                ? -errno
                : expect_event(cm, RDMA_CM_EVENT_ESTABLISHED, deadline_ns, &event);
    if (error) {
        drop_connection(cm);
        return failure_set(&cm->endpoint->engine->failure, error,
                           "rdma_cm cannot connect to port %u of %s: %s; start the server there "
                           "with -R and the same -p and -c",
                           port, rdma_gid_address_text(ip).text, strerror(-error));
    }
    learn_mtu(cm);
    return verbs_is_datagram(cm->endpoint)
               ? introduce_datagram_client(cm, &event.param.ud, deadline_ns)
               : 0;
}

static int await_request(struct verbs_cm *cm, uint64_t cookie, uint64_t deadline_ns)
{
    while (!cm->id) {
        struct rdma_cm_event event = {0};
        uint64_t offered = 0;
        int error = next_event(cm, deadline_ns, &event, &offered);

        if (error || event.event != RDMA_CM_EVENT_CONNECT_REQUEST)
            return error ? error : -ECONNABORTED;
        cm->id = event.id;
        if ((cookie && be64toh(offered) != cookie) ||
            (cm->endpoint->context && cm->id->verbs != cm->endpoint->context)) {
            rdma_reject(cm->id, NULL, 0);
            destroy_id(&cm->id);
        }
    }
    destroy_id(&cm->listener);
    return 0;
}

int verbs_cm_accept(struct verbs_cm *cm, uint64_t cookie, uint64_t deadline_ns, uint64_t timeout_ns)
{
    struct rdma_conn_param parameters;
    int error = await_request(cm, cookie, deadline_ns);

    if (error)
        return fail(cm, error, "get the client's request");
    error = create_qp(cm, &parameters);
    if (error)
        return error;
    deadline_ns = clock_now_ns() + timeout_ns;
    if (rdma_accept(cm->id, &parameters))
        error = -errno;
    else if (verbs_is_datagram(cm->endpoint))
        error = meet_datagram_client(cm, deadline_ns);
    else
        error =
            expect_event(cm, RDMA_CM_EVENT_ESTABLISHED, deadline_ns, &(struct rdma_cm_event){0});
    learn_mtu(cm);
    return error ? fail(cm, error, "accept the client") : 0;
}

void verbs_cm_disconnect(struct verbs_cm *cm)
{
    rdma_disconnect(cm->id);
}

bool verbs_cm_has_ended(struct verbs_cm *cm)
{
    return poll(&(struct pollfd){.fd = cm->channel->fd, .events = POLLIN}, 1, 0) > 0;
}

void verbs_cm_close(struct verbs_cm *cm)
{
    drop_connection(cm);
    destroy_id(&cm->listener);
    verbs_endpoint_close(cm->endpoint);
    if (cm->channel)
        rdma_destroy_event_channel(cm->channel);
}
