#include "host/rdma_counters.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "host/rdma.h"
#include "host/small_file.h"

#define USUAL_LIFESPAN_MS 10
#define LONGEST_LIFESPAN_MS 10000
#define LONGEST_JIFFY_MS 10 /* the kernel counts the lifespan in these */

/* A port without a performance agent has files that read "N/A". */
static bool read_value(int fd, uint64_t *value)
{
    char text[32] = "";

    if (pread(fd, text, sizeof(text) - 1, 0) <= 0 || !isdigit((unsigned char)text[0]))
        return false;
    *value = strtoull(text, NULL, 10);
    return true;
}

void rdma_counters_open(struct rdma_counters *counters, const char *root, const char *device,
                        int port)
{
    int64_t lifespan_ms = 0;

    if (small_file_number(&lifespan_ms, RDMA_PORT_FOLDER "/hw_counters/lifespan", root, device,
                          port))
        lifespan_ms = USUAL_LIFESPAN_MS;
    counters->lag_ns =
        (uint64_t)(CLAMP(lifespan_ms, 0, LONGEST_LIFESPAN_MS) + LONGEST_JIFFY_MS) * NS_PER_MS;
    counters->count = 0;
    for (const struct port_counter *known = port_counters; known->name; known++) {
        struct rdma_counter counter = {.name = known->name, .role = known->role};
        char path[PATH_MAX];

        snprintf(path, sizeof(path), RDMA_PORT_FOLDER "/%s/%s", root, device, port,
                 known->is_standard ? "counters" : "hw_counters", known->name);
        counter.fd = open(path, O_RDONLY | O_CLOEXEC);
        if (counter.fd < 0)
            continue;
        if (read_value(counter.fd, &counter.value))
            counters->items[counters->count++] = counter;
        else
            close(counter.fd);
    }
}

void rdma_counters_read(struct rdma_counters *counters)
{
    for (size_t i = 0; i < counters->count; i++) {
        struct rdma_counter *counter = &counters->items[i];
        uint64_t value = counter->value;

        read_value(counter->fd, &value);
        /* One that fell was reset or has wrapped, and grew by at least its new value. */
        counter->increase = value >= counter->value ? value - counter->value : value;
        counter->value = value;
    }
}

void rdma_counters_close(struct rdma_counters *counters)
{
    for (size_t i = 0; i < counters->count; i++)
        close(counters->items[i].fd);
    counters->count = 0;
}
