#include "preload/mpi/requests.h"

#include <sys/param.h>

#include "preload/mpi/timing.h"

#define SLOTS 8192
#define MOST_AT_ONCE 1024 /* of the requests of one call; further ones have no known peer */

/* Places among the arguments, or -1. */
struct completion {
    int count;
    int requests;
    int flag;
    int done_count;
    int indices;
    int statuses;
    bool waits;
};

static const struct completion completions[MPI_CALL_COUNT] = {
    [MPI_CALL_Wait] = {-1, 0, -1, -1, -1, 1, true},
    [MPI_CALL_Test] = {-1, 0, 1, -1, -1, 2, false},
    [MPI_CALL_Waitall] = {0, 1, -1, -1, -1, 2, true},
    [MPI_CALL_Testall] = {0, 1, 2, -1, -1, 3, false},
    [MPI_CALL_Waitany] = {0, 1, -1, -1, 2, 3, true},
    [MPI_CALL_Testany] = {0, 1, 3, -1, 2, 4, false},
    [MPI_CALL_Waitsome] = {0, 1, -1, 2, 3, 4, true},
    [MPI_CALL_Testsome] = {0, 1, -1, 2, 3, 4, false},
};

static struct request table[SLOTS];
static size_t wildcard_count;
/* One thread at a time is timed, so these need no place on its stack. */
static struct request *found[MOST_AT_ONCE];
static struct meeting meetings[MOST_AT_ONCE];
static _Alignas(word) char own_statuses[MOST_AT_ONCE * MOST_STATUS_BYTES];

static void remove_request(struct request *request)
{
    wildcard_count -= request->communicator != 0;
    request->handle = request->communicator = 0;
}

void requests_add(const struct request *request)
{
    struct request *slot = &table[mix(request->handle) % SLOTS];

    remove_request(slot);
    *slot = *request;
    wildcard_count += request->communicator != 0;
}

static size_t find_all(word handles, int count)
{
    size_t known = handles ? (size_t)MIN(MAX(count, 0), MOST_AT_ONCE) : 0;

    for (size_t i = 0; i < known; i++) {
        word handle = handle_at(handles, i);
        struct request *slot = &table[mix(handle) % SLOTS];

        found[i] = slot->handle == handle && handle ? slot : NULL;
    }
    return known;
}

int requests_start(struct call *call)
{
    bool is_many = call->id == MPI_CALL_Startall;
    size_t count = find_all(call->arguments[is_many], is_many ? (int)call->arguments[0] : 1);
    size_t met = 0;

    timing_enter(&(struct site_key){call->caller, call->id, call->id, .member_count = 1});
    for (size_t i = 0; i < count; i++)
        if (found[i] && found[i]->is_persistent && !found[i]->communicator)
            meetings[met++] = found[i]->meeting = meet_peer(
                &found[i]->envelope, mpi_calls[found[i]->call].action == MPI_DOES_PLAN_SEND);
    timing_leave(meetings, met);
    return invoke(call->next, call->arguments);
}

static void enter_wait(const struct call *call, size_t count, bool may_fail)
{
    const struct request *only = count == 1 ? found[0] : NULL;
    struct site_key key = {call->caller, call->id, call->id, 0, true, 1};

    if (only && only->meeting.named.flags & MPI_STEP_COLLECTIVE) {
        key.awaited_call = only->call;
        key.member_count = only->meeting.members.count;
    }
    for (size_t i = 0; i < count; i++)
        key.size_class = MAX(key.size_class, found[i] ? found[i]->size_class : 0);
    timing_enter_wait(&key, only ? &only->meeting : &(struct meeting){.named.peer = MPI_NO_RANK},
                      may_fail);
}

/* Gives the number of meetings that have ended. */
static size_t take_done(const struct completion *shape, const word *arguments, size_t count)
{
    word statuses = arguments[shape->statuses];
    int done = shape->indices < 0 ? (int)count : 1;
    size_t met = 0;

    if (shape->done_count >= 0)
        done = *(const int *)arguments[shape->done_count];
    if (shape->flag >= 0 && !*(const int *)arguments[shape->flag])
        done = 0;
    for (int i = 0; i < done; i++) {
        int index = shape->indices < 0 ? i : ((const int *)arguments[shape->indices])[i];
        struct request *request = index >= 0 && (size_t)index < count ? found[index] : NULL;

        if (!request || !request->handle)
            continue;
        meetings[met] = request->meeting;
        if (request->communicator && statuses != library.no_status) {
            const struct envelope envelope =
                envelope_in(request->communicator, statuses, (size_t)i);

            meetings[met] = meet_peer(&envelope, false);
        }
        met += meetings[met].channel != NULL;
        if (!request->is_persistent)
            remove_request(request);
    }
    return met;
}

int requests_complete(struct call *call)
{
    const struct completion *shape = &completions[call->id];
    word *arguments = call->arguments;
    int given = shape->count < 0 ? 1 : (int)arguments[shape->count];
    size_t count = find_all(arguments[shape->requests], given);

    if (wildcard_count && arguments[shape->statuses] == library.no_status && given <= MOST_AT_ONCE)
        arguments[shape->statuses] = (word)own_statuses;
    enter_wait(call, count, !shape->waits);
    int error = invoke(call->next, arguments);
    size_t met = error ? 0 : take_done(shape, arguments, count);

    if (error || shape->waits || *(const int *)arguments[MAX(shape->flag, shape->done_count)])
        timing_leave(meetings, met);
    else
        timing_fail_poll();
    return error;
}

void requests_forget_communicator(word handle)
{
    for (struct request *request = table; wildcard_count && request < table + SLOTS; request++)
        if (request->communicator == handle)
            remove_request(request);
}
