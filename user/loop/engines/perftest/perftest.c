/*
 * The verbs engine with one of perftest's programs as the peer. In a ping-pong both of their ends
 * time from one post to the next, so this end is an initiator whichever of the two sends first.
 */
#include "loop/engines/perftest/perftest.h"

#include <errno.h>
#include <stdlib.h>

#include "base/format.h"
#include "loop/engines/perftest/perftest_handshake.h"

/* perftest calibrates its clock around each size, which takes it a few tenths of a second. */
#define CALIBRATION_NS NS_PER_SECOND
#define SORT_NS_PER_SAMPLE 500
/* How long a peer that wants more messages still gets them, since it would wait for ever. */
#define COURTESY_NS NS_PER_SECOND
#define NAP_MS 100

struct perftest_end {
    struct verbs_end end;
    struct perftest_link link;
    uint64_t message_bytes;
    uint64_t ends_by_ns; /* with -D: from then on, silence means that the peer's time is up */
    bool has_news;
    bool has_finished;
};

static const char *program(const struct perftest_end *self)
{
    return perftest_program(self->end.run->operation);
}

/* The server of ib_write_lat does, and the client of ib_send_lat. */
static bool sends_first(const struct perftest_end *self)
{
    return self->end.run->listens == (self->end.run->operation == OPERATION_WRITE);
}

static bool peer_has_news(struct perftest_end *self)
{
    return perftest_link_has_news(&self->link, 0) ||
           (self->link.uses_cm && verbs_cm_has_ended(&self->end.cm));
}

static int fail_stopped(struct perftest_end *self, int error)
{
    struct engine *engine = self->end.endpoint.engine;
    int down = verbs_endpoint_check_port(&self->end.endpoint);

    if (down)
        return down;
    if (self->end.traffic.arrived < 2)
        return failure_set(&engine->failure, error,
                           "no message comes from the peer; check that it is %s, with the same -s "
                           "or -a and the same -c",
                           program(self));
    return failure_set(&engine->failure, error,
                       "%s stopped after %s messages of %s; give both ends the same -n or -D, and "
                       "the same -s or -a",
                       program(self), format_count(self->end.traffic.arrived).text,
                       format_bytes(self->message_bytes).text);
}

/* News counts only at the next call: the peer's last message may have come just before it. */
static int on_silence(void *context)
{
    struct perftest_end *self = context;

    /* This end may have seen the first message, which started the peer's timer, late. */
    if (clock_now_ns() + (self->has_news ? CALIBRATION_NS : 0) >= self->ends_by_ns)
        return -ECANCELED;
    if (self->has_news)
        return fail_stopped(self, -ECONNRESET);
    self->has_news = peer_has_news(self);
    return 0;
}

static int perftest_open(struct engine *engine, const struct engine_options *options)
{
    struct perftest_end *self = engine->state = calloc(1, sizeof(*self));

    if (!self)
        return -ENOMEM;
    struct verbs_endpoint *endpoint = &self->end.endpoint;
    verbs_end_init(&self->end, engine, options->settings, options->settings->listens);
    /* The choice is made again once the way to the peer is known; this one fails early. */
    const struct verbs_hints hints = {
        .local_ip = perftest_local_ip(options->settings, &(struct in6_addr)IN6ADDR_ANY_INIT)};
    int error = verbs_port_find(engine, &endpoint->settings, &hints, &endpoint->port);
    if (!error)
        error = verbs_end_suit_port(&self->end);
    if (error)
        return error;
    if (endpoint->port.fabric == RDMA_FABRIC_IWARP && !verbs_end_uses_cm(&self->end))
        return failure_set(&engine->failure, -EINVAL, "%s is an iWARP device; give both ends -R",
                           endpoint->port.device);
    return perftest_link_open(&self->link, &self->end);
}

static int perftest_connect(struct engine *engine, const struct engine_address *peer UNUSED)
{
    struct perftest_end *self = engine->state;
    int error = perftest_link_connect(&self->link);

    if (!error)
        error = perftest_handshake(&self->link, &self->end);
    return error ? error : verbs_end_describe(&self->end);
}

static int say_goodbye(struct perftest_end *self)
{
    struct perftest_link *link = &self->link;
    int error = perftest_receive_keys(link, &self->end);

    if (error)
        return error;
    /* The peer may be gone before it acknowledges these. */
    if (link->run->listens)
        perftest_send_keys(link, &self->end);
    if (!link->uses_cm)
        perftest_link_send(link, "done", sizeof("done"));
    return 0;
}

/* The device answers reads and atomics; the client says when it has had enough. */
static int see_client_through(struct perftest_end *self)
{
    struct verbs_endpoint *endpoint = &self->end.endpoint;

    while (!self->has_finished && !perftest_link_has_news(&self->link, NAP_MS)) {
        if (verbs_endpoint_check_port(endpoint))
            return -ENETDOWN;
    }
    if (!self->has_finished && say_goodbye(self))
        return failure_replace(&endpoint->engine->failure, -ECONNRESET,
                               "the client left before it had finished, and its own output may say "
                               "why; check that it is %s, with the same -s or -a",
                               program(self));
    self->has_finished = true;
    return ENGINE_NOTHING_TO_TIME;
}

/* Returns 1 for a message, and 0 once the peer has news or the time is up. */
static int await_message(struct perftest_end *self, uint64_t patience_ns)
{
    uint64_t deadline_ns = clock_now_ns() + patience_ns;

    for (bool is_last_look = false;;) {
        int result = verbs_traffic_poll(&self->end.traffic);

        if (result || is_last_look)
            return result;
        is_last_look = peer_has_news(self) || clock_now_ns() > deadline_ns;
    }
}

static int answer(struct perftest_end *self)
{
    int error = verbs_traffic_post(&self->end.traffic);

    return error ? error : verbs_traffic_shadow(&self->end.traffic);
}

static int perftest_begin(struct engine *engine, uint64_t message_bytes, uint64_t *exact_count)
{
    struct perftest_end *self = engine->state;
    struct verbs_traffic *traffic = &self->end.traffic;
    const struct run_settings *run = self->end.run;

    if (self->end.endpoint.is_passive)
        return see_client_through(self);
    self->message_bytes = message_bytes;
    int result = run->operation == OPERATION_SEND ? perftest_barrier(&self->link, &self->end) : 0;
    if (!result)
        result = verbs_traffic_begin(traffic, &self->end.peer, message_bytes);
    if (result || verbs_is_one_sided(run->operation))
        return result;
    /* The first message is not timed: it waits for the peer's calibration. */
    traffic->on_silence = NULL;
    result = sends_first(self) ? answer(self) : 0;
    if (!result)
        result = await_message(self, run->timeout_ns + CALIBRATION_NS);
    if (result <= 0)
        return result ? result : fail_stopped(self, -ETIME);
    traffic->on_silence = on_silence;
    traffic->context = self;
    self->has_news = false;
    self->ends_by_ns = run->duration_ns ? clock_now_ns() + run->duration_ns : UINT64_MAX;
    *exact_count = run->duration_ns ? 0 : run->iterations - 1;
    return 0;
}

/* Waits for the peer to finish, and answers it meanwhile. Returns how many messages still came. */
static uint64_t outlast_peer(struct perftest_end *self, uint64_t patience_ns)
{
    struct verbs_traffic *traffic = &self->end.traffic;
    uint64_t arrived_before = traffic->arrived;
    int result = await_message(self, MIN(patience_ns, CALIBRATION_NS));

    /* Only a message can tell a slow peer from one that waits for more. */
    if (!result && sends_first(self) && traffic->sent == traffic->arrived && !peer_has_news(self) &&
        !answer(self))
        result = await_message(self, MIN(patience_ns, CALIBRATION_NS));
    for (uint64_t limit_ns = clock_now_ns() + COURTESY_NS; result > 0;) {
        if (clock_now_ns() > limit_ns || answer(self))
            return traffic->arrived - arrived_before;
        result = await_message(self, CALIBRATION_NS);
    }
    /* Since 2024 a client waits for its server to disconnect, and a write test has no goodbye. */
    if (self->link.uses_cm && self->end.run->listens && self->end.run->operation == OPERATION_WRITE)
        verbs_cm_disconnect(&self->end.cm);
    for (uint64_t limit_ns = clock_now_ns() + patience_ns;
         !peer_has_news(self) && clock_now_ns() < limit_ns;)
        perftest_link_has_news(&self->link, NAP_MS);
    return traffic->arrived - arrived_before;
}

static int finish(struct perftest_end *self, bool complete)
{
    const struct run_settings *run = self->end.run;
    struct engine *engine = self->end.endpoint.engine;
    uint64_t patience_ns = complete ? run->timeout_ns + run->iterations * SORT_NS_PER_SAMPLE : 0;
    bool says_goodbye = run->operation != OPERATION_WRITE;
    int error = says_goodbye && !run->listens ? perftest_send_keys(&self->link, &self->end) : 0;

    if (error || verbs_is_one_sided(run->operation))
        return error ? error : say_goodbye(self);
    uint64_t surplus = outlast_peer(self, MAX(patience_ns, NAP_MS * NS_PER_MS));
    bool has_news = peer_has_news(self);

    if (has_news && says_goodbye)
        error = say_goodbye(self);
    if (has_news && (!surplus || run->duration_ns))
        return error;
    return failure_replace(&engine->failure, -EPROTO,
                           "%s %s; give both ends the same -n or -D, and the same -s or -a",
                           program(self), surplus ? "wanted more iterations" : "did not finish");
}

static int perftest_end(struct engine *engine, bool complete)
{
    struct perftest_end *self = engine->state;
    struct verbs_traffic *traffic = &self->end.traffic;
    const struct run_settings *run = self->end.run;
    bool is_last = self->message_bytes * 2 > self->end.endpoint.message_limit;
    int error = 0;

    verbs_endpoint_note_events(&self->end.endpoint);
    if (self->end.endpoint.is_passive)
        return 0;
    traffic->on_silence = NULL;
    if (!verbs_is_one_sided(run->operation) && !sends_first(self) &&
        traffic->sent < traffic->arrived)
        error = answer(self);
    if (complete && !is_last)
        return error;
    error = finish(self, complete);
    /* What cut the run short has been told already. */
    return complete ? error : 0;
}

static void perftest_explain_silence(struct engine *engine)
{
    struct perftest_end *self = engine->state;

    if (verbs_is_one_sided(self->end.run->operation))
        verbs_endpoint_check_port(&self->end.endpoint);
    else
        fail_stopped(self, -ETIME);
}

static void perftest_close(struct engine *engine)
{
    struct perftest_end *self = engine->state;

    if (!self)
        return;
    verbs_cm_close(&self->end.cm);
    perftest_link_close(&self->link);
    free(self);
}

const struct engine_ops perftest_ops = {
    .open = perftest_open,
    .connect = perftest_connect,
    .begin = perftest_begin,
    .post = verbs_end_post,
    .shadow = verbs_end_shadow,
    .poll = verbs_end_poll,
    .end = perftest_end,
    .explain_silence = perftest_explain_silence,
    .close = perftest_close,
};
