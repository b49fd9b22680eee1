#include "model/port_counter.h"

#include "base/macros.h"
#include "base/text.h"

const struct port_counter port_counters[] = {
    /* rxe */
    {"completer_retry_err", COUNTER_RETRY, COUNTED_AT_SENDER, false},
    {"rcvd_rnr_err", COUNTER_RNR, COUNTED_AT_SENDER, false},
    {"send_rnr_err", COUNTER_RNR, COUNTED_AT_RECEIVER, false},
    {"rcvd_seq_err", COUNTER_SEQUENCE_ERROR, COUNTED_AT_SENDER, false},
    {"out_of_seq_request", COUNTER_SEQUENCE_ERROR, COUNTED_AT_RECEIVER, false},
    /* mlx5; newer bnxt_re shares most of these, and rxe the first */
    {"duplicate_request", COUNTER_RETRY, COUNTED_AT_SECOND_ARRIVAL, false},
    {"local_ack_timeout_err", COUNTER_RETRY, COUNTED_AT_SENDER, false},
    {"roce_adp_retrans", COUNTER_RETRY, COUNTED_AT_SENDER, false},
    {"rnr_nak_retry_err", COUNTER_RNR, COUNTED_AT_SENDER, false},
    {"out_of_buffer", COUNTER_RNR, COUNTED_AT_RECEIVER, false},
    {"packet_seq_err", COUNTER_SEQUENCE_ERROR, COUNTED_AT_SENDER, false},
    {"implied_nak_seq_err", COUNTER_SEQUENCE_ERROR, COUNTED_AT_SENDER, false},
    {"out_of_sequence", COUNTER_SEQUENCE_ERROR, COUNTED_AT_RECEIVER, false},
    {"rp_cnp_handled", COUNTER_CONGESTION, COUNTED_AT_SENDER, false},
    {"np_ecn_marked_roce_packets", COUNTER_CONGESTION, COUNTED_AT_RECEIVER, false},
    /* older bnxt_re */
    {"to_retransmits", COUNTER_RETRY, COUNTED_AT_SENDER, false},
    {"dup_req", COUNTER_RETRY, COUNTED_AT_SECOND_ARRIVAL, false},
    {"rnr_naks_rcvd", COUNTER_RNR, COUNTED_AT_SENDER, false},
    {"seq_err_naks_rcvd", COUNTER_SEQUENCE_ERROR, COUNTED_AT_SENDER, false},
    {"missing_resp", COUNTER_SEQUENCE_ERROR, COUNTED_AT_SENDER, false},
    {"oos_drop_count", COUNTER_SEQUENCE_ERROR, COUNTED_AT_RECEIVER, false},
    {"rx_out_of_buffer", COUNTER_RNR, COUNTED_AT_RECEIVER, false},
    {"rx_cnp_pkts", COUNTER_CONGESTION, COUNTED_AT_SENDER, false},
    {"rx_ecn_marked_pkts", COUNTER_CONGESTION, COUNTED_AT_RECEIVER, false},
    /* EFA */
    {"retrans_pkts", COUNTER_RETRY, COUNTED_AT_SENDER, false},
    {"retrans_timeout_events", COUNTER_RETRY, COUNTED_AT_SENDER, false},
    /* irdma */
    {"tcpRetransSegs", COUNTER_RETRY, COUNTED_AT_SENDER, false},
    {"RetransSegs", COUNTER_RETRY, COUNTED_AT_SENDER, false},
    {"RNR received", COUNTER_RNR, COUNTED_AT_SENDER, false},
    {"RNR sent", COUNTER_RNR, COUNTED_AT_RECEIVER, false},
    {"cnpHandled", COUNTER_CONGESTION, COUNTED_AT_SENDER, false},
    /* Any InfiniBand port: ticks in which it had data to send and no credit. */
    {"port_xmit_wait", COUNTER_CONGESTION, COUNTED_AT_SENDER, true},
    {0},
};

_Static_assert(ARRAY_SIZE(port_counters) - 1 <= PORT_COUNTER_LIMIT, "a port could have them all");

enum counted_at port_counter_place(const char *name)
{
    const struct port_counter *known = port_counters;

    while (known->name && !text_equal(known->name, name))
        known++;
    return known->counted_at;
}
