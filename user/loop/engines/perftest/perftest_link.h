/* What carries perftest's handshake: TCP, or with -R sends on a queue pair of their own. */
#pragma once

#include "loop/engines/perftest/perftest_wire.h"
#include "loop/engines/verbs/verbs_end.h"

struct perftest_link {
    const struct run_settings *run;
    struct engine *engine;
    bool uses_cm;
    enum perftest_keys_form cm_form; /* what the peer's version sends with rdma_cm */
    int listener;
    int fd;
    struct verbs_end control;  /* with rdma_cm */
    struct in6_addr server_ip; /* with rdma_cm */
};

/* A server starts to listen. These two explain their failures. */
int perftest_link_open(struct perftest_link *link, const struct verbs_end *data);
/* A server waits for as long as it takes. */
int perftest_link_connect(struct perftest_link *link);

/* These two return 0, -ETIMEDOUT, -ECONNRESET or -EPROTO, and leave the explaining to the caller.
 */
int perftest_link_send(struct perftest_link *link, const void *bytes, size_t length);
int perftest_link_receive(struct perftest_link *link, void *bytes, size_t length);
/* Whether a message is waiting or the peer has gone, after up to `wait_ms`. */
bool perftest_link_has_news(struct perftest_link *link, int wait_ms);
void perftest_link_close(struct perftest_link *link);

/* "ib_write_lat" */
const char *perftest_program(enum operation operation);
