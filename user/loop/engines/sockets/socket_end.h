/* What the TCP and UDP engines share: the socket, its address and the way that it waits. */
#pragma once

#include "loop/engine_table.h"

struct socket_end {
    const char *protocol;
    struct sockaddr_storage peer; /* its host from the start, its port after socket_end_meet */
    uint8_t *buffer;
    uint64_t buffer_bytes;
    uint64_t message_bytes;
    uint64_t timeout_ns;
    enum role role;
    int fd;
    bool polls;
};

extern const struct engine_option_set socket_option_set;
extern const struct engine_type engine_tcp;

/* Makes engine->state, of `state_bytes` that begin with a struct socket_end, and binds a socket. */
int socket_end_open(struct engine *engine, const struct engine_options *options, int type,
                    size_t state_bytes);
/* Learns the peer's port. A message only ever goes to the host of the control connection. */
int socket_end_meet(struct engine *engine, const struct engine_address *peer);
/* Sets the timeouts of a connected socket. */
int socket_end_prepare(struct engine *engine);
/* Gives the bytes that have come, 0 for none yet, or a negative errno with the failure set. */
long socket_end_receive(struct engine *engine, uint64_t bytes);
/* Sets the failure from errno, and returns that. */
int socket_end_fail(struct engine *engine, const char *doing);
/* The flow of --load is a blocking TCP stream. */
void socket_end_choose_load(struct run_settings *settings);
void socket_end_close(struct engine *engine);
