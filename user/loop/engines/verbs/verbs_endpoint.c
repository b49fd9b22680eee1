#include "loop/engines/verbs/verbs_endpoint.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/format.h"
#include "base/text.h"
#include "host/rdma_library.h"
#include "loop/engines/verbs/verbs_efa.h"

/* A real device also pins its queues. */
#define QUEUE_ALLOWANCE_KIB 512
/* With -R, the first datagram of a perftest client has this size, whatever -s is. */
#define INTRODUCTION_BYTES 4
#define MOST_EVENTS_READ 1024

static int last_error(void)
{
    return errno ? -errno : -EIO;
}

int verbs_endpoint_fail(struct verbs_endpoint *endpoint, int error, const char *what)
{
    uint64_t page = (uint64_t)getpagesize();
    uint64_t pinned = roundup(endpoint->source.size, page) + roundup(endpoint->target.size, page);
    uint64_t needed_kib = pinned / 1024 + QUEUE_ALLOWANCE_KIB;
    struct rlimit limit;

    if ((error == -ENOMEM || error == -EPERM) && !getrlimit(RLIMIT_MEMLOCK, &limit) &&
        limit.rlim_cur / 1024 < needed_kib)
        return failure_set(&endpoint->engine->failure, error,
                           "cannot %s: only %" PRIu64 " KiB of memory may be locked, and messages "
                           "of %s need %" PRIu64 " KiB; raise the limit with 'ulimit -l %" PRIu64
                           "' (memlock in /etc/security/limits.conf), or run as root",
                           what, (uint64_t)limit.rlim_cur / 1024,
                           format_bytes(endpoint->message_limit).text, needed_kib, needed_kib);
    return failure_set(&endpoint->engine->failure, error,
                       "cannot %s on %s: %s; 'ibv_devinfo -v' shows what the device supports, and "
                       "'dmesg' may say more",
                       what, endpoint->port.device, strerror(-error));
}

static int open_device(struct verbs_endpoint *endpoint)
{
    const char *missing = rdma_library_missing(RDMA_VERBS_LIBRARY);

    if (missing) {
        failure_set(&endpoint->engine->failure, -ELIBACC, "%s", missing);
        return -ELIBACC;
    }
    struct ibv_device **devices = ibv_get_device_list(NULL);
    int error = -ENODEV;

    for (int i = 0; devices && devices[i] && !endpoint->context; i++) {
        if (!text_equal(ibv_get_device_name(devices[i]), endpoint->port.device))
            continue;
        endpoint->context = ibv_open_device(devices[i]);
        error = endpoint->context ? 0 : last_error();
    }
    if (devices)
        ibv_free_device_list(devices);
    endpoint->owns_context = !error;
    if (!error)
        return 0;
    return failure_set(&endpoint->engine->failure, error,
                       "libibverbs cannot open %s: %s; install its provider (ibverbs-providers), "
                       "load ib_uverbs, and check that this user may write /dev/infiniband/uverbs*",
                       endpoint->port.device, strerror(-error));
}

static int query_port(struct verbs_endpoint *endpoint)
{
    const struct verbs_settings *settings = &endpoint->settings;
    const struct verbs_port *port = &endpoint->port;
    struct verbs_address *address = &endpoint->address;
    struct ibv_port_attr attributes;
    int error = -ibv_query_port(endpoint->context, port->number, &attributes);

    if (error)
        return verbs_endpoint_fail(endpoint, error, "query the port");
    *address = (struct verbs_address){
        .gid = port->gid.address,
        .gid_type = port->gid.type,
        .fabric = port->fabric,
        .lid = attributes.lid,
        .mtu_bytes = verbs_mtu_bytes(attributes.active_mtu),
        .uses_gid = port->fabric != RDMA_FABRIC_INFINIBAND || settings->gid_index != VERBS_UNSET ||
                    attributes.flags & IBV_QPF_GRH_REQUIRED,
    };
    memcpy(address->parameters, settings->parameters, sizeof(address->parameters));
    if (settings->mtu_bytes != VERBS_UNSET)
        address->mtu_bytes = MIN(address->mtu_bytes, (uint64_t)settings->mtu_bytes);
    if (verbs_connection(endpoint) == CONNECTION_UD)
        endpoint->message_limit = MIN(endpoint->message_limit, address->mtu_bytes);
    if (verbs_connection(endpoint) == CONNECTION_SRD)
        endpoint->message_limit = MIN(endpoint->message_limit, attributes.max_msg_sz);
    if (endpoint->message_limit > attributes.max_msg_sz)
        return failure_set(&endpoint->engine->failure, -EMSGSIZE,
                           "%s carries messages of up to %s; give a smaller -s", port->device,
                           format_bytes(attributes.max_msg_sz).text);
    if (settings->pkey_index >= attributes.pkey_tbl_len)
        return failure_set(&endpoint->engine->failure, -EINVAL,
                           "%s:%d takes a --pkey_index below %d", port->device, port->number,
                           attributes.pkey_tbl_len);
    return 0;
}

static int check_device(struct verbs_endpoint *endpoint)
{
    const char *name = endpoint->port.device;
    struct ibv_device_attr attributes;
    int error = -ibv_query_device(endpoint->context, &attributes);

    if (error)
        return verbs_endpoint_fail(endpoint, error, "query the device");
    if (endpoint->operation == OPERATION_ATOMIC && attributes.atomic_cap == IBV_ATOMIC_NONE)
        return failure_set(&endpoint->engine->failure, -EOPNOTSUPP,
                           "%s has no atomic operations; --op read is the nearest", name);
    if (endpoint->settings.completion_vector >= endpoint->context->num_comp_vectors)
        return failure_set(&endpoint->engine->failure, -EINVAL,
                           "%s takes a completion vector (-X) below %d", name,
                           endpoint->context->num_comp_vectors);
    return 0;
}

static int register_buffer(struct verbs_endpoint *endpoint, struct verbs_buffer *buffer,
                           unsigned access)
{
    if (!buffer->size)
        return 0;
    void *bytes = mmap(NULL, buffer->size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (bytes == MAP_FAILED)
        return failure_set(&endpoint->engine->failure, -ENOMEM,
                           "no memory for a buffer of %s; give a smaller -s",
                           format_bytes(buffer->size).text);
    buffer->bytes = bytes;
    buffer->mr = ibv_reg_mr_iova2(
        endpoint->pd, bytes, buffer->size, (uintptr_t)bytes,
        access | (verbs_relaxes_ordering(endpoint) ? IBV_ACCESS_RELAXED_ORDERING : 0));
    if (!buffer->mr)
        return verbs_endpoint_fail(endpoint, last_error(), "register the buffer");
    if (access & ~IBV_ACCESS_LOCAL_WRITE) {
        endpoint->address.buffer = (uintptr_t)bytes;
        endpoint->address.buffer_bytes = buffer->size;
        endpoint->address.rkey = buffer->mr->rkey;
    }
    return 0;
}

/* The peer reaches one buffer at most, of the message's size, and only by the run's operation. */
static int register_buffers(struct verbs_endpoint *endpoint)
{
    enum operation operation = endpoint->operation;
    bool is_read = endpoint->is_passive && operation == OPERATION_READ;
    unsigned target_access = IBV_ACCESS_LOCAL_WRITE;

    if (is_read || !verbs_is_one_sided(operation))
        endpoint->source.size = endpoint->message_limit;
    if (!is_read)
        endpoint->target.size = endpoint->message_limit;
    if (verbs_is_datagram(endpoint))
        endpoint->target.size =
            verbs_header_bytes(endpoint) + MAX(endpoint->message_limit, INTRODUCTION_BYTES);
    if (operation == OPERATION_WRITE)
        target_access |= IBV_ACCESS_REMOTE_WRITE;
    if (operation == OPERATION_ATOMIC && endpoint->is_passive)
        target_access |= IBV_ACCESS_REMOTE_ATOMIC;
    /* iWARP answers a read with a write into the reader's buffer. */
    if (operation == OPERATION_READ && endpoint->port.fabric == RDMA_FABRIC_IWARP)
        target_access |= IBV_ACCESS_REMOTE_WRITE;
    int error = register_buffer(endpoint, &endpoint->source, is_read ? IBV_ACCESS_REMOTE_READ : 0);
    return error ? error : register_buffer(endpoint, &endpoint->target, target_access);
}

/* An interrupt on another CPU would have to wake the loop with a second one. */
static int choose_vector(const struct verbs_endpoint *endpoint)
{
    int vector = endpoint->settings.completion_vector;

    if (vector == VERBS_UNSET && verbs_parameter(&endpoint->settings, VERBS_EVENTS))
        vector = rdma_vector_of_cpu("", endpoint->port.device, sched_getcpu());
    return vector >= 0 && vector < endpoint->context->num_comp_vectors ? vector : 0;
}

/* A loop that polls sees a completion as it comes, and has no use for its timestamp. */
static struct ibv_cq *create_cq(struct verbs_endpoint *endpoint, int depth,
                                struct ibv_comp_channel *channel)
{
    int vector = endpoint->completion_vector;
    struct ibv_cq *stamped =
        channel ? verbs_clock_create_cq(&endpoint->clock, endpoint->context, depth, channel, vector)
                : NULL;

    return stamped ?: ibv_create_cq(endpoint->context, depth, NULL, channel, vector);
}

static int create_completion_queues(struct verbs_endpoint *endpoint)
{
    const struct verbs_settings *settings = &endpoint->settings;
    bool receives = endpoint->operation == OPERATION_SEND;

    endpoint->completion_vector = choose_vector(endpoint);
    if (verbs_parameter(settings, VERBS_EVENTS)) {
        endpoint->channel = ibv_create_comp_channel(endpoint->context);
        if (!endpoint->channel)
            return last_error();
    }
    endpoint->send_cq = create_cq(endpoint, VERBS_SEND_DEPTH, receives ? NULL : endpoint->channel);
    if (!endpoint->send_cq)
        return last_error();
    if (receives) {
        endpoint->receive_cq =
            create_cq(endpoint, verbs_parameter(settings, VERBS_RECEIVE_DEPTH), endpoint->channel);
        if (!endpoint->receive_cq)
            return last_error();
    }
    if (endpoint->operation != OPERATION_WRITE)
        endpoint->arrival_cq = receives ? endpoint->receive_cq : endpoint->send_cq;
    return endpoint->channel ? -ibv_req_notify_cq(endpoint->arrival_cq, 0) : 0;
}

struct ibv_qp_init_attr verbs_endpoint_qp_attributes(const struct verbs_endpoint *endpoint)
{
    static const enum ibv_qp_type types[CONNECTION_COUNT] = {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD,
                                                             IBV_QPT_DRIVER};
    int receives = verbs_parameter(&endpoint->settings, VERBS_RECEIVE_DEPTH);

    return (struct ibv_qp_init_attr){
        .send_cq = endpoint->send_cq,
        .recv_cq = endpoint->receive_cq ? endpoint->receive_cq : endpoint->send_cq,
        .qp_type = types[verbs_connection(endpoint)],
        .cap = {.max_send_wr = VERBS_SEND_DEPTH,
                .max_recv_wr = endpoint->receive_cq ? receives : 1,
                .max_send_sge = 1,
                .max_recv_sge = 1,
                .max_inline_data = endpoint->inline_bytes},
    };
}

/* Replaces the queue pair if the device grants one with that much inline data. */
static int try_qp(struct verbs_endpoint *endpoint, uint32_t inline_bytes)
{
    struct ibv_qp_init_attr attributes = verbs_endpoint_qp_attributes(endpoint);

    attributes.cap.max_inline_data = inline_bytes;
    struct ibv_qp *qp = verbs_connection(endpoint) == CONNECTION_SRD
                            ? verbs_efa_create_srd(endpoint->pd, &attributes)
                            : ibv_create_qp(endpoint->pd, &attributes);
    if (!qp)
        return last_error();
    if (endpoint->qp)
        ibv_destroy_qp(endpoint->qp);
    endpoint->qp = qp;
    endpoint->inline_bytes = MIN(inline_bytes, attributes.cap.max_inline_data);
    return 0;
}

/* No verb tells a device's inline limit, so a refusal starts a search for it. */
static int create_qp(struct verbs_endpoint *endpoint)
{
    const struct verbs_settings *settings = &endpoint->settings;
    uint32_t wanted =
        verbs_is_one_sided(endpoint->operation) ? 0 : verbs_parameter(settings, VERBS_INLINE_BYTES);

    if (try_qp(endpoint, wanted)) {
        int error = try_qp(endpoint, 0);

        if (error == -ELIBACC)
            return failure_set(&endpoint->engine->failure, error,
                               "-c SRD needs " VERBS_EFA_LIBRARY
                               "; install rdma-core's EFA provider, or use -c UD");
        if (error == -EOPNOTSUPP && settings->parameters[VERBS_CONNECTION] != VERBS_UNSET)
            return failure_set(&endpoint->engine->failure, error,
                               "%s has no %s queue pairs; leave out -c", endpoint->port.device,
                               connection_names[verbs_connection(endpoint)]);
        if (error)
            return verbs_endpoint_fail(endpoint, error, "create a queue pair");
        for (uint32_t granted = 0, refused = wanted; refused - granted > 1;) {
            uint32_t middle = (granted + refused) / 2;

            *(try_qp(endpoint, middle) ? &refused : &granted) = middle;
        }
    }
    if (endpoint->inline_bytes < wanted && settings->parameters[VERBS_INLINE_BYTES] != VERBS_UNSET)
        return failure_set(&endpoint->engine->failure, -EINVAL,
                           "%s takes at most %u bytes inline, not %u; give -I %u, or leave out -I",
                           endpoint->port.device, endpoint->inline_bytes, wanted,
                           endpoint->inline_bytes);
    return 0;
}

int verbs_endpoint_open(struct verbs_endpoint *endpoint, struct ibv_context *cm_context)
{
    uint64_t random[2];

    endpoint->context = cm_context;
    int error = cm_context ? 0 : open_device(endpoint);
    if (!error)
        error = query_port(endpoint);
    if (!error)
        error = check_device(endpoint);
    if (error)
        return error;
    endpoint->pd = ibv_alloc_pd(endpoint->context);
    if (!endpoint->pd)
        return verbs_endpoint_fail(endpoint, last_error(), "allocate a protection domain");
    error = register_buffers(endpoint);
    if (error)
        return error;
    error = create_completion_queues(endpoint);
    if (error)
        return verbs_endpoint_fail(endpoint, error, "create a completion queue");
    error = create_qp(endpoint);
    if (error)
        return error;
    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        return last_error();
    endpoint->address.qpn = endpoint->qp->qp_num;
    endpoint->address.psn = random[0] & VERBS_24_BITS;
    endpoint->address.cm_cookie = random[1];
    if (cm_context) {
        ibv_destroy_qp(endpoint->qp); /* it has shown what the device grants */
        endpoint->qp = NULL;
    }
    return 0;
}

int verbs_endpoint_post_receives(struct verbs_endpoint *endpoint, int count)
{
    const struct verbs_buffer *target = &endpoint->target;
    struct ibv_sge piece = {(uintptr_t)target->bytes, target->size, target->mr->lkey};
    struct ibv_recv_wr request = {.sg_list = &piece, .num_sge = 1};
    struct ibv_recv_wr *refused = NULL;
    int error = 0;

    for (int i = 0; i < count && !error; i++)
        error = ibv_post_recv(endpoint->qp, &request, &refused);
    return -abs(error);
}

int verbs_endpoint_check_port(struct verbs_endpoint *endpoint)
{
    const struct verbs_port *port = &endpoint->port;
    struct ibv_port_attr attributes;

    if (!ibv_query_port(endpoint->context, port->number, &attributes) &&
        attributes.state == IBV_PORT_ACTIVE)
        return 0;
    return failure_set(&endpoint->engine->failure, -ENETDOWN,
                       "port %s:%d went down; check its cable, its switch port and 'dmesg'",
                       port->device, port->number);
}

static bool is_routine(enum ibv_event_type type)
{
    return type == IBV_EVENT_COMM_EST || type == IBV_EVENT_SQ_DRAINED ||
           type == IBV_EVENT_QP_LAST_WQE_REACHED;
}

void verbs_endpoint_note_events(struct verbs_endpoint *endpoint)
{
    struct engine *engine = endpoint->engine;
    struct pollfd source = {.fd = endpoint->context->async_fd, .events = POLLIN};
    struct ibv_async_event event;

    for (int i = 0; i < MOST_EVENTS_READ && poll(&source, 1, 0) > 0 &&
                    !ibv_get_async_event(endpoint->context, &event);
         i++) {
        const char *name = ibv_event_type_str(event.event_type);
        size_t used = strlen(engine->note);
        bool is_of_a_port = (event.event_type >= IBV_EVENT_PORT_ACTIVE &&
                             event.event_type <= IBV_EVENT_SM_CHANGE) ||
                            event.event_type == IBV_EVENT_CLIENT_REREGISTER ||
                            event.event_type == IBV_EVENT_GID_CHANGE;

        ibv_ack_async_event(&event);
        if (is_routine(event.event_type) || strstr(engine->note, name) ||
            (is_of_a_port && event.element.port_num != endpoint->port.number))
            continue;
        if (used)
            snprintf(engine->note + used, sizeof(engine->note) - used, ", %s", name);
        else
            snprintf(engine->note, sizeof(engine->note), "during the run, %s:%d reported: %s",
                     endpoint->port.device, endpoint->port.number, name);
    }
}

static void release_buffer(struct verbs_buffer *buffer)
{
    if (buffer->mr)
        ibv_dereg_mr(buffer->mr);
    if (buffer->bytes)
        munmap(buffer->bytes, buffer->size);
}

void verbs_endpoint_close(struct verbs_endpoint *endpoint)
{
    if (endpoint->qp)
        ibv_destroy_qp(endpoint->qp);
    if (endpoint->ah)
        ibv_destroy_ah(endpoint->ah);
    if (endpoint->events_taken)
        ibv_ack_cq_events(endpoint->arrival_cq, endpoint->events_taken);
    if (endpoint->receive_cq)
        ibv_destroy_cq(endpoint->receive_cq);
    if (endpoint->send_cq)
        ibv_destroy_cq(endpoint->send_cq);
    if (endpoint->channel)
        ibv_destroy_comp_channel(endpoint->channel);
    release_buffer(&endpoint->source);
    release_buffer(&endpoint->target);
    if (endpoint->pd)
        ibv_dealloc_pd(endpoint->pd);
    if (endpoint->owns_context)
        ibv_close_device(endpoint->context);
}
