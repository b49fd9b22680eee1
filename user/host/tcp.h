/*
 * TCP with deadlines, for control connections. Deadlines are instants of clock_now_ns(). Calls
 * return a negative errno on failure, and -EINTR when a handled signal arrives while they wait
 * for a connection.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#include "base/failure.h"

#define TCP_NO_DEADLINE UINT64_MAX

/* "192.0.2.1"; an IPv4 address mapped into IPv6 reads as IPv4. */
struct tcp_name {
    char text[64];
};

/* These return a descriptor. Tries each address of `host`; `server` names what should listen. */
int tcp_connect(const char *host, uint16_t port, uint64_t deadline_ns, const char *server,
                struct failure *failure);
/* A NULL `address` is all of them, IPv4 and IPv6; port 0 is any free one. */
int tcp_listen(const char *address, uint16_t port, struct failure *failure);
int tcp_accept(int listener, uint64_t deadline_ns);

/* Waits for POLLIN or POLLOUT. Returns 0, -ETIMEDOUT or -EINTR. */
int tcp_wait(int fd, short events, uint64_t deadline_ns);
/* All of it, or -ETIMEDOUT, or -ECONNRESET if the peer has closed. Any stream socket will do. */
int tcp_send(int fd, const void *bytes, size_t length, uint64_t deadline_ns);
int tcp_receive(int fd, void *bytes, size_t length, uint64_t deadline_ns);

/* Whether the connection leads back to this host. */
bool tcp_peer_is_local(int fd);
/* Mapped IPv4 addresses come back as AF_INET. Either pointer may be NULL. */
int tcp_addresses(int fd, struct sockaddr_storage *local, struct sockaddr_storage *peer);
struct tcp_name tcp_name_of(const struct sockaddr_storage *address);
struct tcp_name tcp_peer_name(int fd);
uint16_t tcp_port_of(const struct sockaddr_storage *address);
