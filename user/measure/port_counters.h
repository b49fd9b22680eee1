/* An RDMA port's retry, RNR, sequence-error and pause counters, as EVENT_COUNTER. */
#pragma once

#include "host/rdma_counters.h"
#include "model/facts.h"

/* Zeroed means none. */
struct port_counters {
    struct rdma_counters counters;
    unsigned participant;
    uint64_t read_ns;
    bool announced;
};

void port_counters_open(struct port_counters *port, const char *device, int number,
                        unsigned participant);
void port_counters_close(struct port_counters *port);
/* Sends each counter once, and then its growth. Unless `now` is set it limits its own rate. */
int port_counters_poll(struct port_counters *port, const struct feed *feed, bool now);
