/* What the sources of the OpenSSL transport share. */
#ifndef OKLO_NET_OPENSSL_OPENSSL_PRIVATE_H
#define OKLO_NET_OPENSSL_OPENSSL_PRIVATE_H

#include "../../reactor/support/compiler_private.h"
#include "../address.h"
#include "../openssl.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>

enum { OKLO_OPENSSL_TICKETS = 256 };

/* ALPN's form of the name: its length comes first. */
#define OKLO_OPENSSL_HTTP "\x08http/1.1"

typedef struct oklo_openssl_identity {
    X509 *certificate;
    EVP_PKEY *key;
    STACK_OF(X509) * chain;
} oklo_openssl_identity;

/* A session that a client may resume, with the host for which it was verified. */
typedef struct oklo_openssl_ticket {
    char host[OKLO_HOST_SIZE];
    uint16_t port;
    SSL_SESSION *session;
} oklo_openssl_ticket;

typedef struct oklo_openssl {
    oklo_transport plain, http;
    SSL_CTX *context;
    BIO_METHOD *socket_method;
    bool is_client;

    pthread_mutex_t lock; /* For all that follows. */
    /* Given to each session. A context would keep an RSA key beside the EC key that replaced it. */
    oklo_openssl_identity identity;
    unsigned replacements;
    oklo_openssl_ticket tickets[]; /* A client's, each at the hash of its host and port. */
} oklo_openssl;

/* Fills in the transport's functions, and the callbacks of its context. False: out of memory. */
bool oklo_openssl_prepare_sessions(oklo_openssl *tls);

/* These two write `reason` when they fail. The identity is the caller's to free either way. */
int oklo_openssl_load_identity(SSL_CTX *context, const oklo_openssl_options *options,
                               oklo_openssl_identity *identity, char *reason);
int oklo_openssl_load_trusted(const oklo_openssl *tls, const char *path, char *reason);

/* Writes "PATH: CAUSE" as the reason and returns `error`. The cause defaults to the error's text.
 */
int oklo_openssl_fail(char *reason, int error, const char *path, const char *cause);

#endif
