/* Making a transport, and replacing its certificate. */
#include "openssl_private.h"

#include <stdlib.h>

static void free_identity(const oklo_openssl_identity *identity) {
    X509_free(identity->certificate);
    EVP_PKEY_free(identity->key);
    sk_X509_pop_free(identity->chain, X509_free);
}

static void forget_tickets(oklo_openssl *tls) {
    for (size_t i = 0; tls->is_client && i < OKLO_OPENSSL_TICKETS; i++) {
        SSL_SESSION_free(tls->tickets[i].session);
        tls->tickets[i].session = NULL;
    }
}

int oklo_openssl_replace_certificate(oklo_transport *transport, const oklo_openssl_options *options,
                                     char reason[OKLO_OPENSSL_REASON_SIZE]) {
    oklo_openssl *tls = (oklo_openssl *)transport;
    oklo_openssl_identity loaded = {0};
    int error = oklo_openssl_load_identity(tls->context, options, &loaded, reason);
    if (!error) {
        pthread_mutex_lock(&tls->lock);
        oklo_openssl_identity old = tls->identity;
        tls->identity = loaded;
        loaded = old;
        tls->replacements++;
        forget_tickets(tls); /* They would resume under the old certificate. */
        pthread_mutex_unlock(&tls->lock);
    }
    free_identity(&loaded);
    ERR_clear_error();
    return error;
}

static bool configure(SSL_CTX *context) {
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_num_tickets(context, 1); /* A resumed connection brings the next one. */
    /* Whatever is trusted may end a chain, be it an intermediate or the peer's own certificate. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    /* Without an identifier, a server that verifies its clients fails those that resume. */
    return SSL_CTX_set_session_id_context(context, (const unsigned char *)"oklo", 4) &&
           (SSL_CTX_get_min_proto_version(context) >= TLS1_2_VERSION || /* The system's policy. */
            SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION));
}

static int set_up(oklo_openssl *tls, const oklo_openssl_options *options, char *reason) {
    tls->context = SSL_CTX_new(tls->is_client ? TLS_client_method() : TLS_server_method());
    if (!tls->context || !configure(tls->context) || !oklo_openssl_prepare_sessions(tls))
        return oklo_openssl_fail(reason, -ENOMEM, "OpenSSL", "could not be set up");
    int error = 0;
    if (!tls->is_client || options->certificate || options->key)
        error = oklo_openssl_replace_certificate(&tls->plain, options, reason);
    if (error || (!tls->is_client && !options->trusted))
        return error;
    SSL_CTX_set_verify(tls->context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    return oklo_openssl_load_trusted(tls, options->trusted, reason);
}

static int create(oklo_transport **transport, bool is_client, const oklo_openssl_options *options,
                  char *reason) {
    *transport = NULL;
    size_t tickets = is_client ? OKLO_OPENSSL_TICKETS : 0;
    oklo_openssl *tls = calloc(1, sizeof *tls + tickets * sizeof *tls->tickets);
    if (!tls)
        return oklo_openssl_fail(reason, -ENOMEM, "OpenSSL", NULL);
    tls->is_client = is_client;
    pthread_mutex_init(&tls->lock, NULL);
    int error = set_up(tls, options ? options : &(oklo_openssl_options){0}, reason);
    ERR_clear_error();
    if (error)
        oklo_openssl_destroy(&tls->plain);
    else
        *transport = &tls->plain;
    return error;
}

int oklo_openssl_client(oklo_transport **transport, const oklo_openssl_options *options,
                        char reason[OKLO_OPENSSL_REASON_SIZE]) {
    return create(transport, true, options, reason);
}

int oklo_openssl_server(oklo_transport **transport, const oklo_openssl_options *options,
                        char reason[OKLO_OPENSSL_REASON_SIZE]) {
    return create(transport, false, options, reason);
}

SSL_CTX *oklo_openssl_context(const oklo_transport *transport) {
    return ((const oklo_openssl *)transport)->context;
}

void oklo_openssl_destroy(oklo_transport *transport) {
    oklo_openssl *tls = (oklo_openssl *)transport;
    if (!tls)
        return;
    forget_tickets(tls);
    free_identity(&tls->identity);
    SSL_CTX_free(tls->context);
    BIO_meth_free(tls->socket_method);
    pthread_mutex_destroy(&tls->lock);
    free(tls);
}
