/* One client of a server, from its handshake to its last request. */
#pragma once

#include <poll.h>

#include "base/failure.h"
#include "measure/serve/serve.h"
#include "peer/channel.h"

#define SESSION_POLL_FDS 2

struct session;

/* Takes over a connection from the lobby. NULL when out of memory. */
struct session *session_open(const struct serve_options *options, struct channel *channel);
/* Logs how it went, and returns 0 or its failure. */
int session_close(struct session *session);
/* Tells a client to come back later, and closes its connection. */
void session_refuse(struct channel *channel);

/* Fills `fds` for a poll, and returns when that should end at the latest. */
uint64_t session_prepare_poll(const struct session *session, struct pollfd fds[SESSION_POLL_FDS]);
/* After that poll. Returns whether the session goes on. */
bool session_work(struct session *session, const struct pollfd fds[SESSION_POLL_FDS]);
