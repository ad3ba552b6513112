/* Making a connection: resolve the name, then try its addresses until one answers. */
#ifndef OKLO_NET_CONNECT_H
#define OKLO_NET_CONNECT_H

#include "resolver.h"
#include "stream.h"

OKLO_BEGIN_DECLS

typedef struct oklo_connector oklo_connector;

typedef struct oklo_endpoint {
    const char *host; /* A name, or anything that oklo_address_parse takes. */
    uint16_t port;
    const oklo_transport *transport; /* Optional. It verifies `host`, and outlives the stream. */
} oklo_endpoint;

#define OKLO_DEFAULT_CONNECT_TIMEOUT (30 * OKLO_SECOND)

typedef struct oklo_connect_options {
    oklo_time timeout;       /* For resolving and connecting together. Default 30 s. */
    oklo_resolver *resolver; /* Default: the loop's own, on getaddrinfo. */
    oklo_socket_hook socket_hook;
} oklo_connect_options;

typedef struct oklo_connect_result {
    int error; /* OKLO_ENONAME, OKLO_ERESOLVE, OKLO_ECONNECT_TIMEOUT, -ECONNREFUSED and so on. */
    oklo_stream *stream; /* The callee's, with the handler and context that were given. */
    oklo_time resolve_time, connect_time;
} oklo_connect_result;

/* The connector is already freed. */
typedef void oklo_connect_callback(const oklo_connect_result *result, void *context);

/* Copies the endpoint and options. `connector` and `options` may be NULL.
 * Errors: OKLO_EADDRESS, -ENAMETOOLONG, -ENOMEM, -ECANCELED during teardown. */
int oklo_connect(oklo_connector **connector, oklo_loop *loop, const oklo_endpoint *endpoint,
                 const oklo_connect_options *options, const oklo_stream_handler *handler,
                 oklo_connect_callback *callback, void *context);

/* Gives up and frees the connector at once. As with a stopped watcher, no callback follows. */
void oklo_connector_stop(oklo_connector *connector);

OKLO_END_DECLS
#endif
