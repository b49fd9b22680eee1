/* The other end of `run HOST`: one client at a time, each with a responder of its own. */
#pragma once

#include "loop/settings.h"
#include "peer/tls.h"
#include "sources/spans/tracer.h"

struct serve_options {
    /* Its CPU, timeout and verbs settings; a transport other than AUTO refuses the rest. */
    struct run_settings settings;
    bool trace;
    struct tracer_options tracer; /* the most that a client gets */
    bool once;
    uint64_t limit_ns;  /* it then takes no more clients; 0: no limit */
    struct tls_key key; /* of the token */
};

/*
 * Serves on a listening socket, which it closes, until a stop signal or its limit. With `once` it
 * returns after the first client, with 0 or that session's error. It logs a line or two for each
 * client.
 */
int serve(const struct serve_options *options, int listener);
