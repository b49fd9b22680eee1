#include "loop/engines/verbs/verbs_clock.h"

#include <errno.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/scale.h"

/* A longer look at the two clocks was interrupted, and does not line them up. */
#define LONGEST_READ_NS (20 * NS_PER_US)

static bool read_ticks(struct ibv_context *context, uint64_t *ticks)
{
    struct ibv_values_ex values = {.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};

    if (ibv_query_rt_values_ex(context, &values) || !(values.comp_mask & IBV_VALUES_MASK_RAW_CLOCK))
        return false;
    /* The providers put ticks into a timespec. */
    *ticks = (uint64_t)values.raw_clock.tv_sec * NS_PER_SECOND + (uint64_t)values.raw_clock.tv_nsec;
    return true;
}

struct ibv_cq *verbs_clock_create_cq(struct verbs_clock *clock, struct ibv_context *context,
                                     int depth, struct ibv_comp_channel *channel, int vector)
{
    struct ibv_device_attr_ex device = {0};
    struct ibv_cq_init_attr_ex wanted = {
        .cqe = (uint32_t)depth,
        .channel = channel,
        .comp_vector = (uint32_t)vector,
        .wc_flags =
            IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_SRC_QP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP,
    };

    if (ibv_query_device_ex(context, NULL, &device) || !device.completion_timestamp_mask ||
        !device.hca_core_clock || !read_ticks(context, &clock->stamp))
        return NULL;
    clock->cq = ibv_create_cq_ex(context, &wanted);
    clock->khz = device.hca_core_clock;
    clock->mask = device.completion_timestamp_mask;
    return clock->cq ? ibv_cq_ex_to_cq(clock->cq) : NULL;
}

int verbs_clock_poll(struct verbs_clock *clock, bool is_datagram, struct ibv_wc *completion)
{
    struct ibv_cq_ex *cq = clock->cq;
    int error = ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0});

    if (error)
        return error == ENOENT ? 0 : -1;
    *completion = (struct ibv_wc){.wr_id = cq->wr_id, .status = cq->status};
    if (cq->status == IBV_WC_SUCCESS) {
        completion->byte_len = ibv_wc_read_byte_len(cq);
        completion->src_qp = is_datagram ? ibv_wc_read_src_qp(cq) : 0;
        clock->stamp = ibv_wc_read_completion_ts(cq);
    }
    ibv_end_poll(cq);
    return 1;
}

uint64_t verbs_clock_completed_ns(const struct verbs_clock *clock)
{
    uint64_t ticks = 0;

    if (!clock->cq)
        return 0;
    uint64_t before_ns = clock_now_ns();
    bool is_read = read_ticks(clock->cq->context, &ticks);
    uint64_t took_ns = clock_now_ns() - before_ns;
    uint64_t age_ns = scale((ticks - clock->stamp) & clock->mask, NS_PER_MS, clock->khz);

    return is_read && took_ns < LONGEST_READ_NS ? SATURATING_SUB(before_ns + took_ns / 2, age_ns)
                                                : 0;
}
