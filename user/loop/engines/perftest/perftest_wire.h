/* The messages of perftest's handshake; perftest_handshake.h lists them. Any bytes are safe. */
#pragma once

#include "loop/engines/verbs/verbs_address.h"

#define PERFTEST_VERSION_BYTES 16
#define PERFTEST_MTU_BYTES 2
#define PERFTEST_KEYS_MAX_BYTES 108

/* What we say we are: the last release line that exchanges nothing but these messages. */
extern const uint8_t perftest_own_version[PERFTEST_VERSION_BYTES];

enum perftest_version {
    PERFTEST_COMPATIBLE,
    PERFTEST_TOO_OLD,
    PERFTEST_NEGOTIATES, /* 6.28 insists on exchanging a structure of its own build */
    PERFTEST_IS_WHYLAT,
    PERFTEST_IS_FOREIGN,
};

enum perftest_version perftest_version_judge(const uint8_t version[PERFTEST_VERSION_BYTES]);

void perftest_mtu_encode(uint64_t mtu_bytes, uint8_t out[PERFTEST_MTU_BYTES]);
/* In bytes; 0 if it is none. */
uint64_t perftest_mtu_decode(const uint8_t in[PERFTEST_MTU_BYTES]);

enum perftest_keys_form {
    PERFTEST_KEYS_TEXT,
    PERFTEST_KEYS_TEXT_WITH_GID,
    PERFTEST_KEYS_BINARY,      /* with -R */
    PERFTEST_KEYS_LONG_BINARY, /* the same from 6.29, with an unused address before the GID */
};

/* Of the address: LID, QPN, PSN, remote key, buffer and GID. */
struct perftest_keys {
    struct verbs_address address;
    uint32_t outstanding_reads; /* 1 from ib_write_lat and ib_send_lat */
};

size_t perftest_keys_size(enum perftest_keys_form form);
/* For a version that is PERFTEST_COMPATIBLE. */
enum perftest_keys_form perftest_keys_binary_form(const uint8_t version[PERFTEST_VERSION_BYTES]);
/* Which of the two text forms begins with these bytes, as many as the shorter one has. */
enum perftest_keys_form perftest_keys_text_form(const uint8_t *in);
void perftest_keys_encode(const struct perftest_keys *keys, enum perftest_keys_form form,
                          uint8_t out[PERFTEST_KEYS_MAX_BYTES]);
/* Reads perftest_keys_size(form) bytes. Returns 0 or -EPROTO. */
int perftest_keys_decode(const uint8_t *in, enum perftest_keys_form form,
                         struct perftest_keys *keys);
