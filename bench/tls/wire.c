/* The wire on OpenSSL itself, not on our adapter. It offers one version, cipher and group, so that
 * every server has the same work. It checks no certificate, which costs a server nothing. */
#include "../support/wire.h"

#include "../support/common.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <signal.h>

enum { MAX_RECORD = 16 * 1024 };

static SSL_CTX *create_context(void) {
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    require(context && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
                SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") &&
                SSL_CTX_set1_groups_list(context, "X25519"),
            "OpenSSL to have TLS 1.3");
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    signal(SIGPIPE, SIG_IGN);
    return context;
}

void wire_open(wire *self, int fd, bool resume) {
    static SSL_CTX *context;
    if (!context)
        context = create_context();
    SSL *last = self->session;
    SSL *next = SSL_new(context);
    require(next && SSL_set_fd(next, fd), "a TLS connection");
    if (resume && last)
        require(SSL_set_session(next, SSL_get_session(last)) && SSL_set_app_data(next, self),
                "a session to resume");
    SSL_set_connect_state(next);
    SSL_free(last);
    *self = (wire){fd, next};
}

/* OpenSSL forgets the session of a connection that it has not seen end. */
void wire_close(wire *self) {
    SSL_set_shutdown(self->session, SSL_SENT_SHUTDOWN | SSL_RECEIVED_SHUTDOWN);
}

bool wire_is_ready(wire *self) {
    SSL *ssl = self->session;
    if (SSL_is_init_finished(ssl))
        return true;
    int result = SSL_do_handshake(ssl);
    require(result == 1 || SSL_get_error(ssl, result) == SSL_ERROR_WANT_READ, "a handshake");
    bool must_resume = SSL_get_app_data(ssl);
    require(result != 1 || !must_resume || SSL_session_reused(ssl), "the server to resume");
    return result == 1;
}

static ssize_t explain_failure(const SSL *ssl) {
    int cause = SSL_get_error(ssl, 0);
    errno = cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE ? EAGAIN : EPROTO;
    return cause == SSL_ERROR_ZERO_RETURN ? 0 : -1;
}

ssize_t wire_send(wire *self, const void *data, size_t size) {
    size_t sent;
    return SSL_write_ex(self->session, data, size, &sent) ? (ssize_t)sent
                                                          : explain_failure(self->session);
}

/* With room for a whole record, OpenSSL keeps back nothing that the socket would not announce. */
ssize_t wire_receive(wire *self, void *data, size_t size) {
    size_t received;
    require(size >= MAX_RECORD, "room for a record");
    return SSL_read_ex(self->session, data, size, &received) ? (ssize_t)received
                                                             : explain_failure(self->session);
}
