/*
 * Pairs the hits of probes into calls, by thread (or goroutine) and stack pointer. A call can also
 * be left by longjmp, an exception or its thread's end: it is then abandoned.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <stdint.h>

#include "call_record.h"

#define MAX_FUNCTIONS 64 /* functions and USDT pairs: one bit each */

/* What a hit at one instruction means. */
struct site_roles {
    uint64_t enters; /* these functions */
    uint64_t begins; /* these USDT pairs */
    uint64_t ends;
    uint64_t since_ns;   /* when the probe was in place */
    bool is_return;      /* a ret instruction */
    bool is_jump;        /* the call may go on in code without probes */
    bool is_return_site; /* a caller goes on here */
    bool is_landing;     /* of a longjmp or an exception: the record has the new stack pointer */
    bool is_panic;       /* an unwinding begins, and its landing is not seen */
    bool loops_to_entry;
    bool shares_frame; /* both probes of the pair are in one function */
};

enum call_state {
    CALL_ENDED,
    CALL_ABANDONED,
    CALL_OPEN,
    CALL_LOST
};

struct timed_call {
    uint64_t start_ns;
    uint64_t end_ns;
    int64_t index; /* among its function's calls */
    uint32_t function;
    uint32_t pid;
    uint32_t tid; /* 0 for a goroutine that changed threads */
    uint16_t cpu;
    enum call_state state;
    char label[CALLS_LABEL_SIZE];
};

struct pairing_hooks {
    void *context;
    /* Once for each call, and in every round while it is open. Returns 0 or a negative errno. */
    int (*on_call)(void *context, const struct timed_call *call);
    /* Asks for a probe at a return address. Gives since when there is one, or UINT64_MAX. */
    uint64_t (*watch_return)(void *context, uint32_t pid, uint64_t address);
    /* Whether a look at the stack shows that the call has gone. */
    bool (*is_gone)(uint32_t tid, uint64_t position, uint64_t return_address);
    /* What the `losses` of a record of this thread or goroutine would read now. */
    uint16_t (*losses_of)(void *context, uint64_t id);
};

struct call_pairing;

struct call_pairing *call_pairing_new(const struct pairing_hooks *hooks);
void call_pairing_free(struct call_pairing *pairing);

/* Each of these returns 0, -ENOMEM, or the error of on_call. `label` may be NULL. */
int call_pairing_hit(struct call_pairing *pairing, const struct call_record *record,
                     const struct site_roles *roles, const char *label);
/* A thread has exited, or with tid 0 the process has exited or run another program. */
int call_pairing_exit(struct call_pairing *pairing, uint32_t pid, uint32_t tid, uint64_t time_ns);
/* Hits of the process may have been missed, so its calls under way are lost. */
int call_pairing_forget(struct call_pairing *pairing, uint32_t pid);
/*
 * Ends a round, in which all hits before `now_ns` were given. `oldest_ns` gets the earliest start
 * of a call that is not settled, or `now_ns`.
 */
int call_pairing_round(struct call_pairing *pairing, uint64_t now_ns, bool is_last,
                       uint64_t *oldest_ns);
