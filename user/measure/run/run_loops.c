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
    peer.run.plan.watches_cpu = ends->loops.end[ROLE_RESPONDER].is_watched;
    run_ends_send(ends, ROLE_RESPONDER, &peer);
    int error = run_ends_await(ends, ROLE_RESPONDER, 1, request->plan.timeout_ns);

    if (!error)
        run_ends_send(ends, ROLE_INITIATOR, &own);
    return error;
}

bool run_loops_work(struct run_ends *ends, uint64_t until_ns)
{
    run_ends_work(ends, until_ns);
    run_ends_feel_pulse(ends);
    return ends->end[ROLE_INITIATOR].replies_owed && !ends->failure->error &&
           !run_ends_should_stop(ends);
}

int run_loops_stop(struct run_ends *ends)
{
    for (int role = 0; role < ROLE_COUNT; role++) {
        if (ends->end[role].replies_owed)
            run_ends_send(ends, role, &(struct message){.type = MESSAGE_STOP});
        run_ends_settle(ends, role);
    }
    return ends->failure->error;
}
