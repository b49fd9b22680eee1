#include "preload/mpi/calls.h"

#include "preload/mpi/requests.h"
#include "preload/mpi/session.h"
#include "preload/mpi/timing.h"

static __thread bool is_inside; /* MPI calls itself, and so do other tools */
static bool is_busy;

static int argument(const struct call *call, int place)
{
    return place < 0 ? -1 : (int)call->arguments[place];
}

static void enter(const struct call *call, bool is_timed, uint32_t member_count)
{
    int count = argument(call, mpi_calls[call->id].count);
    /* A class spans a factor of four. */
    uint16_t size_class = count > 0 ? (uint16_t)((33 - __builtin_clz((unsigned)count)) / 2) : 0;

    timing_enter(
        &(struct site_key){call->caller, call->id, call->id, size_class, is_timed, member_count});
}

static int wait_for(struct call *call, const struct meeting *meeting, uint32_t member_count)
{
    enter(call, true, member_count);
    timing_await(meeting);
    int error = invoke(call->next, call->arguments);

    timing_leave(meeting, 1);
    return error;
}

/* The request is the argument after the communicator. */
static int post(struct call *call, struct request request)
{
    if (!request.is_persistent) {
        enter(call, false, 1);
        timing_leave(&request.meeting, 1);
    }
    int error = invoke(call->next, call->arguments);

    if (error)
        return error;
    request.handle = handle_at(call->arguments[mpi_calls[call->id].communicator + 1], 0);
    request.call = call->id;
    requests_add(&request);
    return 0;
}

static int post_message(struct call *call, const struct communicator *communicator, bool sends,
                        bool is_persistent)
{
    int peer = argument(call, mpi_calls[call->id].peer);
    struct request request = {.meeting.named.peer = communicator_peer(communicator, peer),
                              .is_persistent = is_persistent};

    if (!sends && peer == library.any_source)
        request.communicator = communicator->handle;
    else if (!is_persistent)
        request.meeting = meet_peer(request.meeting.named.peer, sends);
    return post(call, request);
}

/* Also a send and a receive in one. The status tells the source, where any would do. */
static int receive(struct call *call, const struct communicator *communicator, int status_place)
{
    const struct mpi_call *shape = &mpi_calls[call->id];
    bool sends = shape->action == MPI_DOES_EXCHANGE;
    bool may_fail = shape->action == MPI_DOES_TRY_TAKE;
    int source = argument(call, shape->communicator - 2);
    word handle = communicator->handle;
    word own_status[MOST_STATUS_BYTES / sizeof(word)];
    struct meeting meetings[2] = {{.named.peer = communicator_peer(communicator, source)}};

    if (sends)
        meetings[1] = meet_peer(communicator_peer(communicator, argument(call, shape->peer)), true);
    if (source == library.any_source && call->arguments[status_place] == library.no_status)
        call->arguments[status_place] = (word)own_status;
    if (may_fail) {
        timing_note_poll();
    } else {
        enter(call, true, 1);
        timing_await(meetings);
    }
    int error = invoke(call->next, call->arguments);

    if (!error && (!may_fail || *(const int *)call->arguments[shape->communicator + 1])) {
        if (source == library.any_source && (communicator = communicator_of(handle)))
            meetings[0].named.peer =
                communicator_peer(communicator, source_at(call->arguments[status_place], 0));
        meetings[0] = meet_peer(meetings[0].named.peer, false);
        if (shape->action == MPI_DOES_PROBE && meetings[0].channel)
            meetings[0].channel->count--;
    }
    if (!may_fail)
        timing_leave(meetings, 1 + sends);
    return error;
}

static int communicate(struct call *call, const struct communicator *communicator)
{
    const struct mpi_call *shape = &mpi_calls[call->id];
    int peer = argument(call, shape->peer);
    struct meeting meeting;

    switch (shape->action) {
    case MPI_DOES_SYNC:
    case MPI_DOES_LOOSE:
        meeting = meet_all(communicator, call->id, peer);
        return wait_for(call, &meeting, meeting.members.count);
    case MPI_DOES_STARTS:
        return post(call, (struct request){.meeting = meet_all(communicator, call->id, peer)});
    case MPI_DOES_SEND:
        meeting = meet_peer(communicator_peer(communicator, peer), true);
        return wait_for(call, &meeting, 1);
    case MPI_DOES_POST_SEND:
    case MPI_DOES_PLAN_SEND:
        return post_message(call, communicator, true, shape->action == MPI_DOES_PLAN_SEND);
    case MPI_DOES_POST_RECEIVE:
    case MPI_DOES_PLAN_RECEIVE:
        return post_message(call, communicator, false, shape->action == MPI_DOES_PLAN_RECEIVE);
    case MPI_DOES_TAKE:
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
    case MPI_DOES_POLL:
        timing_note_poll();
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
