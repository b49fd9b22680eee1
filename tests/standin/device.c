/* The devices that sysfs lists, each with the limits of the NIC that its driver stands for. */
#include "standin.h"

#include <arpa/inet.h>
#include <glob.h>
#include <infiniband/efadv.h>
#include <infiniband/mlx5dv.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

#undef ibv_query_port

#define MAX_DEVICES 8
#define COMPLETION_VECTORS 4
#define RC CONNECTION_BIT(IBV_QPT_RC)
#define UC CONNECTION_BIT(IBV_QPT_UC)
#define UD CONNECTION_BIT(IBV_QPT_UD)
#define SRD CONNECTION_BIT(IBV_QPT_DRIVER)

static const struct model models[] = {
    /* ConnectX-5 */
    {"mlx5_core", IBV_NODE_CA, 0x02c9, 4119, 0x100, 828, 1U << 30, RC | UC | UD, .has_rdma = true,
     .has_atomics = true, .has_timestamps = true},
    /* The first EFA */
    {"efa", IBV_NODE_UNSPECIFIED, 0x1d0f, 0xefa0, 0, 32, 8928, UD | SRD, .signals_all = true},
    /* E810, as RoCE and as iWARP */
    {"ice", IBV_NODE_CA, 0x8086, 0x1592, 4, 101, 1U << 30, RC | UD, .has_rdma = true},
    {"ice", IBV_NODE_RNIC, 0x8086, 0x1592, 4, 101, 1U << 30, RC, .has_rdma = true},
};

static struct device devices[MAX_DEVICES];
static size_t device_count;

/* The first line of a file in the device's folder; "" if there is none. */
static const char *line_of(const struct ibv_device *device, const char *name)
{
    static char line[128];
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", device->ibdev_path, name);
    FILE *file = fopen(path, "re");

    if (!file || !fgets(line, sizeof(line), file))
        line[0] = '\0';
    if (file)
        fclose(file);
    line[strcspn(line, "\n")] = '\0';
    return line;
}

static long number_of(const struct ibv_device *device, const char *name)
{
    return strtol(line_of(device, name), NULL, 0);
}

static void read_device(struct device *device, const char *folder)
{
    struct ibv_device *ibv = &device->ibv;
    char path[PATH_MAX];
    char driver[PATH_MAX] = "";

    snprintf(ibv->name, sizeof(ibv->name), "%s", basename(folder));
    snprintf(ibv->ibdev_path, sizeof(ibv->ibdev_path), "%s", folder);
    snprintf(path, sizeof(path), "%s/device/driver", folder);
    if (readlink(path, driver, sizeof(driver) - 1) < 0)
        fabric_die("%s has no driver", folder);
    ibv->node_type = (enum ibv_node_type)number_of(ibv, "node_type");
    ibv->transport_type = ibv->node_type == IBV_NODE_CA     ? IBV_TRANSPORT_IB
                          : ibv->node_type == IBV_NODE_RNIC ? IBV_TRANSPORT_IWARP
                                                            : IBV_TRANSPORT_UNSPECIFIED;
    for (size_t i = 0; i < ARRAY_SIZE(models); i++) {
        if (!strcmp(models[i].driver, basename(driver)) && models[i].node_type == ibv->node_type)
            device->model = &models[i];
    }
    if (!device->model)
        fabric_die("no model for %s", folder);
    device->lid = (uint16_t)number_of(ibv, "ports/1/lid");
    const char *link = line_of(ibv, "ports/1/link_layer");

    device->link_layer = !strcmp(link, "InfiniBand") ? IBV_LINK_LAYER_INFINIBAND
                         : !strcmp(link, "Ethernet") ? IBV_LINK_LAYER_ETHERNET
                                                     : IBV_LINK_LAYER_UNSPECIFIED;
}

static void find_devices(void)
{
    glob_t found;

    fabric_join();
    if (device_count || glob("/sys/class/infiniband/*", 0, NULL, &found))
        return;
    for (; device_count < MIN(found.gl_pathc, MAX_DEVICES); device_count++)
        read_device(&devices[device_count], found.gl_pathv[device_count]);
    globfree(&found);
}

bool device_is_iwarp(const struct device *device)
{
    return device->ibv.node_type == IBV_NODE_RNIC;
}

struct ibv_context *device_context_of_interface(const char *name)
{
    char path[PATH_MAX];

    find_devices();
    for (struct device *device = devices; device < devices + device_count; device++) {
        snprintf(path, sizeof(path), "/sys/class/net/%s/device/infiniband/%.64s", name,
                 device->ibv.name);
        if (access(path, F_OK))
            continue;
        if (!device->cm_context)
            device->cm_context = ibv_open_device(&device->ibv);
        return device->cm_context;
    }
    return NULL;
}

struct ibv_device **ibv_get_device_list(int *num_devices)
{
    static struct ibv_device *list[MAX_DEVICES + 1];

    find_devices();
    for (size_t i = 0; i < device_count; i++)
        list[i] = &devices[i].ibv;
    if (num_devices)
        *num_devices = (int)device_count;
    return list;
}

void ibv_free_device_list(struct ibv_device **list UNUSED)
{
}

const char *ibv_get_device_name(struct ibv_device *device)
{
    return device->name;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *out,
                      size_t size)
{
    const struct device *device = device_of(context);
    bool is_infiniband = device->link_layer == IBV_LINK_LAYER_INFINIBAND;
    const struct ibv_port_attr attributes = {
        .state = (enum ibv_port_state)number_of(&device->ibv, "ports/1/state"),
        .max_mtu = IBV_MTU_4096,
        .active_mtu = device->link_layer == IBV_LINK_LAYER_ETHERNET ? IBV_MTU_1024 : IBV_MTU_4096,
        .gid_tbl_len = ARRAY_SIZE(fabric->qps[0].gids),
        .max_msg_sz = device->model->max_message,
        .pkey_tbl_len = is_infiniband ? 128 : 1,
        .lid = device->lid,
        .link_layer = device->link_layer,
    };

    memcpy(out, &attributes, MIN(size, sizeof(attributes)));
    return port == 1 ? 0 : EINVAL;
}

int ibv_query_port(struct ibv_context *context, uint8_t port_num,
                   struct _compat_ibv_port_attr *port_attr)
{
    return query_port(context, port_num, (struct ibv_port_attr *)port_attr,
                      offsetof(struct ibv_port_attr, flags));
}

uint64_t device_ticks(void)
{
    return clock_now_ns() / (NS_PER_MS / CLOCK_KHZ) & CLOCK_MASK;
}

static int query_clock(struct ibv_context *context UNUSED, struct ibv_values_ex *values)
{
    values->raw_clock = (struct timespec){0, (long)device_ticks()};
    return 0;
}

static int query_device_ex(struct ibv_context *context,
                           const struct ibv_query_device_ex_input *input UNUSED,
                           struct ibv_device_attr_ex *attributes, size_t size)
{
    memset(attributes, 0, size);
    if (device_of(context)->model->has_timestamps) {
        attributes->completion_timestamp_mask = CLOCK_MASK;
        attributes->hca_core_clock = CLOCK_KHZ;
    }
    return ibv_query_device(context, &attributes->orig_attr);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    struct verbs_context *extended = calloc(1, sizeof(*extended));

    *extended = (struct verbs_context){
        .query_port = query_port,
        .query_device_ex = query_device_ex,
        .query_rt_values = query_clock,
        .create_qp_ex = qp_create_ex,
        .create_cq_ex = cq_create_ex,
        .sz = sizeof(*extended),
        .context = {.device = device,
                    .ops = {.poll_cq = cq_poll,
                            .req_notify_cq = cq_arm,
                            .post_send = wire_post_send,
                            .post_recv = wire_post_receive},
                    .cmd_fd = -1,
                    .async_fd = fabric_new_fifo("async", &(int){0}),
                    .num_comp_vectors = COMPLETION_VECTORS,
                    .abi_compat = __VERBS_ABI_IS_EXTENDED},
    };
    return &extended->context;
}

int ibv_close_device(struct ibv_context *context)
{
    close(context->async_fd);
    free(verbs_get_ctx(context));
    return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    const struct model *model = device_of(context)->model;

    *device_attr = (struct ibv_device_attr){
        .max_mr_size = UINT64_MAX,
        .vendor_id = model->vendor_id,
        .vendor_part_id = model->part_id,
        .max_qp = SLOTS,
        .max_qp_wr = QUEUE_DEPTH,
        .max_sge = 1,
        .max_cq = SLOTS,
        .max_cqe = QUEUE_DEPTH,
        .max_qp_rd_atom = model->has_rdma ? 16 : 0,
        .max_qp_init_rd_atom = model->has_rdma ? 16 : 0,
        .atomic_cap = model->has_atomics ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE,
        .max_pkeys = 1,
        .phys_port_cnt = 1,
    };
    return 0;
}

int efadv_query_device(struct ibv_context *ibvctx, struct efadv_device_attr *attr, uint32_t inlen)
{
    memset(attr, 0, inlen);
    attr->inline_buf_size = (uint16_t)device_of(ibvctx)->model->max_inline;
    return device_of(ibvctx)->model->connections & SRD ? 0 : EOPNOTSUPP;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port_num UNUSED, int index,
                  union ibv_gid *gid)
{
    char name[32];

    memset(gid, 0, sizeof(*gid));
    snprintf(name, sizeof(name), "ports/1/gids/%d", index);
    inet_pton(AF_INET6, line_of(context->device, name), gid);
    return 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port, uint32_t index,
                      struct ibv_gid_entry *entry, uint32_t flags UNUSED, size_t size UNUSED)
{
    char name[48];

    *entry = (struct ibv_gid_entry){.gid_index = index, .port_num = port};
    snprintf(name, sizeof(name), "ports/1/gid_attrs/types/%u", index);
    if (device_of(context)->link_layer == IBV_LINK_LAYER_ETHERNET)
        entry->gid_type = strstr(line_of(context->device, name), "v2") ? IBV_GID_TYPE_ROCE_V2
                                                                       : IBV_GID_TYPE_ROCE_V1;
    return ibv_query_gid(context, (uint8_t)port, (int)index, &entry->gid);
}

/* A test writes an event's type to the FIFO, as one byte. */
int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    uint8_t type = 0;

    if (read(context->async_fd, &type, 1) != 1)
        return -1;
    *event = (struct ibv_async_event){.element.port_num = 1, .event_type = type};
    return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event UNUSED)
{
}

const char *ibv_event_type_str(enum ibv_event_type event)
{
    static char text[32];

    snprintf(text, sizeof(text), "event %d", event);
    return text;
}

/* It has none of the vendor's extras. */
int mlx5dv_query_device(struct ibv_context *ctx_in UNUSED, struct mlx5dv_context *attrs_out)
{
    attrs_out->flags = attrs_out->comp_mask = 0;
    return 0;
}

/* It grants direct access, and has no queue to show. */
int mlx5dv_init_obj(struct mlx5dv_obj *obj UNUSED, uint64_t obj_type UNUSED)
{
    return 0;
}
