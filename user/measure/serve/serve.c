#include "measure/serve/serve.h"

#include <errno.h>

#include "base/format.h"
#include "base/log.h"
#include "host/stop_signal.h"
#include "measure/serve/lobby.h"
#include "measure/serve/session.h"

/* A signal that comes just before a poll does not end it. */
#define LONGEST_POLL_NS NS_PER_SECOND

static void wait_for_work(const struct lobby *lobby, const struct session *session,
                          struct pollfd fds[LOBBY_POLL_FDS + SESSION_POLL_FDS])
{
    uint64_t now_ns = clock_now_ns();
    uint64_t lobby_ns = lobby_prepare_poll(lobby, fds);
    uint64_t session_ns =
        session ? session_prepare_poll(session, fds + LOBBY_POLL_FDS) : UINT64_MAX;
    uint64_t until_ns = MIN(MIN(lobby_ns, session_ns), now_ns + LONGEST_POLL_NS);
    struct timespec limit = clock_timespec(SATURATING_SUB(until_ns, now_ns));

    ppoll(fds, LOBBY_POLL_FDS + (session ? SESSION_POLL_FDS : 0), &limit, NULL);
}

int serve(const struct serve_options *options, int listener)
{
    struct session *session = NULL;
    struct lobby lobby;
    uint64_t end_ns = options->limit_ns ? clock_now_ns() + options->limit_ns : UINT64_MAX;
    bool has_served = false;
    int outcome = 0;

    lobby_open(&lobby, listener, &options->key, options->settings.timeout_ns);
    while (!stop_signal_received() && (session || clock_now_ns() < end_ns)) {
        struct pollfd fds[LOBBY_POLL_FDS + SESSION_POLL_FDS];

        wait_for_work(&lobby, session, fds);
        if (session && !session_work(session, fds + LOBBY_POLL_FDS)) {
            int error = session_close(session);

            session = NULL;
            has_served = true;
            if (options->once) {
                outcome = error;
                break;
            }
        }
        struct channel client;

        if (!lobby_next_client(&lobby, fds, &client))
            continue;
        if (session)
            session_refuse(&client);
        else
            session = session_open(options, &client);
    }
    if (session)
        session_close(session);
    else if (clock_now_ns() >= end_ns && options->once && !has_served)
        outcome = log_failure(-ETIMEDOUT, "no client came within %s",
                              format_duration(options->limit_ns).text);
    lobby_close(&lobby);
    return outcome;
}
