/*
 * Preloaded into a verbs responder, it makes the receives late: once every LATE_PERIOD_NS it holds
 * back new receives until the queue has run dry and LATE_LENGTH_NS more have passed. It appends
 * "window START END" to the file LATE_LOG for each time that the queue was empty.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

#define MAX_HELD 4096

static struct ibv_context_ops real;
static uint64_t period_ns, length_ns;
static int log_file;

static struct ibv_qp *queue_pair;
static struct ibv_recv_wr held[MAX_HELD];
static struct ibv_sge held_buffers[MAX_HELD];
static int held_count;
static int posted_count;
static uint64_t hold_from_ns;
static uint64_t empty_since_ns;

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *requests, struct ibv_recv_wr **bad)
{
    bool holding = hold_from_ns && clock_now_ns() >= hold_from_ns;
    queue_pair = qp;
    for (struct ibv_recv_wr *request = requests; request; request = request->next) {
        if (!holding) {
            posted_count++;
            continue;
        }
        if (held_count == MAX_HELD || request->num_sge != 1)
            abort();
        held_buffers[held_count] = request->sg_list[0];
        held[held_count] = (struct ibv_recv_wr){
            .wr_id = request->wr_id, .sg_list = &held_buffers[held_count], .num_sge = 1};
        held_count++;
    }
    return holding ? 0 : real.post_recv(qp, requests, bad);
}

static void release_receives(void)
{
    struct ibv_recv_wr *bad;
    uint64_t end_ns = clock_now_ns();
    for (int i = 0; i < held_count; i++)
        if (real.post_recv(queue_pair, &held[i], &bad))
            abort();
    dprintf(log_file, "window %" PRIu64 " %" PRIu64 "\n", empty_since_ns, end_ns);
    posted_count = held_count;
    held_count = 0;
    empty_since_ns = 0;
    hold_from_ns = end_ns + period_ns;
}

static int poll_cq(struct ibv_cq *cq, int capacity, struct ibv_wc *completions)
{
    if (empty_since_ns && clock_now_ns() >= empty_since_ns + length_ns)
        release_receives();
    int count = real.poll_cq(cq, capacity, completions);
    for (int i = 0; i < count; i++) {
        if (completions[i].status != IBV_WC_SUCCESS || !(completions[i].opcode & IBV_WC_RECV))
            continue;
        if (!hold_from_ns)
            hold_from_ns = clock_now_ns() + period_ns;
        if (--posted_count == 0)
            empty_since_ns = clock_now_ns();
    }
    return count;
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    if (!value)
        abort();
    return value;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    __typeof__(ibv_open_device) *open_device = dlsym(RTLD_NEXT, "ibv_open_device");
    struct ibv_context *context = open_device(device);
    if (!context)
        return NULL;
    period_ns = strtoull(setting("LATE_PERIOD_NS"), NULL, 10);
    length_ns = strtoull(setting("LATE_LENGTH_NS"), NULL, 10);
    log_file = open(setting("LATE_LOG"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    real = context->ops;
    context->ops.post_recv = post_recv;
    context->ops.poll_cq = poll_cq;
    return context;
}
