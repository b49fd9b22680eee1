/*
 * The steps of perftest's handshake. It runs over TCP, or with -R as sends on an RC queue pair of
 * its own. In each exchange the client speaks first, and the server answers in kind:
 *
 *     version                16 bytes of text, padded with NUL
 *     page size, cache line  4 bytes each, big-endian
 *     MTU                    a digit from 1 (256) to 5 (4096), and NUL
 *     keys, four times       LID, outstanding reads, QPN, PSN, remote key, buffer address, GID:
 *                            59 bytes of hexadecimal text, or 108 with a GID; with -R, 56 binary
 *                            bytes, or 64 from version 6.29
 *
 * The repeats of the keys are barriers. -R adds two, around the connection of the measured queue
 * pair. For send, the last is repeated before each size. Send, read and atomic end with one more.
 * In a write run the server writes first, and each end polls the last byte of the message, which
 * counts the messages. In a send run the client sends first.
 */
#pragma once

#include "loop/engines/perftest/perftest_link.h"

/* From a connected link to a connected queue pair, which it opens too. */
int perftest_handshake(struct perftest_link *link, struct verbs_end *end);
/* One exchange of keys, which perftest uses to keep the two ends in step. */
int perftest_barrier(struct perftest_link *link, struct verbs_end *end);
/* Its two halves, for a caller that has other things to watch in between. */
int perftest_send_keys(struct perftest_link *link, const struct verbs_end *end);
int perftest_receive_keys(struct perftest_link *link, struct verbs_end *end);
