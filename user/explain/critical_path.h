/*
 * Which slices delayed an iteration. At each instant one party holds the message: a sender that
 * has yet to post it, the fabric, or a receiver that has yet to look. Only the holder can be late.
 */
#pragma once

#include "explain/evidence.h"
#include "explain/slices.h"

/* The time for which a message was under way and its receiver would have seen it. */
struct flight {
    uint64_t ns;
    uint64_t back_ns; /* of the last leg; all of it if no responder timed its turn */
};

/* Sets each slice's critical_ns; no instant counts for two parties. */
struct flight critical_path_mark(const struct series *series, const struct evidence *evidence,
                                 struct slices slices[MAX_PARTIES]);
