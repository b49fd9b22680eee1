#include "measure/run/run_loops.h"

/* The initiator should be the one to say that a reply is missing. */
#define RESPONDER_SLACK_NS NS_PER_SECOND

int run_loops_start(struct run_ends *ends, const struct run_request *request,
                    const struct loop_limits *peer_limits)
{
    struct message own = {MESSAGE_RUN, .run = *request};
    struct message peer = own;

    peer.run.plan.limits = *peer_limits;
    peer.run.plan.timeout_ns += request->plan.interval_ns + RESPONDER_SLACK_NS;
    peer.run.plan.watches_cpu = collector_watches(ends->collector, SIDE_REMOTE);
    run_ends_send(ends, SIDE_REMOTE, &peer);
    int error = run_ends_await(ends, SIDE_REMOTE, 1, request->plan.timeout_ns);

    if (!error)
        run_ends_send(ends, SIDE_LOCAL, &own);
    return error;
}

bool run_loops_work(struct run_ends *ends, uint64_t until_ns)
{
    run_ends_work(ends, until_ns);
    run_ends_feel_pulse(ends);
    return ends->end[SIDE_LOCAL].replies_owed && !ends->failure->error &&
           !run_ends_should_stop(ends);
}

int run_loops_stop(struct run_ends *ends)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        if (ends->end[side].replies_owed)
            run_ends_send(ends, side, &(struct message){.type = MESSAGE_STOP});
        run_ends_settle(ends, side);
    }
    return ends->failure->error;
}
