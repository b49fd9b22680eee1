/*
 * The RDMA ports of this host, from sysfs. `root` goes before "/sys": "" for the real one, or a
 * folder that a test has made. Nothing here logs or opens a device.
 */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

#define RDMA_NAME_SIZE 64
#define RDMA_PORT_FOLDER "%s/sys/class/infiniband/%s/ports/%d" /* root, device, number */

/* These numbers cross the network: only append. */
enum rdma_fabric {
    RDMA_FABRIC_INFINIBAND,
    RDMA_FABRIC_ROCE,
    RDMA_FABRIC_IWARP,
    RDMA_FABRIC_OTHER, /* usNIC */
    RDMA_FABRIC_EFA,
    RDMA_FABRIC_COUNT
};

enum rdma_gid_type {
    RDMA_GID_PLAIN, /* not RoCE */
    RDMA_GID_ROCE_V1,
    RDMA_GID_ROCE_V2,
};

struct rdma_gid {
    struct in6_addr address; /* IPv4 is ::ffff:a.b.c.d */
    int index;
    enum rdma_gid_type type;
    char netdev[RDMA_NAME_SIZE]; /* "" if it has none */
};

struct rdma_port_info {
    char device[RDMA_NAME_SIZE]; /* "mlx5_0" */
    char driver[RDMA_NAME_SIZE]; /* "mlx5_core", "rxe", "siw"; "" if unknown */
    char netdev[RDMA_NAME_SIZE]; /* "" if it has none */
    char state[RDMA_NAME_SIZE];  /* "ACTIVE", "DOWN", "INIT" */
    char rate[RDMA_NAME_SIZE];   /* "100 Gb/sec (4X EDR)" */
    int number;
    int numa_node; /* -1 if unknown */
    enum rdma_fabric fabric;
    bool active;
    bool software;                /* the kernel plays the device: rxe, siw */
    VECTOR(struct rdma_gid) gids; /* those in use, by index */
    VECTOR(struct in6_addr) ips;  /* of its network interfaces, spelled as in a GID */
};

struct rdma_ports {
    VECTOR(struct rdma_port_info) list; /* by device, then by number */
};

/* Returns 0, with an empty list where the host has no RDMA, or -ENOMEM. */
int rdma_ports_read(const char *root, struct rdma_ports *ports);
void rdma_ports_free(struct rdma_ports *ports);
/* Whether the port carries the traffic of that IP address. */
bool rdma_port_has_ip(const struct rdma_port_info *port, const struct in6_addr *ip);
/* The address of a socket as a GID spells it. NULL unless it is IPv4 or IPv6. */
const struct in6_addr *rdma_ip_of(const struct sockaddr *address, struct in6_addr *ip);

/* The device's completion vector whose interrupt lands on that CPU; -1 if there is none. */
int rdma_vector_of_cpu(const char *root, const char *device, int cpu);

/* "InfiniBand", "RoCE", "iWARP", "EFA" */
const char *rdma_fabric_name(enum rdma_fabric fabric);

struct rdma_gid_text {
    char text[128];
};

/* "192.0.2.1" or "fe80::1" */
struct rdma_gid_text rdma_gid_address_text(const struct in6_addr *address);
/* "3 (RoCE v2, 192.0.2.1)" */
struct rdma_gid_text rdma_gid_describe(const struct rdma_gid *gid);
