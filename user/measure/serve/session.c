#include "measure/serve/session.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/format.h"
#include "base/log.h"
#include "base/text.h"
#include "host/host_facts.h"
#include "host/tcp.h"
#include "loop/engine_table.h"
#include "measure/load_end.h"
#include "measure/loop_ends.h"
#include "measure/serve/event_shipper.h"
#include "measure/serve/order.h"
#include "peer/request_order.h"

/* What a client without the token may ask for. */
#define STRANGER_MESSAGE_LIMIT RUN_ALL_SIZES_LIMIT
#define STRANGER_TIMEOUT_LIMIT_NS (60 * NS_PER_SECOND)
/* The client may be loading its BPF programs. */
#define SET_UP_PATIENCE_NS (25 * NS_PER_SECOND)
/* Longer than the client's pulse, so that the drain for a ping is the only one. */
#define RARE_PERIOD_NS (600 * NS_PER_MS)

struct session {
    const struct serve_options *options;
    struct run_settings settings;
    struct channel channel;
    struct tcp_name client;
    struct request_order order;
    enum message_type last_request; /* of those that the worker answers */
    struct placement placement;
    struct worker *worker;
    struct load_end load;
    struct loop_ends loops;
    struct event_shipper shipper;
    struct failure failure;
    bool client_failed; /* the connection is of no more use */
    bool trusted;
    bool shares_cpus;   /* with the client */
    bool is_only_asked; /* whether this server is there */
    uint64_t heard_ns;
};

static int fail_connection(struct session *session, int error)
{
    if (!error)
        return 0;
    session->client_failed = true;
    if (error == -EPROTO)
        return failure_set(&session->failure, error, "dropped for a malformed or untimely message");
    if (error == -EILSEQ)
        return failure_set(&session->failure, error, "dropped: a message was changed on its way");
    if (error == -ETIMEDOUT)
        return failure_set(&session->failure, error, "dropped: the client has fallen silent");
    if (error == -ECONNRESET)
        return failure_set(&session->failure, error, "the client left before the end");
    return failure_set(&session->failure, error, "dropped: %s", strerror(-error));
}

static void send_message(struct session *session, const struct message *message)
{
    uint64_t deadline_ns = clock_now_ns() + session->settings.timeout_ns;

    if (!session->client_failed)
        fail_connection(session, channel_send(&session->channel, message, deadline_ns));
}

/* The events go first: the client may stop reading at the reply. */
static void answer(struct session *session, const struct reply *reply)
{
    fail_connection(session, event_shipper_flush(&session->shipper));
    send_message(session, &(struct message){MESSAGE_REPLY, .reply = *reply});
    if (session->order.replies_owed)
        session->order.replies_owed--;
    session->heard_ns = clock_now_ns();
}

static void answer_with_failure(struct session *session)
{
    struct reply reply = {.error = (uint64_t)-session->failure.error};

    text_copy(reply.text, sizeof(reply.text), session->failure.text);
    answer(session, &reply);
    session->client_failed = true;
}

static int adopt_settings(struct session *session, const struct open_request *open)
{
    struct run_settings *settings = &session->settings;
    const struct engine_type *engine = engine_by_number(open->transport);
    int asked_cpu = (int)open->cpu_plus_one - 1;

    if (settings->engine && settings->engine != engine)
        return failure_set(&session->failure, -EINVAL, "this server takes only --transport %s",
                           settings->engine->name);
    if (engine->flags & ENGINE_ONE_HOST && !tcp_peer_is_local(session->channel.fd))
        return failure_set(&session->failure, -EINVAL,
                           "--transport %s needs both ends on one host; between two, use verbs",
                           engine->name);
    if (!session->trusted && open->last_bytes > STRANGER_MESSAGE_LIMIT)
        return failure_set(&session->failure, -EPERM,
                           "messages above %s need the token that 'whylat serve' printed",
                           format_bytes(STRANGER_MESSAGE_LIMIT).text);
    if (settings->cpu != RUN_ANY_CPU && asked_cpu != RUN_ANY_CPU && asked_cpu != settings->cpu)
        return failure_set(&session->failure, -EINVAL,
                           "this server was started with --cpu %d; leave out --peer-cpu",
                           settings->cpu);
    settings->engine = engine;
    settings->operation = open->operation;
    settings->first_bytes = open->first_bytes;
    settings->last_bytes = open->last_bytes;
    settings->timeout_ns =
        session->trusted ? open->timeout_ns : MIN(open->timeout_ns, STRANGER_TIMEOUT_LIMIT_NS);
    settings->cpu = MAX(settings->cpu, asked_cpu);
    return 0;
}

static int start_worker(struct session *session, const struct open_request *open)
{
    struct worker_options options = {.engine.settings = &session->settings,
                                     .engine.role = ROLE_RESPONDER,
                                     .engine.initiator = &open->address};
    struct failure *failure = &session->failure;

    if (adopt_settings(session, open))
        return failure->error;
    const struct engine_type *engine = session->settings.engine;
    bool has_operations = engine->flags & ENGINE_HAS_OPERATIONS;

    tcp_addresses(session->channel.fd, &options.engine.local_address, &options.engine.peer_address);
    if (placement_open(&session->placement, engine_preference_of(&options.engine).numa_node,
                       failure))
        return failure->error;
    session->shares_cpus = open->client_cpu_plus_one;
    if (session->shares_cpus)
        cpu_mask_add(&session->placement.loops, (int)open->client_cpu_plus_one - 1);
    options.cpu = placement_take(&session->placement, session->settings.cpu, "--peer-cpu", failure);
    if (options.cpu < 0)
        return failure->error;
    log_info("%s: %s%s%s on cpu %d, %s", session->client.text, engine->name,
             has_operations ? " " : "", has_operations ? operation_names[open->operation] : "",
             options.cpu, session->trusted ? "with the token" : "without the token: latency alone");
    return failure_check(failure, worker_start(&options, &session->worker),
                         "start the loop's process");
}

static const char *why_no_events(const struct session *session, const struct trace_request *trace)
{
    if (!trace->enabled)
        return "--no-trace was given";
    if (!session->options->trace)
        return "the server was started with --no-trace";
    return session->trusted ? ""
                            : "no token was given, so the server gave latency alone; add the "
                              "--token that 'whylat serve' printed, or set WHYLAT_TOKEN on both "
                              "hosts";
}

static int start_collector(struct session *session, const struct trace_request *trace)
{
    struct reply reply = {0};
    struct loop_ends_options options = {
        .feed = &session->shipper.feed,
        .workers[ROLE_RESPONDER] = session->worker,
        .placement = &session->placement,
        .rare_period_ns = RARE_PERIOD_NS,
        .tracer = session->options->tracer,
    };

    text_copy(reply.text, sizeof(reply.text), why_no_events(session, trace));
    options.trace = !reply.text[0];
    options.tracer.sources &= (unsigned)trace->sources;
    options.tracer.stacks |= trace->stacks;
    int error = failure_check(
        &session->failure,
        event_shipper_open(&session->shipper, &session->channel, session->settings.timeout_ns),
        "collect events");

    session->shipper.discards = !options.trace;
    if (!error)
        error = loop_ends_open(&session->loops, &options, &session->failure);
    if (error)
        return error;
    reply.value =
        (options.trace && session->loops.end[ROLE_RESPONDER].is_watched ? TRACE_RECORDS_FOLLOW
                                                                        : 0) |
        (session->loops.shares_cpu ? TRACE_SHARES_CPU : 0);
    answer(session, &reply);
    return 0;
}

/* The flow runs until the session ends. The client sees it if this end fails meanwhile. */
static int start_load(struct session *session, const struct message *request)
{
    struct load_end *load = &session->load;
    struct engine_options loop = {
        .settings = &session->settings, .role = ROLE_RESPONDER, .initiator = &request->peer};

    tcp_addresses(session->channel.fd, &loop.local_address, &loop.peer_address);
    if (load_end_open(load, &loop, session->worker->cpu, session->loops.measurement,
                      &session->failure))
        return session->failure.error;
    worker_send(load->worker, request);
    answer(session, &(struct reply){.value = load->shares_cpu, .address = load->address});
    return 0;
}

static int prepare_run(struct session *session, struct run_request *run)
{
    run->plan.watches_cpu = session->loops.end[ROLE_RESPONDER].is_watched;
    session->loops.in_batch = run->plan.is_batch;
    return run->warm_up || run->plan.first_index
               ? 0
               : loop_ends_begin_series(&session->loops, (uint32_t)run->series);
}

static void answer_ping(struct session *session, const struct ping *ping)
{
    send_message(session,
                 &(struct message){MESSAGE_PONG, .ping = {ping->client_ns, clock_now_ns()}});
    if (session->loops.measurement && session->order.stage == STAGE_IN_SERIES &&
        !fail_connection(session, measurement_round(session->loops.measurement)))
        fail_connection(session, event_shipper_flush(&session->shipper));
}

static void obey(struct session *session, const struct order *order)
{
    struct message answer = {MESSAGE_SUMMARY,
                             .summary.error = "a mesh needs the token of each server"};

    session->is_only_asked = !order->host[0];
    if (session->trusted && order->host[0])
        log_info("%s: measuring against %s", session->client.text, order->host);
    if (session->trusted)
        order_carry_out(order, session->options, &session->channel, &answer.summary);
    send_message(session, &answer);
}

static void finish(struct session *session)
{
    if (fail_connection(session, loop_ends_finish(&session->loops)))
        return;
    /* On one kernel, the tracer that came last leaves quickly only if it leaves first. */
    if (session->shares_cpus)
        loop_ends_close(&session->loops);
    answer(session, &(struct reply){0});
}

static void handle(struct session *session, struct message *request)
{
    int error = 0;

    switch (request->type) {
    case MESSAGE_ORDER:
        obey(session, &request->order);
        return;
    case MESSAGE_PING:
        answer_ping(session, &request->ping);
        return;
    case MESSAGE_TRACE:
        if (start_collector(session, &request->trace))
            answer_with_failure(session);
        return;
    case MESSAGE_LOAD:
        if (start_load(session, request))
            answer_with_failure(session);
        return;
    case MESSAGE_FINISH:
        finish(session);
        return;
    case MESSAGE_OPEN:
        error = start_worker(session, &request->open);
        break;
    case MESSAGE_RUN:
        error = fail_connection(session, prepare_run(session, &request->run));
        break;
    case MESSAGE_END:
        session->loops.in_batch = false;
        error = fail_connection(session, loop_ends_end_series(&session->loops));
        break;
    default:
        break;
    }
    if (error) {
        answer_with_failure(session);
        return;
    }
    if (request_reply_count(request->type, ROLE_RESPONDER))
        session->last_request = request->type;
    worker_send(session->worker, request);
}

static void take_request(struct session *session)
{
    struct message request;
    int error = channel_receive(&session->channel, &request);

    if (error == -EAGAIN)
        return;
    if (!error && !request_order_admit(&session->order, &request))
        error = -EPROTO;
    if (fail_connection(session, error))
        return;
    session->heard_ns = clock_now_ns();
    handle(session, &request);
}

static void take_reply(struct session *session)
{
    struct reply reply;

    worker_receive(session->worker, &reply);
    bool loop_is_over = session->last_request == MESSAGE_RUN && session->order.replies_owed == 1;

    if (reply.error)
        failure_set(&session->failure, -(int)reply.error, "%s", reply.text);
    if (loop_is_over && session->loops.in_batch && !reply.error)
        fail_connection(session, measurement_round(session->loops.measurement));
    else if (loop_is_over)
        fail_connection(session, loop_ends_end_series(&session->loops));
    answer(session, &reply);
    /* After a failed loop the client still collects the last events. */
    if (reply.error && (!loop_is_over || reply.error == ECHILD))
        session->client_failed = true;
}

static uint64_t deadline_of(const struct session *session)
{
    enum request_stage stage = session->order.stage;
    bool sets_up = stage != STAGE_GREETED &&
                   (stage != STAGE_IN_SERIES || session->last_request != MESSAGE_RUN);

    return session->heard_ns + session->settings.timeout_ns + (sets_up ? SET_UP_PATIENCE_NS : 0);
}

/* The client may still hear us, and would otherwise take the close for this server's death. */
static void drop_silent_client(struct session *session)
{
    struct message farewell = {MESSAGE_REPLY, .reply.error = ETIMEDOUT};

    snprintf(farewell.reply.text, sizeof(farewell.reply.text),
             "the server heard nothing from this client for %s: the network loses its packets, or "
             "it was stopped; check both, or allow more time with --timeout",
             format_duration(clock_now_ns() - session->heard_ns).text);
    channel_send(&session->channel, &farewell, 0);
    fail_connection(session, -ETIMEDOUT);
}

uint64_t session_prepare_poll(const struct session *session, struct pollfd fds[SESSION_POLL_FDS])
{
    fds[0] = (struct pollfd){.fd = session->channel.fd, .events = POLLIN};
    fds[1] = (struct pollfd){.fd = session->worker ? session->worker->fd : -1, .events = POLLIN};
    return MIN(deadline_of(session),
               session->loops.measurement ? loop_ends_due_ns(&session->loops) : UINT64_MAX);
}

bool session_work(struct session *session, const struct pollfd fds[SESSION_POLL_FDS])
{
    if (fds[1].revents)
        take_reply(session);
    if (!session->client_failed)
        take_request(session);
    if (!session->client_failed && clock_now_ns() >= deadline_of(session))
        drop_silent_client(session);
    if (session->client_failed || session->order.stage == STAGE_FINISHED)
        return false;
    if (session->loops.measurement && clock_now_ns() >= loop_ends_due_ns(&session->loops))
        fail_connection(session, measurement_round(session->loops.measurement));
    return !session->client_failed;
}

struct session *session_open(const struct serve_options *options, struct channel *channel)
{
    struct session *session = calloc(1, sizeof(*session));

    if (!session) {
        channel_close(channel);
        return NULL;
    }
    session->options = options;
    session->settings = options->settings;
    session->channel = *channel;
    session->client = tcp_peer_name(channel->fd);
    session->trusted = tls_is_trusted(channel->tls);
    uint64_t boot = htobe64(host_boot_hash(""));
    struct reply welcome = {.value = (uint64_t)(options->settings.cpu + 1),
                            .address.length = sizeof(boot)};

    memcpy(welcome.address.bytes, &boot, sizeof(boot));
    answer(session, &welcome);
    return session;
}

int session_close(struct session *session)
{
    if (session->order.stage != STAGE_FINISHED)
        failure_set(&session->failure, -EINTR, "the server was stopped before the end");
    int error = session->failure.error;

    channel_close(&session->channel);
    load_end_close(&session->load);
    worker_free(session->worker);
    loop_ends_close(&session->loops);
    event_shipper_close(&session->shipper);
    if (error || !session->is_only_asked)
        log_info("%s: %s", session->client.text, error ? session->failure.text : "done");
    free(session);
    return error;
}

void session_refuse(struct channel *channel)
{
    static const struct message busy = {
        .type = MESSAGE_REPLY,
        .reply.error = EBUSY,
        .reply.text = "the server is busy with another client; try again when that has finished, "
                      "or start a second server with -p",
    };

    channel_send(channel, &busy, 0);
    channel_close(channel);
}
