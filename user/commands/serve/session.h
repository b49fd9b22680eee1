/* One client of a server, from its greeting to its last request. */
#pragma once

#include <poll.h>

#include "commands/serve/serve.h"
#include "measure/run_failure.h"

#define SESSION_POLL_FDS 2

struct session;

/* Takes over a connection that has greeted. NULL when out of memory. */
struct session *session_open(const struct serve_options *options, int fd);
/* Logs how it went, and returns 0 or its failure. */
int session_close(struct session *session);
/* Tells a client that has greeted to come back later, and closes its connection. */
void session_refuse(int fd);

/* Fills `fds` for a poll, and returns when that should end at the latest. */
uint64_t session_prepare_poll(const struct session *session, struct pollfd fds[SESSION_POLL_FDS]);
/* After that poll. Returns whether the session goes on. */
bool session_work(struct session *session, const struct pollfd fds[SESSION_POLL_FDS]);
