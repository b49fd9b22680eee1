#include "preload/mpi/calls.h"

#include <sys/param.h>

#include "preload/mpi/requests.h"
#include "preload/mpi/session.h"
#include "preload/mpi/timing.h"

static __thread bool is_inside; /* MPI calls itself, and so do other tools */
static bool is_busy;

static int argument(const struct call *call, int place)
{
    return place < 0 ? -1 : (int)call->arguments[place];
}

/* Where each rank has a count of its own, they are added up. A class spans a factor of four. */
static uint16_t size_class_of(const struct call *call, const struct communicator *communicator)
{
    int place = mpi_calls[call->id].count;
    int64_t count = argument(call, place);

    if (place <= MPI_COUNTS_AT(0)) {
        const int *counts = (const int *)call->arguments[MPI_COUNTS_AT(0) - place];

        for (uint32_t i = count = 0;
             counts && !communicator->is_inter && i < communicator->members.count; i++)
            count += counts[i];
    }
    return count > 0 ? (uint16_t)((65 - __builtin_clzll((uint64_t)count)) / 2) : 0;
}

static void enter_wait(const struct call *call, const struct communicator *communicator,
                       const struct meeting *meeting, bool may_fail)
{
    const struct site_key key = {call->caller, call->id,
                                 call->id,     size_class_of(call, communicator),
                                 true,         MAX(meeting->members.count, 1)};

    timing_enter_wait(&key, meeting, may_fail);
}

static int wait_for(struct call *call, const struct communicator *communicator,
                    struct meeting meeting)
{
    enter_wait(call, communicator, &meeting, false);
    int error = invoke(call->next, call->arguments);

    timing_leave(&meeting, 1);
    return error;
}

/* The request is the argument after the communicator. */
static int post(struct call *call, const struct communicator *communicator, struct request request)
{
    request.call = call->id;
    request.size_class = size_class_of(call, communicator);
    if (!request.is_persistent) {
        timing_enter(
            &(struct site_key){call->caller, call->id, call->id, request.size_class, false, 1});
        timing_leave(&request.meeting, 1);
    }
    int error = invoke(call->next, call->arguments);

    if (error)
        return error;
    request.handle = handle_at(call->arguments[mpi_calls[call->id].communicator + 1], 0);
    requests_add(&request);
    return 0;
}

/* The tag is the argument after the peer. */
static struct envelope envelope_at(const struct call *call, const struct communicator *communicator,
                                   int place)
{
    return envelope_of(communicator, argument(call, place), argument(call, place + 1));
}

static bool has_wildcard(const struct call *call, int place)
{
    return argument(call, place) == library.any_source || argument(call, place + 1) == ANY_TAG;
}

static struct meeting meet_receiver(const struct call *call,
                                    const struct communicator *communicator)
{
    const struct envelope envelope = envelope_at(call, communicator, mpi_calls[call->id].peer);

    return meet_peer(&envelope, true);
}

static int post_message(struct call *call, const struct communicator *communicator, bool sends,
                        bool is_persistent)
{
    int place = mpi_calls[call->id].peer;
    struct request request = {.envelope = envelope_at(call, communicator, place),
                              .is_persistent = is_persistent};

    request.meeting.named.peer = request.envelope.world_peer;
    if (!sends && has_wildcard(call, place))
        request.communicator = communicator->handle;
    else if (!is_persistent)
        request.meeting = meet_peer(&request.envelope, sends);
    return post(call, communicator, request);
}

/* Also a probe, and a send and a receive in one. The status tells what a wildcard stood for. */
static int receive(struct call *call, const struct communicator *communicator, int status_place)
{
    const struct mpi_call *shape = &mpi_calls[call->id];
    bool sends = shape->action == MPI_DOES_EXCHANGE;
    bool may_fail = shape->action == MPI_DOES_TRY_TAKE || shape->action == MPI_DOES_TRY_PROBE;
    word wild = has_wildcard(call, shape->communicator - 2) ? communicator->handle : 0;
    word own_status[MOST_STATUS_BYTES / sizeof(word)];
    struct envelope envelope = envelope_at(call, communicator, shape->communicator - 2);
    struct meeting meetings[2] = {{.named.peer = envelope.world_peer}};

    if (sends)
        meetings[1] = meet_receiver(call, communicator);
    if (wild && call->arguments[status_place] == library.no_status)
        call->arguments[status_place] = (word)own_status;
    enter_wait(call, communicator, meetings, may_fail);
    int error = invoke(call->next, call->arguments);

    if (!error && may_fail && !*(const int *)call->arguments[shape->communicator + 1]) {
        timing_fail_poll();
        return 0;
    }
    if (!error) {
        envelope = wild ? envelope_in(wild, call->arguments[status_place], 0) : envelope;
        meetings[0] = meet_peer(&envelope, false);
    }
    if (meetings[0].channel &&
        (shape->action == MPI_DOES_PROBE || shape->action == MPI_DOES_TRY_PROBE))
        meetings[0].channel->count--;
    timing_leave(meetings, 1 + sends);
    return error;
}

static int communicate(struct call *call, const struct communicator *communicator)
{
    const struct mpi_call *shape = &mpi_calls[call->id];
    int peer = argument(call, shape->peer);

    switch (shape->action) {
    case MPI_DOES_SYNC:
    case MPI_DOES_LOOSE:
        return wait_for(call, communicator, meet_all(communicator, call->id, peer));
    case MPI_DOES_STARTS:
        return post(call, communicator,
                    (struct request){.meeting = meet_all(communicator, call->id, peer)});
    case MPI_DOES_SEND:
        return wait_for(call, communicator, meet_receiver(call, communicator));
    case MPI_DOES_POST_SEND:
    case MPI_DOES_PLAN_SEND:
        return post_message(call, communicator, true, shape->action == MPI_DOES_PLAN_SEND);
    case MPI_DOES_POST_RECEIVE:
    case MPI_DOES_PLAN_RECEIVE:
        return post_message(call, communicator, false, shape->action == MPI_DOES_PLAN_RECEIVE);
    case MPI_DOES_TAKE:
    case MPI_DOES_TRY_PROBE:
        return receive(call, communicator, shape->communicator + 2);
    case MPI_DOES_TRY_TAKE:
        return receive(call, communicator, shape->communicator + 3);
    default:
        return receive(call, communicator, shape->communicator + 1);
    }
}

static int make_timed(struct call *call)
{
    const struct mpi_call *shape = &mpi_calls[call->id];
    const struct communicator *communicator = NULL;

    switch (shape->action) {
    case MPI_DOES_START:
        return requests_start(call);
    case MPI_DOES_COMPLETE:
        return requests_complete(call);
    case MPI_DOES_ABORT:
        timing_enter(&(struct site_key){call->caller, call->id, call->id, 0, false, 1});
        timing_leave(NULL, 0);
        break;
    case MPI_DOES_FORGET:
        if (call->arguments[0]) {
            communicator_forget(handle_at(call->arguments[0], 0));
            requests_forget_communicator(handle_at(call->arguments[0], 0));
        }
        break;
    default:
        communicator = communicator_of(handle_of(call->arguments[shape->communicator]));
    }
    return communicator ? communicate(call, communicator) : invoke(call->next, call->arguments);
}

/* A call that overlaps another thread's goes untimed, and never waits for that one. */
static int make_alone(struct call *call)
{
    if (session.has_threads && __atomic_exchange_n(&is_busy, true, __ATOMIC_ACQUIRE)) {
        __atomic_fetch_add(&region->untimed, 1, __ATOMIC_RELAXED);
        return invoke(call->next, call->arguments);
    }
    int error = make_timed(call);

    __atomic_store_n(&is_busy, false, __ATOMIC_RELEASE);
    return error;
}

int call_make(struct call *call)
{
    enum mpi_action action = mpi_calls[call->id].action;
    int error = 0;

    if (is_inside)
        return invoke(call->next, call->arguments);
    is_inside = true;
    if (action == MPI_DOES_FINALIZE)
        session_end(call->caller);
    if (region && action != MPI_DOES_INIT)
        error = make_alone(call);
    else
        error = invoke(call->next, call->arguments);
    if (action == MPI_DOES_INIT && !error)
        session_begin();
    is_inside = false;
    return error;
}
