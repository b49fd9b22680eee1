#include "measure/port_counters.h"

#include "base/clock.h"
#include "base/text.h"

#define READ_PERIOD_NS (100 * NS_PER_MS)

static void open_pauses(struct port_counters *port, const char *device, int number)
{
    struct rdma_ports ports = {0};

    rdma_ports_read("", &ports);
    vector_for_each (info, &ports.list) {
        if (text_equal(info->device, device) && info->number == number &&
            info->fabric != RDMA_FABRIC_INFINIBAND)
            text_copy(port->interface, sizeof(port->interface), info->netdev);
    }
    rdma_ports_free(&ports);
    port->pauses_read_ns = clock_now_ns();
    if (port->interface[0])
        pause_counters_read(port->interface, &port->pauses);
}

void port_counters_open(struct port_counters *port, const char *device, int number,
                        unsigned participant)
{
    *port = (struct port_counters){.participant = participant, .read_ns = clock_now_ns()};
    rdma_counters_open(&port->counters, "", device, number);
    open_pauses(port, device, number);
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

        event.counter = (struct counter){names_intern(feed->names, read->name),
                                         SATURATING_SUB(port->read_ns, port->counters.lag_ns),
                                         ended_ns, read->increase, read->role};
        if (read->increase || !port->announced)
            error = sink_send(&feed->sink, &event);
    }
    port->read_ns = began_ns;
    port->announced = true;
    return error;
}

int port_counters_send_pauses(struct port_counters *port, const struct feed *feed)
{
    const struct pause_counters before = port->pauses;
    uint64_t start_ns = port->pauses_read_ns;
    int error = 0;

    if (!before.count)
        return 0;
    pause_counters_read(port->interface, &port->pauses);
    port->pauses_read_ns = clock_now_ns();
    for (size_t i = 0; i < MIN(before.count, port->pauses.count) && !error; i++) {
        const struct pause_counter *read = &port->pauses.items[i];
        struct event event = {.type = EVENT_COUNTER, .participant = port->participant};

        event.counter =
            (struct counter){names_intern(feed->names, read->name), start_ns, port->pauses_read_ns,
                             SATURATING_SUB(read->value, before.items[i].value), COUNTER_PAUSE};
        if (text_equal(read->name, before.items[i].name))
            error = sink_send(&feed->sink, &event);
    }
    return error;
}
