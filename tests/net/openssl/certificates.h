/* Certificates made for one test, in a directory of its own that is the current one. */
#ifndef OKLO_TESTS_NET_OPENSSL_CERTIFICATES_H
#define OKLO_TESTS_NET_OPENSSL_CERTIFICATES_H

#include "../../support/test.h"

#include <oklo/net/openssl.h>
#include <openssl/ssl.h>

typedef struct certificate {
    const char *name;                 /* Its common name. NAME.pem gets it and its key. */
    const char *alternatives;         /* As "DNS:localhost". Default: none. */
    const struct certificate *issuer; /* Default: itself. */
    bool is_authority;
    long starts, ends; /* Seconds from now. Default: from now, for an hour. */
    EVP_PKEY *key;     /* Default: a new one, on P-256. */
    X509 *x509;
} certificate;

/* What is made here lasts until the test ends. */
const certificate *certificate_make(certificate model);
#define make_certificate(...) certificate_make((certificate){__VA_ARGS__})

#define OPTIONS(...) (&(oklo_openssl_options){__VA_ARGS__})
oklo_transport *make_client(const oklo_openssl_options *options);
oklo_transport *make_server(const oklo_openssl_options *options);

/* The common name of the session's peer, or "". It lasts until the next call. */
const char *peer_name(const SSL *session);

/* Two sessions on a pair of sockets, driven by hand. Each error is how its handshake ended. */
typedef struct tls_end {
    const oklo_transport *transport;
    void *session;
    int fd, error;
} tls_end;

typedef struct tls_pair {
    tls_end client, server;
} tls_pair;

tls_pair pair_open(const oklo_transport *client, const char *host, const oklo_transport *server);
void pair_close(const tls_pair *pair);

/* Reads into `received`. */
extern char received[32 * 1024];
ssize_t end_read(const tls_end *end);
ssize_t end_write(const tls_end *end, const void *data, size_t size);

/* Connects and closes. Returns the client's first error, or else whether it resumed a session. */
enum { FRESH, RESUMED };
int try_connecting(const oklo_transport *client, const char *host, const oklo_transport *server);

#endif
