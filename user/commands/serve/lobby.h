/* A server's connections until they have greeted, so that a silent one holds up nobody. */
#pragma once

#include <poll.h>

#include "peer/channel.h"

#define LOBBY_PLACES 16
#define LOBBY_POLL_FDS (LOBBY_PLACES + 1)

struct lobby {
    int listener;
    uint64_t timeout_ns;
    struct {
        int fd; /* -1: free */
        uint64_t deadline_ns;
    } places[LOBBY_PLACES];
};

/* Takes over the listening socket. */
void lobby_open(struct lobby *lobby, int listener, uint64_t timeout_ns);
void lobby_close(struct lobby *lobby);

/* Fills `fds` for a poll, and returns when that should end at the latest. */
uint64_t lobby_prepare_poll(const struct lobby *lobby, struct pollfd fds[LOBBY_POLL_FDS]);
/*
 * After that poll: returns the descriptor of a client with which greetings have been exchanged,
 * or -1. Strangers are logged and dropped.
 */
int lobby_next_client(struct lobby *lobby, const struct pollfd fds[LOBBY_POLL_FDS]);
