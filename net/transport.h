/* A transport stands between a stream and its socket. It is how TLS is added: openssl.h has one,
 * and another TLS library needs only these functions.
 *
 * Its functions run on the loop's thread, and must neither block nor raise SIGPIPE. They fail with
 * a negative errno, one of the OKLO_ECERTIFICATE codes, OKLO_ETRUNCATED or OKLO_ETRANSPORT. A
 * send's -ENOBUFS is no failure: handshake, write and shutdown return it, and are called again
 * shortly. */
#ifndef OKLO_NET_TRANSPORT_H
#define OKLO_NET_TRANSPORT_H

#include "../reactor/loop.h"

#include <sys/types.h>

OKLO_BEGIN_DECLS

typedef struct oklo_transport oklo_transport;

struct oklo_transport {
    /* Begins a session on a connected socket, which it borrows. `host` is the name or address that
     * a client must verify, and NULL on a server. */
    int (*open)(const oklo_transport *transport, int fd, const char *host, void **session);

    /* Returns 0 once done, OKLO_READABLE or OKLO_WRITABLE to be called again then, or an error.
     * A read follows its end at once, so it may take in data that comes behind its last message. */
    int (*handshake)(void *session);

    /* Returns a count, 0 at a clean end, or -EAGAIN to wait until the socket is readable. `size` is
     * at least 32 KiB, and nothing that could be returned may be kept back: the socket would not
     * announce it. */
    ssize_t (*read)(void *session, void *data, size_t size);

    /* Returns a count, or -EAGAIN to wait until the socket is writable. The same bytes are then
     * offered again, perhaps at another address and followed by more. */
    ssize_t (*write)(void *session, const void *data, size_t size);

    /* Tells the peer that no more is coming. Returns 0, -EAGAIN as for write, or an error. */
    int (*shutdown)(void *session);

    /* Frees the session, and does no I/O. */
    void (*close)(void *session);

    /* Optional: what HTTP uses in place of this transport, so that only HTTP is named by ALPN. */
    const oklo_transport *for_http;
};

OKLO_END_DECLS
#endif
