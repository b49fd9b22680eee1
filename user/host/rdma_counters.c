#include "host/rdma_counters.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "host/rdma.h"
#include "host/small_file.h"

#define USUAL_LIFESPAN_MS 10
#define LONGEST_LIFESPAN_MS 10000
#define LONGEST_JIFFY_MS 10 /* the kernel counts the lifespan in these */

static const struct {
    const char *path;
    enum counter_role role;
} known[] = {
    /* rxe */
    {"hw_counters/completer_retry_err", COUNTER_RETRY},
    {"hw_counters/rcvd_rnr_err", COUNTER_RNR},
    {"hw_counters/send_rnr_err", COUNTER_RNR},
    {"hw_counters/rcvd_seq_err", COUNTER_SEQUENCE_ERROR},
    {"hw_counters/out_of_seq_request", COUNTER_SEQUENCE_ERROR},
    /* mlx5; newer bnxt_re shares most of these, and rxe the first */
    {"hw_counters/duplicate_request", COUNTER_RETRY},
    {"hw_counters/local_ack_timeout_err", COUNTER_RETRY},
    {"hw_counters/roce_adp_retrans", COUNTER_RETRY},
    {"hw_counters/rnr_nak_retry_err", COUNTER_RNR},
    {"hw_counters/out_of_buffer", COUNTER_RNR},
    {"hw_counters/packet_seq_err", COUNTER_SEQUENCE_ERROR},
    {"hw_counters/implied_nak_seq_err", COUNTER_SEQUENCE_ERROR},
    {"hw_counters/out_of_sequence", COUNTER_SEQUENCE_ERROR},
    {"hw_counters/rp_cnp_handled", COUNTER_CONGESTION},
    {"hw_counters/np_ecn_marked_roce_packets", COUNTER_CONGESTION},
    /* older bnxt_re */
    {"hw_counters/to_retransmits", COUNTER_RETRY},
    {"hw_counters/dup_req", COUNTER_RETRY},
    {"hw_counters/rnr_naks_rcvd", COUNTER_RNR},
    {"hw_counters/seq_err_naks_rcvd", COUNTER_SEQUENCE_ERROR},
    {"hw_counters/missing_resp", COUNTER_SEQUENCE_ERROR},
    {"hw_counters/oos_drop_count", COUNTER_SEQUENCE_ERROR},
    {"hw_counters/rx_out_of_buffer", COUNTER_RNR},
    {"hw_counters/rx_cnp_pkts", COUNTER_CONGESTION},
    {"hw_counters/rx_ecn_marked_pkts", COUNTER_CONGESTION},
    /* EFA */
    {"hw_counters/retrans_pkts", COUNTER_RETRY},
    {"hw_counters/retrans_timeout_events", COUNTER_RETRY},
    /* irdma */
    {"hw_counters/tcpRetransSegs", COUNTER_RETRY},
    {"hw_counters/RetransSegs", COUNTER_RETRY},
    {"hw_counters/RNR received", COUNTER_RNR},
    {"hw_counters/RNR sent", COUNTER_RNR},
    {"hw_counters/cnpHandled", COUNTER_CONGESTION},
    /* Any InfiniBand port: ticks in which it had data to send and no credit. */
    {"counters/port_xmit_wait", COUNTER_CONGESTION},
};

_Static_assert(ARRAY_SIZE(known) <= RDMA_COUNTER_LIMIT, "a port could have them all");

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
    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        struct rdma_counter counter = {.name = strchr(known[i].path, '/') + 1,
                                       .role = known[i].role};
        char path[PATH_MAX];

        snprintf(path, sizeof(path), RDMA_PORT_FOLDER "/%s", root, device, port, known[i].path);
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
