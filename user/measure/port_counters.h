/* An RDMA port's counters of retries, pauses and congestion, as EVENT_COUNTER. */
#pragma once

#include "host/pause_counters.h"
#include "host/rdma.h"
#include "host/rdma_counters.h"
#include "model/facts.h"

/* Zeroed means none. */
struct port_counters {
    struct rdma_counters counters;
    unsigned participant;
    uint64_t read_ns;
    bool announced;
    char interface[RDMA_NAME_SIZE]; /* of an Ethernet NIC; else "" */
    struct pause_counters pauses;
    uint64_t pauses_read_ns;
};

void port_counters_open(struct port_counters *port, const char *device, int number,
                        unsigned participant);
void port_counters_close(struct port_counters *port);
/* Sends each counter once, and then its growth. Unless `now` is set it limits its own rate. */
int port_counters_poll(struct port_counters *port, const struct feed *feed, bool now);
/* Sends the growth of the pause counters. Call it between series: it disturbs the NIC. */
int port_counters_send_pauses(struct port_counters *port, const struct feed *feed);
