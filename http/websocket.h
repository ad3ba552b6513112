/* WebSocket (RFC 6455), for a server and for a client. Messages are taken and sent whole.
 *
 * A WebSocket ends in exactly one on_close, and is freed when that returns. No callback runs from
 * inside a call that is made here. */
#ifndef OKLO_HTTP_WEBSOCKET_H
#define OKLO_HTTP_WEBSOCKET_H

#include "broadcast.h"
#include "client.h"
#include "server.h"

OKLO_BEGIN_DECLS

typedef struct oklo_websocket oklo_websocket;

/* Close codes. An application's own are 4000 to 4999. */
enum {
    OKLO_WEBSOCKET_NORMAL = 1000,
    OKLO_WEBSOCKET_GOING_AWAY = 1001,
    OKLO_WEBSOCKET_PROTOCOL_ERROR = 1002,
    OKLO_WEBSOCKET_NO_CODE = 1005,  /* The peer's Close had none. It cannot be sent. */
    OKLO_WEBSOCKET_ABNORMAL = 1006, /* No Close came. It cannot be sent. */
    OKLO_WEBSOCKET_BAD_TEXT = 1007,
    OKLO_WEBSOCKET_POLICY = 1008,
    OKLO_WEBSOCKET_TOO_LARGE = 1009
};

/* It is copied, but its two lists are borrowed. Every member is optional. */
typedef struct oklo_websocket_handler {
    /* `request` is only to be read, and only during the call. On a client it is NULL. */
    void (*on_open)(oklo_websocket *websocket, const oklo_http_request *request, void *context);
    /* `data` is lent for the call. Text is valid UTF-8. */
    void (*on_message)(oklo_websocket *websocket, oklo_slice data, bool is_text, void *context);
    /* It was full, and has sent everything. */
    void (*on_drain)(oklo_websocket *websocket, void *context);
    /* `code` is the peer's, or the one that its bad frame was answered with, or the HTTP status
     * that refused a client, or else 1006. `error` is 0 after a whole closing handshake. */
    void (*on_close)(oklo_websocket *websocket, int code, int error, void *context);

    size_t max_message; /* Of one that is received: 1009. Default 1 MiB. */
    /* OKLO_NEVER lifts any of these. */
    oklo_time ping_interval; /* A peer that is silent for this long is pinged. Default 30 s. */
    oklo_time pong_timeout;  /* For anything to come after that. Default 30 s. */
    oklo_time close_timeout; /* For the answer to a Close that has been sent. Default 5 s. */

    /* The lists end in NULL. */
    const char *const *protocols; /* At most 255 subprotocols, the best first. */
    /* The origins, beside the server's own, whose pages may connect, such as
     * "https://example.com:8443", or "*" for all. Others get 403. */
    const char *const *origins;
} oklo_websocket_handler;

/* A GET route. Its WebSockets count against the server's limits, and a drain closes them with 1001.
 * Errors: those of oklo_http_route; -EINVAL for a subprotocol that is no token, or an origin that
 * no browser would send. */
int oklo_http_route_websocket(oklo_http_server *server, const char *pattern,
                              const oklo_websocket_handler *handler, void *context);

/* Connects to a ws, wss, http or https URL. Of `options` it takes url, fields, unix_socket and
 * deadline. A failure to connect is an on_close with no on_open. `websocket` may be NULL.
 * Errors: -EINVAL for a method, body, callback or context in `options`, or a bad subprotocol;
 * those of oklo_http_fetch_start, or getentropy's. */
int oklo_websocket_connect(oklo_websocket **websocket, oklo_http_client *client,
                           const oklo_http_fetch_options *options,
                           const oklo_websocket_handler *handler, void *context);

/* These take a whole message or none of it. Errors: -EILSEQ for text that is not UTF-8; -EAGAIN
 * before on_open; -EPIPE once it is closing; -ENOBUFS if oklo_websocket_is_full has been ignored
 * for 16 MiB; -ENOMEM, which also ends it. */
int oklo_websocket_send_text(oklo_websocket *websocket, oklo_slice text);
int oklo_websocket_send_binary(oklo_websocket *websocket, oklo_slice data);

/* Whether to stop sending until on_drain, or on_open. Once it is closing it is full for good. */
bool oklo_websocket_is_full(const oklo_websocket *websocket);

/* Hold back all input, pings included, so that the peer soon has to wait; and let it go on. */
void oklo_websocket_pause(oklo_websocket *websocket);
void oklo_websocket_resume(oklo_websocket *websocket);

/* Sends what is waiting, then a Close; only on_close is still called. Before on_open it cancels the
 * connecting. `reason` may be NULL. Errors: -EINVAL for a code that cannot be sent, or a reason
 * that is not UTF-8 of at most 123 bytes; it closes all the same, with 1011. */
int oklo_websocket_close(oklo_websocket *websocket, int code, const char *reason);

/* As oklo_sse_join and oklo_sse_leave. Also: -EINVAL on a client, which masks each frame anew. */
int oklo_websocket_join(oklo_websocket *websocket, oklo_broadcast *group);
void oklo_websocket_leave(oklo_websocket *websocket, oklo_broadcast *group);

/* Replaces the context that its callbacks get. */
void oklo_websocket_set_context(oklo_websocket *websocket, void *context);

/* The one of the handler's `protocols` that was agreed, or NULL. */
const char *oklo_websocket_protocol(const oklo_websocket *websocket);

OKLO_END_DECLS
#endif
