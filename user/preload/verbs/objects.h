/*
 * Our state for the program's devices, completion queues and queue pairs. Posting and polling are
 * inline calls through tables in those objects, so the tables are pointed at us.
 */
#pragma once

#include "preload/verbs/registry.h"
#include "preload/verbs/requests.h"

/* Each `real` holds the entries that were replaced. */
struct device {
    struct verbs_context real;
};

struct completion_queue {
    struct verbs_polls *polls;
    unsigned generation; /* 0 while it is not watched */
    uint32_t polls_offset;
    bool hides_completions; /* they do not say which queue pair they are of */
    struct ibv_cq_ex real;
};

struct pair {
    struct send_queue queue;
    struct batch batch; /* of the extended interface, whose users take turns */
    bool is_extended;
    struct ibv_qp_ex real;
};

/* Replaces an entry that the provider has filled in. */
#define REPLACE(table, real, entry, ours)                                                          \
    do {                                                                                           \
        if ((table)->entry && (table)->entry != (ours)) {                                          \
            (real)->entry = (table)->entry;                                                        \
            RELEASE((table)->entry, ours);                                                         \
        }                                                                                          \
    } while (0)

/* All of these take NULL, return their first argument, and keep errno. */
struct ibv_context *adopt_device(struct ibv_context *context);
struct ibv_cq_ex *adopt_extended_cq(struct ibv_cq_ex *cq, uint64_t wc_flags);
struct ibv_qp *adopt_qp(struct ibv_qp *qp, const struct ibv_qp_init_attr *attr);
struct ibv_qp *adopt_extended_qp(struct ibv_qp *qp, const struct ibv_qp_init_attr_ex *attr);

/* What to create a completion queue with: `attr`, or a copy that asks for the queue pair too. */
struct ibv_cq_init_attr_ex *with_qp_number(struct ibv_cq_init_attr_ex *attr,
                                           struct ibv_cq_init_attr_ex *copy);
void note_modified_qp(struct ibv_qp *qp, bool is_reset);
/* Before the destroy call: after it, another thread may have the same address or number. */
void forget_qp(struct ibv_qp *qp);
/* After the destroy call, which fails while a queue pair uses it. */
void forget_cq(const struct ibv_cq *cq);
void note_armed(struct ibv_cq *cq);
void note_bypass(void);

/* post_calls.c and poll_calls.c */
void replace_post_send(struct ibv_context *context, struct device *device);
void replace_extended_posts(struct ibv_qp_ex *qp, struct pair *pair);
void replace_poll_cq(struct ibv_context *context, struct device *device);
void replace_extended_polls(struct ibv_cq_ex *cq, struct completion_queue *state);
