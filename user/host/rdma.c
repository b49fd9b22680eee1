#include "host/rdma.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "host/small_file.h"

#define DEVICE_FOLDER "%s/sys/class/infiniband/%s"
#define NODE_TYPE_RNIC 4

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strlen(entry->d_name) < RDMA_NAME_SIZE;
}

/* Calls `visit` for each name in a folder, in natural order. A missing folder is an empty one. */
static int visit_folder(const char *path, int (*visit)(void *context, const char *name),
                        void *context)
{
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_visible, versionsort);
    int error = count < 0 && errno == ENOMEM ? -ENOMEM : 0;

    for (int i = 0; i < count; i++) {
        if (!error)
            error = visit(context, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return error;
}

struct scan {
    const char *root;
    struct rdma_ports *ports;
    struct rdma_port_info device; /* what the ports of the current device have in common */
    struct rdma_port_info port;
    char port_folder[PATH_MAX];
};

static int add_gid(void *context, const char *index)
{
    struct scan *scan = context;
    struct rdma_gid gid = {.index = (int)strtol(index, NULL, 10)};
    const uint32_t *words = gid.address.s6_addr32;
    char text[64];

    small_file_text(text, sizeof(text), "%s/gids/%s", scan->port_folder, index);
    if (inet_pton(AF_INET6, text, &gid.address) != 1)
        return 0;
    /* An unused entry is all zero, or on InfiniBand a subnet prefix without a GUID. */
    bool has_prefix_alone = scan->port.fabric == RDMA_FABRIC_INFINIBAND && !words[2] && !words[3];
    if (IN6_IS_ADDR_UNSPECIFIED(&gid.address) || has_prefix_alone)
        return 0;
    if (scan->port.fabric == RDMA_FABRIC_ROCE) {
        small_file_text(text, sizeof(text), "%s/gid_attrs/types/%s", scan->port_folder, index);
        gid.type = strstr(text, "v2") ? RDMA_GID_ROCE_V2 : RDMA_GID_ROCE_V1;
    }
    small_file_text(gid.netdev, sizeof(gid.netdev), "%s/gid_attrs/ndevs/%s", scan->port_folder,
                    index);
    if (!scan->port.netdev[0])
        text_copy(scan->port.netdev, sizeof(scan->port.netdev), gid.netdev);
    return vector_push(&scan->port.gids, gid);
}

static int add_port(void *context, const char *number)
{
    struct scan *scan = context;
    struct rdma_port_info *port = &scan->port;
    char text[RDMA_NAME_SIZE];
    char gids[PATH_MAX + 8];

    *port = scan->device;
    port->number = (int)strtol(number, NULL, 10);
    snprintf(scan->port_folder, sizeof(scan->port_folder), RDMA_PORT_FOLDER, scan->root,
             scan->device.device, port->number);

    small_file_text(text, sizeof(text), "%s/state", scan->port_folder); /* "4: ACTIVE" */
    const char *space = strchr(text, ' ');
    text_copy(port->state, sizeof(port->state), space ? space + 1 : "UNKNOWN");
    port->active = text_starts_with(port->state, "ACTIVE");
    small_file_text(port->rate, sizeof(port->rate), "%s/rate", scan->port_folder);
    small_file_text(text, sizeof(text), "%s/link_layer", scan->port_folder);
    if (text_equal(text, "InfiniBand"))
        port->fabric = RDMA_FABRIC_INFINIBAND;
    else if (text_equal(text, "Ethernet") && port->fabric != RDMA_FABRIC_IWARP)
        port->fabric = RDMA_FABRIC_ROCE;

    snprintf(gids, sizeof(gids), "%s/gids", scan->port_folder);
    int error = visit_folder(gids, add_gid, scan);
    if (!error)
        error = vector_push(&scan->ports->list, *port);
    if (error)
        vector_free(&port->gids);
    return error;
}

static void read_driver(const char *root, struct rdma_port_info *device)
{
    char path[PATH_MAX];
    char text[PATH_MAX];

    /* Software devices take any name, and may hang below a real network card. */
    small_file_text(text, sizeof(text), DEVICE_FOLDER "/node_desc", root, device->device);
    bool is_siw = text_starts_with(text, "Software iWARP");
    bool is_rxe = small_file_text(device->netdev, sizeof(device->netdev), DEVICE_FOLDER "/parent",
                                  root, device->device) == 0;
    device->software = is_siw || is_rxe;
    if (device->software) {
        text_copy(device->driver, sizeof(device->driver), is_siw ? "siw" : "rxe");
        return;
    }
    snprintf(path, sizeof(path), DEVICE_FOLDER "/device/driver", root, device->device);
    ssize_t length = readlink(path, text, sizeof(text) - 1);
    text[MAX(length, 0)] = '\0';
    text_copy(device->driver, sizeof(device->driver), basename(text));
}

static int add_device(void *context, const char *name)
{
    struct scan *scan = context;
    char path[PATH_MAX];
    int64_t value = 0;

    scan->device = (struct rdma_port_info){.numa_node = -1, .fabric = RDMA_FABRIC_OTHER};
    text_copy(scan->device.device, sizeof(scan->device.device), name);
    read_driver(scan->root, &scan->device);
    if (!small_file_number(&value, DEVICE_FOLDER "/device/numa_node", scan->root, name))
        scan->device.numa_node = (int)value;
    if (!small_file_number(&value, DEVICE_FOLDER "/node_type", scan->root, name) &&
        value == NODE_TYPE_RNIC)
        scan->device.fabric = RDMA_FABRIC_IWARP;
    snprintf(path, sizeof(path), DEVICE_FOLDER "/ports", scan->root, name);
    return visit_folder(path, add_port, scan);
}

int rdma_ports_read(const char *root, struct rdma_ports *ports)
{
    struct scan scan = {.root = root, .ports = ports};
    char path[PATH_MAX];

    *ports = (struct rdma_ports){0};
    snprintf(path, sizeof(path), DEVICE_FOLDER, root, "");
    int error = visit_folder(path, add_device, &scan);
    if (error)
        rdma_ports_free(ports);
    return error;
}

void rdma_ports_free(struct rdma_ports *ports)
{
    vector_for_each (port, &ports->list)
        vector_free(&port->gids);
    vector_free(&ports->list);
}

const char *rdma_fabric_name(enum rdma_fabric fabric)
{
    static const char *const names[] = {"InfiniBand", "RoCE", "iWARP", "other"};

    return names[fabric];
}

struct rdma_gid_text rdma_gid_address_text(const struct in6_addr *address)
{
    struct rdma_gid_text out = {""};

    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, &address->s6_addr32[3], out.text, sizeof(out.text));
    else
        inet_ntop(AF_INET6, address, out.text, sizeof(out.text));
    return out;
}

struct rdma_gid_text rdma_gid_describe(const struct rdma_gid *gid)
{
    static const char *const types[] = {"", "RoCE v1, ", "RoCE v2, "};
    struct rdma_gid_text out;

    snprintf(out.text, sizeof(out.text), "%d (%s%.*s)", gid->index, types[gid->type],
             INET6_ADDRSTRLEN, rdma_gid_address_text(&gid->address).text);
    return out;
}
