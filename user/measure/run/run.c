#include "measure/run/run.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/format.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"
#include "host/tcp.h"
#include "loop/engine_table.h"
#include "measure/run/run_load.h"
#include "measure/run/run_series.h"

/* Loading BPF programs on a busy or emulated server. */
#define TRACE_PATIENCE_NS (25 * NS_PER_SECOND)
#define CLOCK_PINGS 16

struct run {
    struct run_options options;
    struct run_ends ends;
    struct placement placement;
    struct peer_link link;
    void *shared_page;
    const struct feed *onward;
    struct feed feed;
    int moved_to[ROLE_COUNT]; /* the CPU plus one; 0 for a loop that has stayed */
};

static int connect_to_server(struct run *run)
{
    struct run_settings *settings = &run->options.settings;
    struct run_ends *ends = &run->ends;

    ends->end[ROLE_RESPONDER].link = &run->link;
    int error = peer_link_open(&run->link, settings, ends->feed, ends->failure);

    if (error || settings->engine)
        return error;
    engine_adopt(settings,
                 engine_choose(&(struct engine_needs){.two_hosts = !run->link.on_this_host}));
    const char *note = settings->engine->fallback_note;

    return failure_check(ends->failure,
                         note ? feed_note(ends->feed, PARTICIPANT_LOCAL, "%s", note) : 0,
                         "process the events");
}

static struct engine_options engine_options_of(const struct run *run, enum role role)
{
    struct engine_options options = {
        .settings = &run->options.settings, .role = role, .shared_page = run->shared_page};

    if (run->ends.end[ROLE_RESPONDER].link)
        tcp_addresses(run->link.channel.fd, &options.local_address, &options.peer_address);
    return options;
}

/* The CPUs that were asked for come first, so that the others are chosen around them. */
static int choose_cpus(struct run *run, bool has_local_peer, int numa_node)
{
    const struct run_settings *settings = &run->options.settings;
    struct placement *placement = &run->placement;
    struct run_end *end = run->ends.end;
    struct failure *failure = run->ends.failure;
    int peer_cpu = settings->peer_cpu;

    if (placement_open(placement, numa_node, failure))
        return failure->error;
    if (run->link.shares_cpus && peer_cpu == RUN_ANY_CPU)
        peer_cpu = run->link.server_cpu;
    if ((has_local_peer || run->link.shares_cpus) && peer_cpu != RUN_ANY_CPU)
        cpu_mask_add(&placement->loops, peer_cpu);
    end[ROLE_INITIATOR].cpu = placement_take(placement, settings->cpu, "--cpu", failure);
    if (has_local_peer)
        end[ROLE_RESPONDER].cpu = placement_take(placement, peer_cpu, "--peer-cpu", failure);
    return failure->error;
}

static int start_worker(struct run *run, enum role role)
{
    const struct run_settings *settings = &run->options.settings;
    struct run_end *end = &run->ends.end[role];
    struct worker_options options = {
        .engine = engine_options_of(run, role),
        .cpu = end->cpu,
        .sample_limit = role == ROLE_INITIATOR && settings->keep_samples ? settings->iterations : 0,
    };

    return failure_check(run->ends.failure, worker_start(&options, &end->worker),
                         "start the loop's process");
}

static int start_ends(struct run *run)
{
    struct run_settings *settings = &run->options.settings;
    bool alone = settings->perftest || (settings->engine && settings->engine->flags & ENGINE_ALONE);
    bool has_local_peer = !alone && !settings->host;
    int error = !alone && settings->host ? connect_to_server(run) : 0;

    if (error)
        return error;
    const struct engine_options initiator = engine_options_of(run, ROLE_INITIATOR);
    const struct engine_preference preference = engine_preference_of(&initiator);

    if (!settings->operation_given)
        settings->operation = preference.operation;
    error = choose_cpus(run, has_local_peer, preference.numa_node);
    if (!error && has_local_peer) {
        void *page = mmap(NULL, ENGINE_SHARED_BYTES, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS, -1, 0);

        if (page == MAP_FAILED)
            return failure_check(run->ends.failure, -errno, "map shared memory");
        run->shared_page = page;
        error = start_worker(run, ROLE_RESPONDER);
    }
    return error ?: start_worker(run, ROLE_INITIATOR)
                 ?: run_siblings_open(&run->ends.siblings, &run->options.cpus, &initiator,
                                      &run->placement, run->ends.failure);
}

static int open_ends(struct run *run)
{
    const struct run_settings *settings = &run->options.settings;
    struct run_ends *ends = &run->ends;
    struct run_end *local = &ends->end[ROLE_INITIATOR];
    struct run_end *remote = &ends->end[ROLE_RESPONDER];
    struct message request = {
        .type = MESSAGE_OPEN,
        .open.transport = engine_number(settings->engine),
        .open.operation = settings->operation,
        .open.first_bytes = settings->first_bytes,
        .open.last_bytes = settings->last_bytes,
        .open.timeout_ns = settings->timeout_ns,
        .open.cpu_plus_one = (uint64_t)(settings->peer_cpu + 1),
        .open.client_cpu_plus_one = run->link.shares_cpus ? (uint64_t)local->cpu + 1 : 0,
    };
    int error = run_ends_ask(ends, ROLE_INITIATOR, &request);

    if (!error && settings->listens)
        log_info("listening on port %u for one perftest client", settings->port);
    request.open.address = local->reply.address;
    if (!error)
        error = run_ends_ask(ends, ROLE_RESPONDER, &request);
    if (error)
        return error;
    remote->cpu = (int)MIN(remote->reply.value, CPU_MASK_LIMIT - 1);
    if (run->link.shares_cpus)
        cpu_mask_add(&run->placement.loops, remote->cpu);
    run_ends_send(ends, ROLE_RESPONDER,
                  &(struct message){MESSAGE_CONNECT, .peer = local->reply.address});
    error = run_ends_ask(ends, ROLE_INITIATOR,
                         &(struct message){MESSAGE_CONNECT, .peer = remote->reply.address});
    if (!error)
        error = run_ends_await(ends, ROLE_RESPONDER, 0, settings->timeout_ns);
    ends->series_flags = local->worker->info->flags | (remote->reply.value & SERIES_SOFT_TRANSPORT);
    ends->series_flags &= remote->reply.value | ~SERIES_TIMESTAMPS;
    return error;
}

/* A server counts as another host even on this one: it may be in another time namespace. */
static int describe_peer(const struct run_ends *ends)
{
    struct participant peer = participant_apart(PARTICIPANT_PEER);

    if (ends->end[ROLE_RESPONDER].worker)
        peer.host = peer.clock = PARTICIPANT_LOCAL;
    return sink_send(&ends->feed->sink,
                     &(struct event){EVENT_PARTICIPANT, PARTICIPANT_PEER, .described = peer});
}

static struct formatted cpus_of(const struct run *run, enum role role)
{
    struct formatted cpus;
    int length = snprintf(cpus.text, sizeof(cpus.text), "cpu %d", run->ends.end[role].cpu);

    if (run->moved_to[role])
        snprintf(cpus.text + length, sizeof(cpus.text) - (size_t)length, ", then %d",
                 run->moved_to[role] - 1);
    return cpus;
}

static int send_headline(const struct run *run)
{
    const struct run_settings *settings = &run->options.settings;
    const struct run_ends *ends = &run->ends;
    const char *host = settings->listens ? NULL : settings->host;
    char peer[320] = "";
    char pace[64] = "";

    if (ends->siblings.workers.count)
        return feed_fact(run->onward, PARTICIPANT_LOCAL, FACT_HEADLINE, "%s   cpus %s",
                         ends->end[ROLE_INITIATOR].worker->info->summary,
                         cpu_mask_format(&run->options.cpus, peer, sizeof(peer)));
    if (run_ends_has(ends, ROLE_RESPONDER))
        snprintf(peer, sizeof(peer), " <-> %s%s%s", host ? host : "", host ? " " : "",
                 cpus_of(run, ROLE_RESPONDER).text);
    else if (settings->perftest)
        snprintf(peer, sizeof(peer), " <-> perftest%s%s", host ? " on " : "", host ? host : "");
    if (settings->interval_ns && !(settings->engine->flags & ENGINE_ALWAYS_PAUSES))
        snprintf(pace, sizeof(pace), "  every %s", format_duration(settings->interval_ns).text);
    return feed_fact(run->onward, PARTICIPANT_LOCAL, FACT_HEADLINE, "%s%s   %s%s",
                     ends->end[ROLE_INITIATOR].worker->info->summary, pace,
                     cpus_of(run, ROLE_INITIATOR).text, peer);
}

static int follow_moves(void *context, const struct event *event)
{
    struct run *run = context;
    uint64_t cpu = 0;
    int error = sink_send(&run->onward->sink, event);

    if (error || event->type != EVENT_FACT || !text_equal(event->fact.key, FACT_MOVED_TO_CPU) ||
        parse_unsigned(event->fact.value ?: "", &cpu))
        return error;
    run->moved_to[event->participant == PARTICIPANT_LOCAL ? ROLE_INITIATOR : ROLE_RESPONDER] =
        (int)MIN(cpu, CPU_MASK_LIMIT) + 1;
    return send_headline(run);
}

static int describe(const struct run *run)
{
    const struct run_settings *settings = &run->options.settings;
    const struct run_ends *ends = &run->ends;
    const struct run_end *local = &ends->end[ROLE_INITIATOR];
    const struct run_end *remote = &ends->end[ROLE_RESPONDER];
    const char *host = settings->listens ? NULL : settings->host;
    int error = send_headline(run);

    if (!error && run_ends_has(ends, ROLE_RESPONDER))
        error = describe_peer(ends);
    if (!error)
        error =
            feed_fact(ends->feed, PARTICIPANT_LOCAL, FACT_TRANSPORT, "%s", settings->engine->name);
    if (!error && host)
        error = feed_fact(ends->feed, PARTICIPANT_PEER, FACT_HOSTNAME, "%s", host);
    if (!error && remote->link)
        error = feed_fact(ends->feed, PARTICIPANT_PEER, FACT_CPU, "%d", remote->cpu);
    if (!error && (remote->worker || run->link.shares_cpus) && remote->cpu == local->cpu)
        error = feed_note(ends->feed, PARTICIPANT_LOCAL,
                          "both ends share cpu %d, so each round trip waits for the scheduler; "
                          "give them a CPU each, or use --transport spin",
                          local->cpu);
    return failure_check(ends->failure, error, "process the events");
}

static int learn_clock_offset(struct run *run)
{
    struct run_ends *ends = &run->ends;
    uint64_t deadline_ns = clock_now_ns() + run->options.settings.timeout_ns;

    run->link.sends_clock_offset = true;
    for (int i = 0; i < CLOCK_PINGS && !ends->failure->error && !run->link.pongs_owed; i++) {
        peer_link_ping(&run->link);
        while (run->link.pongs_owed && !ends->failure->error && clock_now_ns() < deadline_ns)
            run_ends_work(ends, deadline_ns);
    }
    return ends->failure->error;
}

static int await_server_tracer(struct run *run)
{
    struct run_ends *ends = &run->ends;
    const struct reply *reply = &ends->end[ROLE_RESPONDER].reply;
    int error = run_ends_await(ends, ROLE_RESPONDER, 0,
                               run->options.settings.timeout_ns + TRACE_PATIENCE_NS);
    const char *why_untraced = error ? NULL : peer_link_why_untraced(&run->link, reply);

    if (why_untraced)
        error = failure_check(
            ends->failure,
            feed_fact(ends->feed, PARTICIPANT_PEER, FACT_UNTRACED, "%s", why_untraced),
            "process the events");
    if (!error && run->link.token_is_wrong && run->options.trace)
        error = failure_check(ends->failure, peer_events_are_missing(&run->link.events),
                              "process the events");
    ends->peer_shares_cpu = !error && reply->value & TRACE_SHARES_CPU;
    if (error || why_untraced || !(reply->value & TRACE_RECORDS_FOLLOW))
        return error;
    ends->series_flags |= SERIES_PEER_REPORTS;
    return ends->end[ROLE_INITIATOR].worker->info->shape == SHAPE_ONE_SIDED
               ? learn_clock_offset(run)
               : 0;
}

/*
 * Two hosts load their tracers at the same time. On one kernel the server comes last and leaves
 * first: in any other order, the kernel waits for RCU at each tracepoint that is detached.
 */
static int start_collectors(struct run *run)
{
    const struct run_options *options = &run->options;
    struct run_ends *ends = &run->ends;
    const struct run_end *remote = &ends->end[ROLE_RESPONDER];
    const struct loop_ends_options collector = {
        .feed = ends->feed,
        .workers = {ends->end[ROLE_INITIATOR].worker, remote->worker},
        .siblings = ends->siblings.workers.items,
        .sibling_count = ends->siblings.workers.count,
        .placement = &run->placement,
        .rare_period_ns = run_ends_pulse_ns(&options->settings),
        .interval_ns = options->settings.interval_ns,
        .trace = options->trace,
        .tracer = options->tracer,
        .sampling = options->sampling,
    };
    const struct message trace = {
        MESSAGE_TRACE, .trace = {options->trace, options->tracer.stacks, options->tracer.sources}};

    if (remote->link && !run->link.shares_cpus)
        run_ends_send(ends, ROLE_RESPONDER, &trace);
    int error = loop_ends_open(&ends->loops, &collector, ends->failure);

    if (error)
        return error;
    if (remote->link && run->link.shares_cpus)
        run_ends_send(ends, ROLE_RESPONDER, &trace);
    if (ends->loops.end[ROLE_RESPONDER].is_watched)
        ends->series_flags |= SERIES_PEER_REPORTS;
    return remote->link ? await_server_tracer(run) : 0;
}

static void measure_sizes(struct run *run, uint64_t *iterations)
{
    const struct run_settings *settings = &run->options.settings;
    uint64_t limit = run->ends.end[ROLE_INITIATOR].worker->info->message_limit;
    uint64_t last_bytes = limit ? MIN(limit, settings->last_bytes) : settings->last_bytes;
    uint64_t bytes = settings->first_bytes;
    const char *name =
        run->ends.siblings.workers.count ? run_siblings_name(run->feed.names, settings->cpu) : NULL;

    for (uint32_t id = 0; run_series(&run->ends, id, name, bytes, iterations) == 0; id++) {
        bytes *= 2;
        if (bytes > last_bytes || run_ends_should_stop(&run->ends))
            break;
    }
}

static void finish(struct run *run)
{
    struct run_ends *ends = &run->ends;
    struct run_end *remote = &ends->end[ROLE_RESPONDER];

    if (remote->link && !remote->replies_owed) {
        run_ends_send(ends, ROLE_RESPONDER, &(struct message){.type = MESSAGE_FINISH});
        run_ends_settle(ends, ROLE_RESPONDER);
    }
    failure_check(ends->failure, loop_ends_finish(&ends->loops), "process the events");
}

static void release(struct run *run)
{
    for (int role = 0; role < ROLE_COUNT; role++)
        worker_free(run->ends.end[role].worker);
    run_siblings_close(&run->ends.siblings);
    if (run->ends.end[ROLE_RESPONDER].link)
        peer_link_close(&run->link);
    loop_ends_close(&run->ends.loops);
    if (run->shared_page)
        munmap(run->shared_page, ENGINE_SHARED_BYTES);
}

int run_measure(const struct run_options *options, const struct feed *feed,
                struct run_outcome *outcome)
{
    struct run run = {
        .options = *options,
        .ends = {.options = &run.options, .feed = &run.feed, .failure = &outcome->failure},
        .onward = feed,
        .feed = {{follow_moves, &run}, feed->names},
    };

    *outcome = (struct run_outcome){0};
    if (!start_ends(&run) && !open_ends(&run) && !describe(&run) && !start_collectors(&run)) {
        const struct engine_options loops[] = {engine_options_of(&run, ROLE_INITIATOR),
                                               engine_options_of(&run, ROLE_RESPONDER)};

        if (options->has_load)
            run_load_measure(&run.ends, loops, &outcome->iterations);
        else
            measure_sizes(&run, &outcome->iterations);
        finish(&run);
    }
    release(&run);
    if (outcome->failure.error == -EINTR && run_ends_should_stop(&run.ends))
        outcome->failure = (struct failure){0};
    return outcome->failure.error;
}
