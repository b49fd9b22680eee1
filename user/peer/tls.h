/*
 * TLS 1.3 on a non-blocking socket, with a pre-shared key and an ephemeral key exchange. A client
 * without the token is a guest. The guests' key is public: it encrypts, and proves nothing.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define TLS_KEY_BYTES 32

struct tls_key {
    uint8_t bytes[TLS_KEY_BYTES];
};

struct tls;

/* These return 0 or a negative errno. This one is slow on purpose: a few milliseconds. */
int tls_key_of_token(const char *token, struct tls_key *key);
/* `fd` stays the caller's. A NULL key makes a guest. */
int tls_open_client(int fd, const struct tls_key *key, struct tls **tls);
int tls_open_server(int fd, const struct tls_key *key, struct tls **tls);
void tls_close(struct tls *tls);

/*
 * -ETIMEDOUT at the deadline; a later call goes on from there. -EKEYREJECTED if the keys differ,
 * -ECONNRESET if the peer has closed, -EPROTO for anything that is not this protocol.
 */
int tls_handshake(struct tls *tls, uint64_t deadline_ns);
/* After the handshake: whether the peer has proved that it knows the token. */
bool tls_is_trusted(const struct tls *tls);

/* Both give -EILSEQ once a record has been changed on its way. Sending takes all the bytes. */
int tls_send(struct tls *tls, const void *bytes, size_t length, uint64_t deadline_ns);
/* Never waits. Returns a count above 0, or -EAGAIN, or another error. */
ssize_t tls_receive(struct tls *tls, void *bytes, size_t length);
/* Whether a record has been read in part. A poll of the socket does not show that. */
bool tls_is_mid_record(const struct tls *tls);
