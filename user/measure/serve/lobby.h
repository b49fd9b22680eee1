/* A server's connections until their handshake is over, so that a silent one holds up nobody. */
#pragma once

#include <poll.h>

#include "host/tcp.h"
#include "peer/channel.h"

#define LOBBY_PLACES 16
#define LOBBY_POLL_FDS (LOBBY_PLACES + 1)

struct lobby_place {
    struct channel channel; /* its fd is -1 while the place is free */
    struct tcp_name name;
    uint64_t deadline_ns;
};

struct lobby {
    int listener;
    uint64_t timeout_ns;
    const struct tls_key *key;
    struct lobby_place places[LOBBY_PLACES];
};

/* Takes over the listening socket. */
void lobby_open(struct lobby *lobby, int listener, const struct tls_key *key, uint64_t timeout_ns);
void lobby_close(struct lobby *lobby);

/* Fills `fds` for a poll, and returns when that should end at the latest. */
uint64_t lobby_prepare_poll(const struct lobby *lobby, struct pollfd fds[LOBBY_POLL_FDS]);
/*
 * After that poll: returns whether a client has finished its handshake. If so, `client` gets its
 * connection. Strangers are logged and dropped.
 */
bool lobby_next_client(struct lobby *lobby, const struct pollfd fds[LOBBY_POLL_FDS],
                       struct channel *client);
