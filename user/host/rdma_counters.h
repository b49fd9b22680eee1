/*
 * The counters of an RDMA port that grow when the fabric, and not a CPU, delays a message. They
 * count for every user of the port. On a real NIC a read is a firmware command, and the kernel
 * keeps its answer for 10 ms or more: read them rarely, and never from a measured CPU.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "model/port_counter.h"

struct rdma_counter {
    const char *name; /* the driver's; static */
    enum counter_role role;
    uint64_t value;    /* at the last read */
    uint64_t increase; /* between the last two reads */
    int fd;
};

/* Zeroed means none. */
struct rdma_counters {
    struct rdma_counter items[PORT_COUNTER_LIMIT];
    size_t count;
    uint64_t lag_ns; /* how old a value can be when it is read */
};

/* Opens and reads those that the port has, which may be none. For `root` see host/rdma.h. */
void rdma_counters_open(struct rdma_counters *counters, const char *root, const char *device,
                        int port);
void rdma_counters_read(struct rdma_counters *counters);
void rdma_counters_close(struct rdma_counters *counters);
