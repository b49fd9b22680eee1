#include "peer/tls.h"

#include <errno.h>
#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "host/tcp.h"

/* Without the plain PSK exchange, a token that leaks later opens no captured traffic. */
#define PRIORITIES                                                                                 \
    "NORMAL:-VERS-ALL:+VERS-TLS1.3:-KX-ALL:+ECDHE-PSK:-GROUP-ALL:+GROUP-X25519:+GROUP-SECP256R1"
#define SESSION_FLAGS                                                                              \
    (GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL | GNUTLS_NO_TICKETS | GNUTLS_KEY_SHARE_TOP)
#define TOKEN_IDENTITY "token"
#define GUEST_IDENTITY "guest"
#define KEY_SALT "whylat control connection"
/* A captured handshake lets anyone test guesses at the token. This slows them down. */
#define KEY_ROUNDS 10000

struct tls {
    gnutls_session_t session;
    gnutls_psk_client_credentials_t client;
    gnutls_psk_server_credentials_t server;
    struct tls_key key;
    int fd;
    bool uses_token;
};

static const struct tls_key guest_key;

static gnutls_datum_t datum_of(const void *bytes, size_t size)
{
    return (gnutls_datum_t){(unsigned char *)bytes, (unsigned)size};
}

/* For the calls that set things up. They fail only for memory, or by the host's crypto policy. */
static int check(int status)
{
    if (status >= 0)
        return 0;
    log_debug("GnuTLS: %s", gnutls_strerror(status));
    return status == GNUTLS_E_MEMORY_ERROR ? -ENOMEM : -EPROTONOSUPPORT;
}

int tls_key_of_token(const char *token, struct tls_key *key)
{
    const gnutls_datum_t secret = datum_of(token, strlen(token));
    const gnutls_datum_t salt = datum_of(KEY_SALT, strlen(KEY_SALT));

    return check(gnutls_pbkdf2(GNUTLS_MAC_SHA256, &secret, &salt, KEY_ROUNDS, key->bytes,
                               sizeof(key->bytes)));
}

static int find_key(gnutls_session_t session, const char *identity, gnutls_datum_t *key)
{
    struct tls *tls = gnutls_session_get_ptr(session);

    tls->uses_token = text_equal(identity, TOKEN_IDENTITY);
    if (!tls->uses_token && !text_equal(identity, GUEST_IDENTITY))
        return -1;
    *key = datum_of(gnutls_malloc(TLS_KEY_BYTES), TLS_KEY_BYTES);
    if (!key->data)
        return -1;
    memcpy(key->data, tls->uses_token ? &tls->key : &guest_key, TLS_KEY_BYTES);
    return 0;
}

static int become_server(struct tls *tls)
{
    int error = check(gnutls_psk_allocate_server_credentials(&tls->server));

    if (error)
        return error;
    gnutls_psk_set_server_credentials_function(tls->server, find_key);
    return check(gnutls_credentials_set(tls->session, GNUTLS_CRD_PSK, tls->server));
}

static int become_client(struct tls *tls)
{
    const gnutls_datum_t key = datum_of(tls->key.bytes, TLS_KEY_BYTES);
    const char *identity = tls->uses_token ? TOKEN_IDENTITY : GUEST_IDENTITY;
    int error = check(gnutls_psk_allocate_client_credentials(&tls->client));

    if (!error)
        error = check(
            gnutls_psk_set_client_credentials(tls->client, identity, &key, GNUTLS_PSK_KEY_RAW));
    return error ?: check(gnutls_credentials_set(tls->session, GNUTLS_CRD_PSK, tls->client));
}

static int open_session(const struct tls *wanted, unsigned role, struct tls **opened)
{
    struct tls *tls = malloc(sizeof(*tls));

    if (!tls)
        return -ENOMEM;
    *tls = *wanted;
    int error = check(gnutls_init(&tls->session, role | SESSION_FLAGS));

    if (error) {
        free(tls);
        return error;
    }
    gnutls_session_set_ptr(tls->session, tls);
    gnutls_transport_set_int(tls->session, tls->fd);
    gnutls_handshake_set_timeout(tls->session, 0);
    error = check(gnutls_priority_set_direct(tls->session, PRIORITIES, NULL));
    error = error ?: role == GNUTLS_SERVER ? become_server(tls) : become_client(tls);
    if (error)
        tls_close(tls);
    else
        *opened = tls;
    return error;
}

int tls_open_client(int fd, const struct tls_key *key, struct tls **tls)
{
    const struct tls wanted = {.key = key ? *key : guest_key, .fd = fd, .uses_token = key};

    return open_session(&wanted, GNUTLS_CLIENT, tls);
}

int tls_open_server(int fd, const struct tls_key *key, struct tls **tls)
{
    return open_session(&(struct tls){.key = *key, .fd = fd}, GNUTLS_SERVER, tls);
}

void tls_close(struct tls *tls)
{
    if (!tls)
        return;
    gnutls_deinit(tls->session);
    if (tls->client)
        gnutls_psk_free_client_credentials(tls->client);
    if (tls->server)
        gnutls_psk_free_server_credentials(tls->server);
    explicit_bzero(&tls->key, sizeof(tls->key));
    free(tls);
}

static int errno_of(ssize_t status)
{
    switch (status) {
    case GNUTLS_E_AGAIN:
    case GNUTLS_E_INTERRUPTED:
        return -EAGAIN;
    case 0:
    case GNUTLS_E_PREMATURE_TERMINATION:
        return -ECONNRESET;
    case GNUTLS_E_PULL_ERROR:
    case GNUTLS_E_PUSH_ERROR:
        return errno == EPIPE || !errno ? -ECONNRESET : -errno;
    case GNUTLS_E_MEMORY_ERROR:
        return -ENOMEM;
    case GNUTLS_E_DECRYPTION_FAILED:
        return -EILSEQ;
    default:
        log_debug("GnuTLS: %s", gnutls_strerror((int)status));
        return -EPROTO;
    }
}

/* After a call that did not finish: 0 to try it again. */
static int recover(const struct tls *tls, ssize_t status, uint64_t deadline_ns)
{
    int error = errno_of(status);

    if (error != -EAGAIN)
        return error;
    error = tcp_wait(tls->fd, gnutls_record_get_direction(tls->session) ? POLLOUT : POLLIN,
                     deadline_ns);
    return error == -EINTR ? 0 : error;
}

/* GnuTLS calls a wrong proof of the key an illegal parameter; RFC 8446 calls it a decrypt error. */
static bool keys_differ(const struct tls *tls, int status)
{
    if (!tls->uses_token)
        return false;
    if (tls->server)
        return status == GNUTLS_E_RECEIVED_ILLEGAL_PARAMETER;
    return status == GNUTLS_E_FATAL_ALERT_RECEIVED &&
           gnutls_alert_get(tls->session) == GNUTLS_A_DECRYPT_ERROR;
}

int tls_handshake(struct tls *tls, uint64_t deadline_ns)
{
    for (int status = 0; (status = gnutls_handshake(tls->session)) < 0;) {
        if (keys_differ(tls, status)) {
            if (tls->server)
                gnutls_alert_send(tls->session, GNUTLS_AL_FATAL, GNUTLS_A_DECRYPT_ERROR);
            return -EKEYREJECTED;
        }
        int error = recover(tls, status, deadline_ns);

        if (error)
            return error;
    }
    /* A client offers no other exchange, but a server could still choose one. */
    return gnutls_kx_get(tls->session) == GNUTLS_KX_ECDHE_PSK ? 0 : -EPROTO;
}

bool tls_is_trusted(const struct tls *tls)
{
    if (!tls->server)
        return tls->uses_token;
    /* A client may offer several identities. This is the one whose key it proved. */
    return text_equal(gnutls_psk_server_get_username(tls->session), TOKEN_IDENTITY);
}

int tls_send(struct tls *tls, const void *bytes, size_t length, uint64_t deadline_ns)
{
    for (size_t done = 0; done < length;) {
        ssize_t sent = gnutls_record_send(tls->session, (const char *)bytes + done, length - done);
        int error = sent > 0 ? 0 : recover(tls, sent, deadline_ns);

        if (error)
            return error;
        done += MAX(sent, 0);
    }
    return 0;
}

ssize_t tls_receive(struct tls *tls, void *bytes, size_t length)
{
    ssize_t received = gnutls_record_recv(tls->session, bytes, length);

    return received > 0 ? received : errno_of(received);
}

bool tls_is_mid_record(const struct tls *tls)
{
    return gnutls_record_check_pending(tls->session) > 0;
}
