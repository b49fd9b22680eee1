#pragma once

#include <netinet/in.h>

#include "loop/engine.h"

/* The verbs engine's operations when the peer is one of perftest's programs. */
extern const struct engine_ops perftest_ops;

/* This host's address on the way to the server, before any connection. NULL if it is unknown. */
const struct in6_addr *perftest_local_ip(const struct run_settings *run, struct in6_addr *ip);
