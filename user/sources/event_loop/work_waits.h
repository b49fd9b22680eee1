/*
 * Tells a thread's wait for work from its waits inside a request. A wait is known by its syscall
 * and by the stack pointer, which differs for each way that the code gets there.
 */
#pragma once

#include "sources/spans/call_classes.h"
#include "sources/spans/tracer.h"

#define MAX_WAIT_SITES 16
#define MAX_CHOSEN_CALLS 8

/* The user's choice. None: any. */
struct chosen_calls {
    int numbers[MAX_CHOSEN_CALLS];
    size_t count;
};

struct wait_site {
    uint64_t stack_pointer;
    uint64_t calls;
    uint64_t calls_since_main;
    uint64_t slept_ns;
    uint32_t argument;
    uint32_t object; /* enum call_object */
    int number;
    bool has_slept;
    bool is_between_clients; /* its last call came after the thread had closed its connection */
};

/* Of one thread. Zeroed is empty. */
struct work_waits {
    struct wait_site sites[MAX_WAIT_SITES];
    size_t count;
    size_t main;      /* the best so far */
    size_t asleep_in; /* plus 1 */
    uint64_t asleep_since_ns;
    uint32_t client; /* the connection that it last waited on, plus 1 */
    bool is_between_clients;
    bool is_go; /* set by the owner: Go's threads sleep only in its scheduler, for want of work */
};

/* Counts a call. Gives its site, or NULL if it is no wait, as a read that never sleeps is none. */
const struct wait_site *work_waits_note(struct work_waits *waits, const struct wait_call *call,
                                        const struct chosen_calls *chosen);
/* NULL if the thread has none. */
const struct wait_site *work_waits_main(const struct work_waits *waits);
bool work_waits_include(const struct work_waits *waits, const struct wait_site *site,
                        const struct chosen_calls *chosen);
