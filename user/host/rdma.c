#include "host/rdma.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <ifaddrs.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "host/small_file.h"

#define DEVICE_FOLDER "%s/sys/class/infiniband/%s"
#define NODE_TYPE_RNIC 4
#define MAC_BYTES 6
#define GUID_BYTES 8
#define IPOIB_ADDRESS_BYTES 20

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
    if (port->fabric == RDMA_FABRIC_OTHER && text_equal(text, "InfiniBand"))
        port->fabric = RDMA_FABRIC_INFINIBAND;
    else if (port->fabric == RDMA_FABRIC_OTHER && text_equal(text, "Ethernet"))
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
    if (text_equal(scan->device.driver, "efa"))
        scan->device.fabric = RDMA_FABRIC_EFA;
    snprintf(path, sizeof(path), DEVICE_FOLDER "/ports", scan->root, name);
    return visit_folder(path, add_port, scan);
}

const struct in6_addr *rdma_ip_of(const struct sockaddr *address, struct in6_addr *ip)
{
    if (address && address->sa_family == AF_INET6) {
        *ip = ((const struct sockaddr_in6 *)address)->sin6_addr;
        return ip;
    }
    if (!address || address->sa_family != AF_INET)
        return NULL;
    *ip = (struct in6_addr){.s6_addr = {[10] = 0xff, [11] = 0xff}};
    ip->s6_addr32[3] = ((const struct sockaddr_in *)address)->sin_addr.s_addr;
    return ip;
}

struct link_address {
    uint8_t bytes[IPOIB_ADDRESS_BYTES];
    size_t length;
};

static struct link_address link_address_of(const char *root, const char *interface)
{
    struct link_address address = {{0}, 0};
    char text[4 * IPOIB_ADDRESS_BYTES];

    /* "ib0:1" is a label of ib0. */
    small_file_text(text, sizeof(text), "%s/sys/class/net/%.*s/address", root,
                    (int)strcspn(interface, ":"), interface);
    for (char *rest = text; rest && address.length < sizeof(address.bytes);)
        address.bytes[address.length++] = (uint8_t)strtoul(strsep(&rest, ":"), NULL, 16);
    return address;
}

/*
 * An IPoIB address ends in the port's GUID, and an iWARP GID starts with the MAC address. That
 * also finds partitions, VLANs and bonds.
 */
static bool carries(const struct rdma_port_info *port, const struct link_address *address)
{
    vector_for_each (gid, &port->gids) {
        const uint8_t *bytes = gid->address.s6_addr;

        if (port->fabric == RDMA_FABRIC_INFINIBAND && address->length == IPOIB_ADDRESS_BYTES &&
            !memcmp(bytes + GUID_BYTES, address->bytes + IPOIB_ADDRESS_BYTES - GUID_BYTES,
                    GUID_BYTES))
            return true;
        if (port->fabric == RDMA_FABRIC_IWARP && address->length == MAC_BYTES &&
            !memcmp(bytes, address->bytes, MAC_BYTES))
            return true;
    }
    return false;
}

static int add_ips(const char *root, struct rdma_ports *ports)
{
    struct ifaddrs *list = NULL;
    int error = 0;

    if (!ports->list.count || getifaddrs(&list))
        return 0;
    for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
        struct in6_addr ip;

        if (!rdma_ip_of(entry->ifa_addr, &ip))
            continue;
        const struct link_address address = link_address_of(root, entry->ifa_name);

        vector_for_each (port, &ports->list) {
            if (error || !carries(port, &address))
                continue;
            if (!port->netdev[0])
                text_copy(port->netdev, sizeof(port->netdev), entry->ifa_name);
            error = vector_push(&port->ips, ip);
        }
    }
    freeifaddrs(list);
    return error;
}

bool rdma_port_has_ip(const struct rdma_port_info *port, const struct in6_addr *ip)
{
    vector_for_each (gid, &port->gids) {
        if (gid->type != RDMA_GID_PLAIN && IN6_ARE_ADDR_EQUAL(&gid->address, ip))
            return true;
    }
    vector_for_each (own, &port->ips) {
        if (IN6_ARE_ADDR_EQUAL(own, ip))
            return true;
    }
    return false;
}

int rdma_ports_read(const char *root, struct rdma_ports *ports)
{
    struct scan scan = {.root = root, .ports = ports};
    char path[PATH_MAX];

    *ports = (struct rdma_ports){0};
    snprintf(path, sizeof(path), DEVICE_FOLDER, root, "");
    int error = visit_folder(path, add_device, &scan);
    if (!error)
        error = add_ips(root, ports);
    if (error)
        rdma_ports_free(ports);
    return error;
}

void rdma_ports_free(struct rdma_ports *ports)
{
    vector_for_each (port, &ports->list) {
        vector_free(&port->gids);
        vector_free(&port->ips);
    }
    vector_free(&ports->list);
}

struct vector_search {
    const char *root;
    int cpu;
    int vector;
};

static int match_interrupt(void *context, const char *irq)
{
    /* What stands before the vector's number in an interrupt's name: mlx5, EFA and irdma. */
    static const char *const markers[] = {"mlx5_comp", "efa-comp", "CEQ-"};
    struct vector_search *search = context;
    struct cpu_mask cpus;
    char name[128];

    small_file_text(name, sizeof(name), "%s/sys/kernel/irq/%s/actions", search->root, irq);
    for (size_t i = 0; i < ARRAY_SIZE(markers) && search->vector < 0; i++) {
        const char *marker = strstr(name, markers[i]);

        if (marker &&
            !small_file_cpus(&cpus, "%s/proc/irq/%s/effective_affinity_list", search->root, irq) &&
            cpu_mask_has(&cpus, search->cpu))
            search->vector = (int)strtol(marker + strlen(markers[i]), NULL, 10);
    }
    return 0;
}

int rdma_vector_of_cpu(const char *root, const char *device, int cpu)
{
    struct vector_search search = {root, cpu, -1};
    char path[PATH_MAX];

    snprintf(path, sizeof(path), DEVICE_FOLDER "/device/msi_irqs", root, device);
    visit_folder(path, match_interrupt, &search);
    return search.vector;
}

const char *rdma_fabric_name(enum rdma_fabric fabric)
{
    static const char *const names[RDMA_FABRIC_COUNT] = {"InfiniBand", "RoCE", "iWARP", "other",
                                                         "EFA"};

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
