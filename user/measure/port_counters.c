#include "measure/port_counters.h"

#include "base/clock.h"

#define READ_PERIOD_NS (100 * NS_PER_MS)

void port_counters_open(struct port_counters *port, const char *device, int number,
                        unsigned participant)
{
    *port = (struct port_counters){.participant = participant, .read_ns = clock_now_ns()};
    rdma_counters_open(&port->counters, "", device, number);
}

void port_counters_close(struct port_counters *port)
{
    rdma_counters_close(&port->counters);
}

int port_counters_poll(struct port_counters *port, const struct feed *feed, bool now)
{
    uint64_t began_ns = clock_now_ns();
    int error = 0;

    if (!port->counters.count || (!now && began_ns - port->read_ns < READ_PERIOD_NS))
        return 0;
    rdma_counters_read(&port->counters);
    uint64_t ended_ns = clock_now_ns();

    for (size_t i = 0; i < port->counters.count && !error; i++) {
        const struct rdma_counter *read = &port->counters.items[i];
        struct event event = {.type = EVENT_COUNTER, .participant = port->participant};

        event.counter = (struct counter){names_intern(feed->names, read->name), port->read_ns,
                                         ended_ns, read->increase, read->role};
        if (read->increase || !port->announced)
            error = sink_send(&feed->sink, &event);
    }
    port->read_ns = began_ns;
    port->announced = true;
    return error;
}
