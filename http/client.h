/* An HTTP/1.1 client, with pooled keep-alive connections. */
#ifndef OKLO_HTTP_CLIENT_H
#define OKLO_HTTP_CLIENT_H

#include "../net/pool.h"
#include "field.h"

OKLO_BEGIN_DECLS

typedef struct oklo_http_client oklo_http_client;
typedef struct oklo_http_fetch oklo_http_fetch;

typedef struct oklo_http_client_options {
    oklo_pool_options pool; /* Connection limits, the connect timeout and the resolver. */

    /* Waiting for a place in the pool counts against no timeout. OKLO_NEVER lifts one. */
    oklo_time response_timeout; /* From the request's last byte to a whole head. Default 60 s. */
    oklo_time stall_timeout;    /* For either body to make progress. Default 60 s. */
    oklo_time total_timeout;    /* For a whole fetch, with its redirects. Default: none. */

    size_t max_body;        /* Of a body taken whole: OKLO_EBODY_TOO_LARGE. Default 16 MiB. */
    size_t max_head;        /* Of a head, or of trailers: OKLO_EHEAD_TOO_LARGE. Default 64 KiB. */
    size_t max_fields;      /* Fields and trailers in a response. Default 1,024. */
    unsigned max_redirects; /* OKLO_EREDIRECTS. Default 20, as in browsers. */

    const oklo_transport *tls; /* Without it, https URLs fail with OKLO_ENO_TRANSPORT. */
    const char *proxy;         /* The http URL of a forward proxy. The environment is not read. */
    const char *user_agent;    /* Default "oklo"; "" for none. */
} oklo_http_client_options;

/* Durations, summed over redirects and retries. */
typedef struct oklo_http_timings {
    oklo_time queue, resolve, connect, wait, transfer, total;
} oklo_http_timings;

/* It and its slices are valid only during a callback. */
typedef struct oklo_http_response {
    const char *url; /* After any redirects, and without a user name or password. */
    int status;      /* 0 if no head arrived. A 4xx or 5xx is a response, not an error. */
    oklo_slice reason;
    oklo_http_fields fields, trailers;
    uint64_t content_length; /* Of the body, so 0 after HEAD; or OKLO_HTTP_UNKNOWN_LENGTH. */
    oklo_slice body;         /* Empty if on_body took it, and after an error. */
    uint64_t bytes_received; /* Of the body. */
    bool sent;               /* Some of the request may have reached a server. */
    oklo_http_timings timings;
    /* After a 101, the connection, with any bytes that followed the head. It has left the pool.
     * Take it with oklo_stream_set_handler, or it is closed when on_done returns. */
    oklo_stream *stream;
    /* After an error, the line of the head or the Location that caused it, or empty. These are the
     * server's bytes, control bytes included: escape them before showing them. */
    oklo_slice bad_line;
} oklo_http_response;

/* Runs exactly once for each fetch, which is freed when it returns. A 2xx with no error means that
 * the whole request was sent. docs/client.md lists the errors. */
typedef void oklo_http_done_callback(const oklo_http_response *response, int error, void *context);

/* All that it points to is copied, or used up, before oklo_http_fetch_start returns. */
typedef struct oklo_http_fetch_options {
    const char *url;    /* A user name and password in it are sent as Basic credentials. */
    const char *method; /* Any but CONNECT, of up to 32 bytes. Default "GET". */
    /* Host, Accept, Accept-Encoding and User-Agent replace the defaults. The two framing fields are
     * refused. */
    oklo_http_fields fields;
    oklo_slice body;

    /* Or stream the body: on_drain runs when there is a connection to write it to, and again
     * whenever the fetch stops being full. Such a request is never sent twice, so a redirect that
     * would need its body again is delivered as the response. */
    void (*on_drain)(oklo_http_fetch *fetch, void *context);
    uint64_t body_length; /* Of a streamed body. 0 or OKLO_HTTP_UNKNOWN_LENGTH sends chunks. */

    /* Optional: the final response's head, and its body in pieces instead of whole. */
    void (*on_head)(oklo_http_fetch *fetch, const oklo_http_response *response, void *context);
    void (*on_body)(oklo_http_fetch *fetch, oklo_slice piece, void *context);

    /* Optional: sees the URL that a redirect leads to. False, not oklo_http_fetch_cancel, ends the
     * fetch there, with -ECANCELED. */
    bool (*may_follow)(const char *url, void *context);

    oklo_http_done_callback *on_done;
    void *context;

    bool no_redirects;       /* Deliver a redirect as the response. */
    const char *unix_socket; /* The path of a socket to connect to, in place of the URL's host. */
    oklo_time deadline;      /* A moment on the loop's clock, queueing included. Default: none. */
    /* One protocol to switch to, for a request without a body. A 101 for it goes straight to
     * on_done. Any other 101 is -EPROTO, and any other status an ordinary response. */
    const char *upgrade;
} oklo_http_fetch_options;

/* `options` may be NULL. Errors: -ENOMEM, -ECANCELED during teardown; OKLO_EFIELD for the user
 * agent; for the proxy, a URL error, or -EPROTONOSUPPORT if it is https. */
int oklo_http_client_create(oklo_http_client **client, oklo_loop *loop,
                            const oklo_http_client_options *options);

/* Cancels every fetch, and frees the client once they have called back. It may be called from a
 * callback. NULL is ignored. */
void oklo_http_client_destroy(oklo_http_client *client);

/* The loop that it was created on. */
oklo_loop *oklo_http_client_loop(const oklo_http_client *client);

/* Its connections, for their figures. The pool remains the client's. */
oklo_pool *oklo_http_client_pool(const oklo_http_client *client);

/* `fetch` may be NULL. Errors, after which nothing is called: a URL error, OKLO_ENO_TRANSPORT,
 * OKLO_EFIELD, OKLO_EHOST_FIELD, OKLO_EADDRESS, OKLO_EQUEUE_FULL, -EINVAL, -ENOMEM, -ECANCELED
 * during teardown. */
int oklo_http_fetch_start(oklo_http_fetch **fetch, oklo_http_client *client,
                          const oklo_http_fetch_options *options);

/* The short form: a GET, with the body taken whole. */
int oklo_http_get(oklo_http_client *client, const char *url, oklo_http_done_callback *on_done,
                  void *context);

/* Closes its connection now. Only on_done still runs, later, with -ECANCELED. */
void oklo_http_fetch_cancel(oklo_http_fetch *fetch);

/* The connection's oklo_stream_session, in on_head and on_body; NULL when it has no connection. */
void *oklo_http_fetch_session(const oklo_http_fetch *fetch);

/* Hold back on_body, and let it go on. Meanwhile neither body counts as stalled. */
void oklo_http_fetch_pause(oklo_http_fetch *fetch);
void oklo_http_fetch_resume(oklo_http_fetch *fetch);

/* Streaming a request's body. Errors: -EAGAIN before the first on_drain; -EPIPE once the rest is
 * not wanted; OKLO_EBODY_LENGTH for more or less than body_length; -ENOBUFS; -ENOMEM.
 * A write past that length takes nothing. An end short of it also fails the fetch. */
int oklo_http_fetch_write(oklo_http_fetch *fetch, const void *data, size_t size);
int oklo_http_fetch_end(oklo_http_fetch *fetch);
bool oklo_http_fetch_is_full(const oklo_http_fetch *fetch);

OKLO_END_DECLS
#endif
