#include "measure/run/run_ends.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>

#include "peer/request_order.h"

#define PULSE_NS (500 * NS_PER_MS)
#define PULSES_PER_TIMEOUT 4
/* Beyond the timeout: registering a large buffer takes a while. */
#define SET_UP_PATIENCE_NS (5 * NS_PER_SECOND)
#define PATIENCE_AFTER_STOP_NS (3 * NS_PER_SECOND)
#define PATIENCE_AFTER_FAILURE_NS NS_PER_SECOND

bool run_ends_should_stop(const struct run_ends *ends)
{
    const struct run_hooks *hooks = &ends->options->hooks;

    return hooks->should_stop && hooks->should_stop(hooks->context);
}

uint64_t run_ends_pulse_ns(const struct run_settings *settings)
{
    return MIN(PULSE_NS, settings->timeout_ns / PULSES_PER_TIMEOUT);
}

static void lose(struct run_end *end)
{
    end->lost = true;
    end->replies_owed = 0;
}

void run_ends_send(struct run_ends *ends, enum role role, const struct message *request)
{
    struct run_end *end = &ends->end[role];

    if (!run_ends_has(ends, role) || end->lost)
        return;
    end->replies_owed += request_reply_count(request->type, role);
    if (end->worker)
        worker_send(end->worker, request);
    else if (peer_link_send(end->link, request))
        lose(end);
}

static void take_reply(struct run_ends *ends, struct run_end *end)
{
    int received = 1;

    if (end->worker)
        worker_receive(end->worker, &end->reply);
    else
        received = peer_link_receive(end->link, &end->reply);
    if (received < 0)
        lose(end);
    if (received <= 0)
        return;
    int error = -(int)end->reply.error;

    if (end->replies_owed)
        end->replies_owed--;
    if (error == -ECHILD)
        lose(end);
    /* A loop that we or a foreign peer stopped has not failed, though a reply never came. */
    if (error && (error != -ECANCELED || end->link))
        failure_set(ends->failure, error, "%s%s%s", end->link ? end->link->settings->host : "",
                    end->link ? ": " : "", end->reply.text);
}

void run_ends_work(struct run_ends *ends, uint64_t until_ns)
{
    bool drains = ends->loops.measurement && !ends->holds_drains;
    struct pollfd fds[ROLE_COUNT];
    uint64_t now_ns = clock_now_ns();

    for (int role = 0; role < ROLE_COUNT; role++) {
        const struct run_end *end = &ends->end[role];

        fds[role] = (struct pollfd){.fd = -1, .events = POLLIN};
        if (run_ends_has(ends, role) && !end->lost)
            fds[role].fd = end->worker ? end->worker->fd : end->link->channel.fd;
    }
    until_ns = MIN(until_ns, drains ? loop_ends_due_ns(&ends->loops) : now_ns + PULSE_NS);
    struct timespec limit = clock_timespec(SATURATING_SUB(until_ns, now_ns));
    sigset_t all_signals;

    /* A signal would wake this thread in the middle of the batch. It is taken at its end. */
    sigfillset(&all_signals);
    ppoll(fds, ROLE_COUNT, &limit,
          ends->loops.in_batch && ends->loops.shares_cpu ? &all_signals : NULL);
    /* The far end first: its death is what makes the near one fail. */
    for (int role = ROLE_COUNT - 1; role >= 0; role--)
        if (fds[role].revents)
            take_reply(ends, &ends->end[role]);
    if (drains && clock_now_ns() >= loop_ends_due_ns(&ends->loops) &&
        failure_check(ends->failure, measurement_round(ends->loops.measurement),
                      "process the events"))
        ends->holds_drains = true;
}

void run_ends_feel_pulse(struct run_ends *ends)
{
    const struct run_settings *settings = &ends->options->settings;
    struct run_end *end = &ends->end[ROLE_RESPONDER];
    struct peer_link *link = end->link;
    uint64_t now_ns = clock_now_ns();
    uint64_t pulse_ns = run_ends_pulse_ns(settings);

    if (!link || end->lost ||
        (ends->end[ROLE_INITIATOR].replies_owed && now_ns < ends->quiet_until_ns))
        return;
    /* Pings that went unanswered, and not time alone: we may have been stopped ourselves. */
    if (link->pongs_owed >= PULSES_PER_TIMEOUT - 1 &&
        now_ns - link->heard_ns > settings->timeout_ns) {
        peer_link_fail_silent(link, settings->timeout_ns);
        lose(end);
    } else if (now_ns - link->pinged_ns > pulse_ns - pulse_ns / 8 && peer_link_ping(link)) {
        lose(end);
    }
}

static void give_up_on(struct run_ends *ends, struct run_end *end, uint64_t waited_ns)
{
    if (end->link)
        peer_link_fail_silent(end->link, waited_ns);
    else
        worker_fail_silent(end->worker, waited_ns, ends->failure);
    lose(end);
}

/* Counts only the time spent waiting, so that being stopped ourselves uses up no patience. */
static uint64_t work_briefly(struct run_ends *ends)
{
    uint64_t began_ns = clock_now_ns();

    run_ends_work(ends, began_ns + PULSE_NS / 2);
    return MIN(clock_now_ns() - began_ns, PULSE_NS);
}

int run_ends_await(struct run_ends *ends, enum role role, unsigned still_owed, uint64_t patience_ns)
{
    struct run_end *end = &ends->end[role];

    for (uint64_t waited_ns = 0; end->replies_owed > still_owed && !ends->failure->error;) {
        if (run_ends_should_stop(ends))
            return -EINTR;
        if (waited_ns >= patience_ns)
            give_up_on(ends, end, patience_ns);
        else
            waited_ns += work_briefly(ends);
    }
    return ends->failure->error;
}

int run_ends_ask(struct run_ends *ends, enum role role, const struct message *request)
{
    const struct run_settings *settings = &ends->options->settings;

    run_ends_send(ends, role, request);
    /* An engine that finds its own peer keeps its own time, and a server waits for ever. */
    return run_ends_await(
        ends, role, 0, settings->perftest ? UINT64_MAX : settings->timeout_ns + SET_UP_PATIENCE_NS);
}

void run_ends_settle(struct run_ends *ends, enum role role)
{
    const struct run_settings *settings = &ends->options->settings;
    struct run_end *end = &ends->end[role];

    for (uint64_t waited_ns = 0; end->replies_owed;) {
        uint64_t patience_ns = settings->perftest ? UINT64_MAX : settings->timeout_ns;

        if (run_ends_should_stop(ends))
            patience_ns = MIN(patience_ns, PATIENCE_AFTER_STOP_NS);
        if (ends->failure->error)
            patience_ns = PATIENCE_AFTER_FAILURE_NS;
        if (waited_ns >= patience_ns)
            give_up_on(ends, end, patience_ns);
        else
            waited_ns += work_briefly(ends);
    }
}
