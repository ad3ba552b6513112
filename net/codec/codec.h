/* Codecs. A few functions describe a framed request/reply protocol; this turns them into a client
 * that is a service, and a server that answers from one. memcached.h and thrift.h are built on it.
 */
#ifndef OKLO_NET_CODEC_CODEC_H
#define OKLO_NET_CODEC_CODEC_H

#include "../listener.h"
#include "../pool.h"
#include "../service/service.h"
#include "../slice.h"

OKLO_BEGIN_DECLS

/* ---- Framing ---- */

/* The search for one frame's end. It starts zeroed, and is kept while more input arrives. */
typedef struct oklo_frame {
    size_t size;  /* The least that the frame can take; once it is whole, what it does take. */
    size_t mark;  /* The codec's own, so that it need look at no byte twice. */
    bool is_last; /* A reply after which nothing can be trusted, so the connection ends. */
} oklo_frame;

/* `input` starts with the frame, and has at least frame->size bytes. Sets frame->size, and returns
 * 0 if the frame is whole, -EAGAIN if it needs more, or an error such as OKLO_EFRAME. */
typedef int oklo_frame_scanner(oklo_slice input, oklo_frame *frame);

/* ---- Clients ---- */

typedef struct oklo_codec_call {
    const void *request;
    uint32_t sequence;       /* Counts the client's calls, for protocols that number them. */
    bool on_kept_connection; /* It came through oklo_codec_keep_connection's service. */
    oklo_time deadline;      /* Its context's, or 0. */

    /* Zero, unless `prepare` sets them. */
    size_t size;    /* About how many bytes it will send, to check against max_frame. */
    bool oneway;    /* It has no reply, and succeeds with no value once the kernel has it all. */
    bool alone;     /* It needs a connection to itself, which is closed if it is cancelled. */
    oklo_time wait; /* How long the server may hold it on purpose, beyond the timeout. */
} oklo_codec_call;

/* A codec must outlive the clients that use it. */
typedef struct oklo_client_codec {
    const char *name; /* Codecs that share a pool exchange connections only under one name. */
    const oklo_protocol *protocol; /* Optional. */
    size_t max_pipeline;           /* The option's default. Default 1. */

    /* Checks the request. An error fails the call, and nothing is sent. */
    int (*prepare)(oklo_codec_call *call);
    /* Writes the request. An error fails the connection. */
    int (*encode)(oklo_stream *stream, const oklo_codec_call *call);
    oklo_frame_scanner *scan;
    /* Sets the call's result from a whole frame, which it borrows. An error that is returned fails
     * the connection, and leaves no value. The reply to a cancelled call is not decoded. */
    int (*decode)(oklo_loop *loop, oklo_slice frame, oklo_codec_call *call, oklo_result *reply);
} oklo_client_codec;

typedef struct oklo_codec_client_options {
    /* Calls sent on a connection and not yet answered. With 1 the client is serial: each call takes
     * a connection from the pool. With more, calls share one connection, and keep their order.
     * Default: the codec's. */
    size_t max_pipeline;
    size_t max_pending; /* Calls beyond these fail with OKLO_EQUEUE_FULL. Default 65,536. */
    size_t max_frame;   /* For a request or a reply. Default 16 MiB; at most 1 GiB. */
    /* The longest wait for a connection, and then for each reply in its turn. It fails the whole
     * connection, where a context's deadline cancels just its call. Default 10 s. */
    oklo_time timeout;
    /* The size of the client's own pool. Calls that go alone may take all but one; more of those
     * fail with OKLO_EQUEUE_FULL. Default 64. */
    size_t max_connections;
    oklo_pool *pool; /* To use instead of its own. It must outlive the service. */
} oklo_codec_client_options;

/* Makes a service named HOST:PORT. It connects when it is called, and does not keep the loop alive
 * while no call waits. The calls of one turn leave together when it is over.
 *
 * When a connection fails, so do its calls: with OKLO_EFRAME, OKLO_EFRAME_TOO_LARGE, OKLO_ECLOSED,
 * OKLO_ETRUNCATED, OKLO_ERESPONSE_TIMEOUT or an error of oklo_connect or the stream. Those of which
 * nothing was sent have `not_started`. The next call gets a new connection.
 *
 * Copies the endpoint and `options`, which may be NULL.
 * Errors: OKLO_EADDRESS, -ENAMETOOLONG, -ENOMEM, -ECANCELED during teardown. */
int oklo_codec_client_create(oklo_service **service, oklo_loop *loop,
                             const oklo_client_codec *codec, const oklo_endpoint *endpoint,
                             const oklo_codec_client_options *options);

/* oklo_service_call that takes over a request from the loop's allocator, and frees it when the call
 * has ended. A NULL request gives a NULL future. */
oklo_future *oklo_codec_call_and_free(oklo_service *service, void *request,
                                      const oklo_context *context);

/* For the `decode` of a call that went alone, whose reply leaves state on the connection. Makes a
 * service that takes one call, on that connection; a second, or one after the connection is lost,
 * fails with OKLO_ECLOSED. Closing it unused closes the connection. Errors: -ENOMEM. */
int oklo_codec_keep_connection(oklo_service **service, oklo_codec_call *call);

/* ---- Servers ---- */

typedef struct oklo_codec_server oklo_codec_server;

typedef struct oklo_codec_request {
    void *value;              /* What the service is called with. */
    oklo_destructor *destroy; /* Optional. */
    bool oneway;              /* It gets no reply, and its call outlasts the client. */
    oklo_time
        timeout; /* How long the client will wait, if it has said. It shortens call_timeout. */
    /* An error to answer with instead of calling the service. The connection ends after that. */
    int refusal;
    const char *const *oneway_methods; /* The server's option, for `decode` to read. */
} oklo_codec_request;

/* A codec must outlive the servers that use it. An error from a function ends the connection. */
typedef struct oklo_server_codec {
    oklo_frame_scanner *scan;
    /* Makes a request from a whole frame, which it borrows. */
    int (*decode)(oklo_loop *loop, oklo_slice frame, oklo_codec_request *request);
    /* Writes the reply for a call's result, which may be a failure. */
    int (*encode)(oklo_stream *stream, const void *request, const oklo_result *result);
} oklo_server_codec;

typedef struct oklo_codec_server_options {
    oklo_listen_options listen;
    /* At either of these, or when descriptors run short, new work waits in the kernel, and the
     * idlest or slowest clients give way to it. */
    size_t max_connections; /* Default 4,096. */
    size_t max_memory; /* For the requests and unsent replies of all clients. Default 256 MiB. */
    /* A connection is not read while it has this many calls unanswered, or their requests add up
     * to max_frame, or its replies are backed up. Default 64. */
    size_t max_pipeline;
    size_t max_frame;        /* Default 16 MiB; at most 1 GiB. */
    oklo_time frame_timeout; /* From a request's first byte to its last. Default 30 s. */
    oklo_time call_timeout;  /* Each call's deadline: OKLO_EDEADLINE. Default 30 s. */
    oklo_time idle_timeout;  /* With no call, or with replies that are not read. Default 60 s. */
    /* For a protocol that names its methods: those that get no reply even if the request does not
     * say so. The list ends with NULL, and must outlive the server. */
    const char *const *oneway_methods;
} oklo_codec_server_options;

/* Listens, calls `service` with each request as it arrives, and sends the replies in the order of
 * the requests. A client that ends its side is still answered. One that resets, or sends a bad
 * frame, has its calls cancelled.
 *
 * The server owns the service, unless this fails. `options` may be NULL.
 * Errors: those of oklo_listener_open. */
int oklo_codec_server_create(oklo_codec_server **server, oklo_service *service,
                             const oklo_server_codec *codec,
                             const oklo_codec_server_options *options);

/* The address that it is bound to, with the real port. */
const oklo_address *oklo_codec_server_address(const oklo_codec_server *server);

/* Stops listening, and closes each connection once it has been answered; each may still make
 * max_pipeline calls, which may have been on their way. After `grace`, what is left is cancelled.
 * Then the server is freed, the service is closed and the future succeeds. Dropping the future
 * changes nothing of this. A second call before then fails with -EALREADY. */
oklo_future *oklo_codec_server_close(oklo_codec_server *server, oklo_time grace);

OKLO_END_DECLS
#endif
