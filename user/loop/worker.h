/*
 * One end of a loop, in a process of its own. With its own address space, nothing that the
 * collector maps or frees can send a TLB shootdown to the measured CPU.
 */
#pragma once

#include <sys/types.h>

#include "loop/message.h"

struct worker_options {
    struct engine_options engine; /* its settings choose the engine */
    int cpu;
    uint64_t sample_limit; /* durations to keep of each series */
};

/* Read it, and leave the writing to the functions below. */
struct worker {
    pid_t pid;
    int fd; /* readable when a reply is there */
    int cpu;
    const struct engine_info *info;
    struct loop_memory *memory;
    uint64_t *samples;
    size_t mapped_bytes;
};

/* Returns 0 or a negative errno. The process dies with the calling thread. */
int worker_start(const struct worker_options *options, struct worker **worker);
/* OPEN, CONNECT, BEGIN, RUN, END, LOAD, STOP or LIMITS. A dead worker shows in worker_receive. */
void worker_send(struct worker *worker, const struct message *request);
/* Blocks unless `fd` is readable. A death comes as a reply with an error. */
void worker_receive(struct worker *worker, struct reply *reply);
/* Takes a reply if one comes in time. Returns 1, 0 without one, or its error with `failure` set. */
int worker_await(struct worker *worker, uint64_t patience_ns, struct reply *reply,
                 struct failure *failure);
/* Sends a request and waits for its reply. Returns 0, or an error that `failure` explains. */
int worker_ask(struct worker *worker, const struct message *request, uint64_t patience_ns,
               struct reply *reply, struct failure *failure);
int worker_fail_silent(const struct worker *worker, uint64_t waited_ns, struct failure *failure);
/* Maps all of the loop's ring here too, so that reading it never faults. Call it after OPEN. */
void worker_touch_ring(const struct worker *worker);
/* The durations so far; consistent even while the loop runs. */
void worker_copy_histogram(const struct worker *worker, struct histogram *copy);
/* Lets the engine close, and kills the process if that takes long. Accepts NULL. */
void worker_free(struct worker *worker);
