#include "measure/run/run_load.h"

#include <errno.h>
#include <inttypes.h>

#include "base/format.h"
#include "base/scale.h"
#include "measure/load_end.h"
#include "measure/run/run_series.h"

/* For the flow to fill the queues on its way. */
#define RAMP_NS (300 * NS_PER_MS)
#define LOOK_PERIOD_NS (20 * NS_PER_MS)

struct flow {
    struct run_ends *ends;
    struct load_end end[ROLE_COUNT];
    bool shares_cpu;
};

static int open_end(struct flow *flow, const struct engine_options *loop)
{
    const struct run_ends *ends = flow->ends;
    int error = load_end_open(&flow->end[loop->role], loop, ends->end[loop->role].cpu,
                              ends->loops.measurement, ends->failure);

    flow->shares_cpu |= flow->end[loop->role].shares_cpu;
    return error;
}

static int start(struct flow *flow, struct engine_options responder)
{
    struct run_ends *ends = flow->ends;
    const struct run_end *remote = &ends->end[ROLE_RESPONDER];
    struct message request = {MESSAGE_LOAD, .peer = flow->end[ROLE_INITIATOR].address};

    responder.initiator = &request.peer;
    int error =
        remote->link ? run_ends_ask(ends, ROLE_RESPONDER, &request) : open_end(flow, &responder);

    if (error)
        return error;
    if (!remote->link)
        worker_send(flow->end[ROLE_RESPONDER].worker, &request);
    flow->shares_cpu |= remote->link && remote->reply.value;
    request.peer = remote->link ? remote->reply.address : flow->end[ROLE_RESPONDER].address;
    worker_send(flow->end[ROLE_INITIATOR].worker, &request);
    return 0;
}

static uint64_t delivered_bytes(const struct flow *flow)
{
    return flow->end[ROLE_INITIATOR].worker->memory->load_bytes;
}

/* An end replies only if it has failed. */
static int check(const struct flow *flow)
{
    struct failure own = {0};
    struct reply reply;

    for (int role = ROLE_COUNT - 1; role >= 0; role--)
        if (flow->end[role].worker && worker_await(flow->end[role].worker, 0, &reply, &own))
            return failure_set(flow->ends->failure, own.error, "--load: %s", own.text);
    return flow->ends->failure->error;
}

static int await_full_speed(const struct flow *flow)
{
    struct run_ends *ends = flow->ends;
    uint64_t timeout_ns = ends->options->settings.timeout_ns;
    uint64_t began_ns = clock_now_ns();

    while (!check(flow) && (!delivered_bytes(flow) || clock_now_ns() - began_ns < RAMP_NS)) {
        if (run_ends_should_stop(ends))
            return -EINTR;
        if (clock_now_ns() - began_ns > RAMP_NS + timeout_ns)
            return failure_set(ends->failure, -ETIME,
                               "--load: the flow delivered nothing in %s; check that the path "
                               "carries packets of the full MTU, or raise --timeout",
                               format_duration(timeout_ns).text);
        run_ends_work(ends, clock_now_ns() + LOOK_PERIOD_NS);
    }
    return ends->failure->error;
}

static void measure_loaded(const struct flow *flow, uint64_t *iterations)
{
    struct run_ends *ends = flow->ends;
    uint64_t bytes = delivered_bytes(flow);
    uint64_t began_ns = clock_now_ns();

    run_series(ends, 1, "loaded", ends->options->settings.first_bytes, iterations);
    check(flow);
    int error = feed_fact(
        ends->feed, PARTICIPANT_LOCAL, FACT_LOAD, "%" PRIu64,
        scale(8 * (delivered_bytes(flow) - bytes), NS_PER_SECOND, clock_now_ns() - began_ns + 1));

    if (!error && flow->shares_cpu)
        error = feed_note(ends->feed, PARTICIPANT_LOCAL,
                          "the flow had no CPU of its own, so it also took time from the loop; "
                          "that cause is named whylat-load");
    failure_check(ends->failure, error, "process the events");
}

void run_load_measure(struct run_ends *ends, const struct engine_options loops[ROLE_COUNT],
                      uint64_t *iterations)
{
    struct flow flow = {.ends = ends};

    /* A device that cannot carry the flow says so before the idle series. */
    if (!open_end(&flow, &loops[ROLE_INITIATOR]) &&
        !run_series(ends, 0, "idle", ends->options->settings.first_bytes, iterations) &&
        !run_ends_should_stop(ends) && !start(&flow, loops[ROLE_RESPONDER]) &&
        !await_full_speed(&flow))
        measure_loaded(&flow, iterations);
    for (int role = 0; role < ROLE_COUNT; role++)
        load_end_close(&flow.end[role]);
}
