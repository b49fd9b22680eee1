/* librdmacm, for IPv4 and connected queue pairs. Each event channel is a FIFO. */
#include "standin.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FIRST_FREE_PORT 40000
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

struct channel {
    struct rdma_event_channel cm;
    int fifo;
};

struct id {
    struct rdma_cm_id cm;
    int slot;
    int peer; /* its slot; 0 without one */
    uint32_t peer_qpn;
};

struct notice {
    enum rdma_cm_event_type type;
    int to;
    int from;
    uint32_t qpn;
    struct sockaddr_in destination;
    uint8_t length;
    uint8_t private_data[56];
};

struct event {
    struct rdma_cm_event cm;
    struct notice notice;
};

static struct id *own[SLOTS];

static int fail(int error)
{
    errno = error;
    return -1;
}

static int notify(const struct id *id, int to, enum rdma_cm_event_type type,
                  const struct rdma_conn_param *parameters)
{
    struct notice notice = {type, to, id->slot, id->cm.qp ? id->cm.qp->qp_num : 0,
                            .destination = id->cm.route.addr.dst_sin};

    if (parameters && parameters->private_data) {
        notice.length = MIN(parameters->private_data_len, sizeof(notice.private_data));
        memcpy(notice.private_data, parameters->private_data, notice.length);
    }
    fabric_send("cm", fabric->ids[to].channel, &notice, sizeof(notice));
    return 0;
}

struct rdma_event_channel *rdma_create_event_channel(void)
{
    struct channel *channel = calloc(1, sizeof(*channel));

    fabric_join();
    channel->cm.fd = fabric_new_fifo("cm", &channel->fifo);
    return &channel->cm;
}

void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
    close(channel->fd);
    free(channel);
}

static struct id *new_id(struct rdma_event_channel *channel, void *context)
{
    struct id *id = calloc(1, sizeof(*id));

    id->cm = (struct rdma_cm_id){.channel = channel, .context = context, .ps = RDMA_PS_TCP};
    id->slot = fabric_take_slot(&fabric->id_count);
    fabric->ids[id->slot].channel = ((struct channel *)channel)->fifo;
    return own[id->slot] = id;
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
                   enum rdma_port_space ps)
{
    if (ps != RDMA_PS_TCP)
        return fail(EOPNOTSUPP);
    *id = &new_id(channel, context)->cm;
    return 0;
}

int rdma_destroy_id(struct rdma_cm_id *id)
{
    int slot = ((struct id *)id)->slot;

    fabric->ids[slot].listens = false;
    own[slot] = NULL;
    free(id);
    return 0;
}

static struct ibv_context *context_of(struct in_addr ip)
{
    struct ibv_context *context = NULL;
    struct ifaddrs *list = NULL;

    getifaddrs(&list);
    for (const struct ifaddrs *entry = list; entry && !context; entry = entry->ifa_next) {
        const struct sockaddr_in *address = (const struct sockaddr_in *)entry->ifa_addr;

        if (address && address->sin_family == AF_INET && address->sin_addr.s_addr == ip.s_addr)
            context = device_context_of_interface(entry->ifa_name);
    }
    freeifaddrs(list);
    return context;
}

int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
    struct sockaddr_in address = *(struct sockaddr_in *)addr;
    int slot = ((struct id *)id)->slot;

    if (addr->sa_family != AF_INET)
        return fail(EAFNOSUPPORT);
    if (address.sin_addr.s_addr != INADDR_ANY) {
        id->verbs = context_of(address.sin_addr);
        id->port_num = 1;
        if (!id->verbs)
            return fail(ENODEV);
    }
    if (!address.sin_port)
        address.sin_port = htons(FIRST_FREE_PORT + slot);
    fabric->ids[slot].address = id->route.addr.src_sin = address;
    return 0;
}

__be16 rdma_get_src_port(struct rdma_cm_id *id)
{
    return id->route.addr.src_sin.sin_port;
}

int rdma_listen(struct rdma_cm_id *id, int backlog UNUSED)
{
    fabric->ids[((struct id *)id)->slot].listens = true;
    fabric_log("listen %d", ntohs(rdma_get_src_port(id)));
    return 0;
}

/* Connecting a UDP socket asks the kernel for the route, and sends nothing. */
int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr UNUSED,
                      struct sockaddr *dst_addr, int timeout_ms UNUSED)
{
    struct sockaddr_in source = {0};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool routed = !connect(fd, dst_addr, sizeof(source)) &&
                  !getsockname(fd, (struct sockaddr *)&source, &(socklen_t){sizeof(source)});

    close(fd);
    routed = routed && (id->verbs || !rdma_bind_addr(id, (struct sockaddr *)&source));
    id->route.addr.dst_sin = *(struct sockaddr_in *)dst_addr;
    return notify((struct id *)id, ((struct id *)id)->slot,
                  routed ? RDMA_CM_EVENT_ADDR_RESOLVED : RDMA_CM_EVENT_ADDR_ERROR, NULL);
}

int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms UNUSED)
{
    return notify((struct id *)id, ((struct id *)id)->slot, RDMA_CM_EVENT_ROUTE_RESOLVED, NULL);
}

int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    if (pd->context != id->verbs)
        return fail(EINVAL);
    id->qp = ibv_create_qp(pd, qp_init_attr);
    if (!id->qp)
        return -1;
    ((struct qp *)id->qp)->shared->access = REMOTE_ACCESS;
    qp_set_state((struct qp *)id->qp, IBV_QPS_INIT);
    return 0;
}

int rdma_create_qp_ex(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *qp_init_attr)
{
    return rdma_create_qp(id, qp_init_attr->pd, (struct ibv_qp_init_attr *)qp_init_attr);
}

void rdma_destroy_qp(struct rdma_cm_id *id)
{
    if (id->qp)
        ibv_destroy_qp(id->qp);
    id->qp = NULL;
}

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
    const struct sockaddr_in *server = &id->route.addr.dst_sin;
    const struct id *self = (struct id *)id;

    for (int slot = fabric->id_count; slot > 0; slot--) {
        const struct shared_id *other = &fabric->ids[slot];
        in_addr_t ip = other->address.sin_addr.s_addr;

        if (other->listens && other->address.sin_port == server->sin_port &&
            (ip == INADDR_ANY || ip == server->sin_addr.s_addr))
            return notify(self, slot, RDMA_CM_EVENT_CONNECT_REQUEST, conn_param);
    }
    return notify(self, self->slot, RDMA_CM_EVENT_REJECTED, NULL);
}

static void make_ready(struct id *id)
{
    struct qp *qp = (struct qp *)id->cm.qp;

    qp->attributes.dest_qp_num = id->peer_qpn;
    qp_set_state(qp, IBV_QPS_RTS);
}

int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
    struct id *self = (struct id *)id;

    make_ready(self);
    notify(self, self->slot, RDMA_CM_EVENT_ESTABLISHED, NULL);
    return notify(self, self->peer, RDMA_CM_EVENT_ESTABLISHED, conn_param);
}

int rdma_reject(struct rdma_cm_id *id, const void *private_data UNUSED,
                uint8_t private_data_len UNUSED)
{
    return notify((struct id *)id, ((struct id *)id)->peer, RDMA_CM_EVENT_REJECTED, NULL);
}

int rdma_disconnect(struct rdma_cm_id *id)
{
    struct id *self = (struct id *)id;

    if (self->peer) {
        notify(self, self->peer, RDMA_CM_EVENT_DISCONNECTED, NULL);
        notify(self, self->slot, RDMA_CM_EVENT_DISCONNECTED, NULL);
    }
    self->peer = 0;
    return 0;
}

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
    struct notice notice;

    do {
        if (read(channel->fd, &notice, sizeof(notice)) != sizeof(notice))
            return -1;
    } while (!own[notice.to]);
    struct event *new = calloc(1, sizeof(*new));
    struct id *id = own[notice.to];

    if (notice.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
        new->cm.listen_id = &id->cm;
        id = new_id(channel, id->cm.context);
        rdma_bind_addr(&id->cm, (struct sockaddr *)&notice.destination);
    }
    if (notice.from != id->slot) {
        id->peer = notice.type == RDMA_CM_EVENT_DISCONNECTED ? 0 : notice.from;
        id->peer_qpn = notice.qpn;
        if (notice.type == RDMA_CM_EVENT_ESTABLISHED)
            make_ready(id);
    }
    new->notice = notice;
    new->cm.id = &id->cm;
    new->cm.event = notice.type;
    new->cm.param.conn.private_data = new->notice.private_data;
    new->cm.param.conn.private_data_len = notice.length;
    *event = &new->cm;
    return 0;
}

int rdma_ack_cm_event(struct rdma_cm_event *event)
{
    free(event);
    return 0;
}

int rdma_set_option(struct rdma_cm_id *id UNUSED, int level UNUSED, int optname UNUSED,
                    void *optval UNUSED, size_t optlen UNUSED)
{
    return 0;
}

const char *rdma_event_str(enum rdma_cm_event_type event)
{
    static char text[32];

    snprintf(text, sizeof(text), "event %d", event);
    return text;
}

int rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
                     struct rdma_addrinfo **res)
{
    bool passive = hints->ai_flags & RAI_PASSIVE;
    const struct addrinfo wanted = {.ai_flags = passive ? AI_PASSIVE : 0, .ai_family = AF_INET};
    struct addrinfo *found = NULL;

    if (getaddrinfo(node, service, &wanted, &found))
        return fail(EINVAL);
    struct rdma_addrinfo *info = *res = calloc(1, sizeof(*info) + found->ai_addrlen);
    struct sockaddr *address = memcpy(info + 1, found->ai_addr, found->ai_addrlen);

    *info = (struct rdma_addrinfo){.ai_flags = hints->ai_flags,
                                   .ai_family = AF_INET,
                                   .ai_qp_type = IBV_QPT_RC,
                                   .ai_port_space = hints->ai_port_space};
    *(passive ? &info->ai_src_addr : &info->ai_dst_addr) = address;
    *(passive ? &info->ai_src_len : &info->ai_dst_len) = found->ai_addrlen;
    freeaddrinfo(found);
    return 0;
}

void rdma_freeaddrinfo(struct rdma_addrinfo *res)
{
    free(res);
}
