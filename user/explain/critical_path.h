/*
 * Which slices delayed an iteration. At each instant one party holds the message: a sender that
 * has yet to post it, the fabric, or a receiver that has yet to look. Only the holder can be late.
 */
#pragma once

#include "explain/evidence.h"
#include "explain/slices.h"

/*
 * Sets each slice's critical_ns; no instant counts for two parties. Returns the time for which a
 * message was under way and its receiver would have seen it.
 */
uint64_t critical_path_mark(const struct series *series, const struct evidence *evidence,
                            struct slices slices[MAX_PARTIES]);
