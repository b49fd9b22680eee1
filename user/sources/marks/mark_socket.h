/*
 * The socket on which a command's programs hand in their regions. A region waits there even if its
 * program has ended, so the shortest run is measured.
 */
#pragma once

#include "base/vector.h"
#include "sources/marks/mark_search.h"
#include "whylat/mark_layout.h"

struct mark_caller {
    int socket;
    uint64_t since_ns;
};

struct mark_socket {
    size_t backlog;
    uint64_t missed; /* regions that never arrived; the owner takes this count */
    int listener;
    uint64_t secret;
    VECTOR(struct mark_caller) callers; /* connected, and yet to send */
};

/* Fills the invitation's address and secret. Logs nothing. */
int mark_socket_open(struct mark_socket *inbox, struct whylat_invitation *invitation);
/* Serves all callers that are there, and never waits. */
int mark_socket_collect(struct mark_socket *inbox, mark_region_fn on_region, void *context);
void mark_socket_close(struct mark_socket *inbox);
