/* Thrift's framed and header transports and the binary protocol's envelope, as client and server.
 *
 * Both deal in services from oklo_thrift_request to oklo_thrift_reply, so a server can be put
 * straight onto a client. The structs inside a message are bytes here: serialising them is the
 * caller's. Messages are written in the strict form, and read in that or the old one.
 *
 * An application exception is the error OKLO_EREMOTE, and the result then still has a reply, for
 * its kind and text: free a result whatever its error. An exception that the IDL declares is a
 * field of an ordinary result. */
#ifndef OKLO_NET_CODEC_THRIFT_H
#define OKLO_NET_CODEC_THRIFT_H

#include "../service/trace.h"
#include "codec.h"

OKLO_BEGIN_DECLS

enum { OKLO_THRIFT_MAX_HEADERS = 100 };

typedef struct oklo_thrift_request {
    oklo_slice method;    /* Not empty. A multiplexed one is "Service:method". */
    oklo_slice arguments; /* The struct with its stop byte, so never empty. */
    bool oneway;          /* The call succeeds with no value once it is sent. */
    bool idempotent;      /* For the retry filter; it is not sent. */
    uint32_t sequence;    /* What a server received. A client numbers its calls itself. */
    oklo_fields
        headers; /* Only the header transport carries them. The deadline is not among them. */
} oklo_thrift_request;

/* The kinds of application exception. A peer may send others. */
enum {
    OKLO_THRIFT_UNKNOWN,
    OKLO_THRIFT_UNKNOWN_METHOD,
    OKLO_THRIFT_INVALID_MESSAGE_TYPE,
    OKLO_THRIFT_WRONG_METHOD_NAME,
    OKLO_THRIFT_BAD_SEQUENCE_ID,
    OKLO_THRIFT_MISSING_RESULT,
    OKLO_THRIFT_INTERNAL_ERROR,
    OKLO_THRIFT_PROTOCOL_ERROR,
    OKLO_THRIFT_INVALID_TRANSFORM,
    OKLO_THRIFT_INVALID_PROTOCOL
};

/* It owns all that it points to. */
typedef struct oklo_thrift_reply {
    oklo_slice result; /* The struct with its stop byte. Empty for an exception. */
    int32_t exception; /* Its kind. */
    const char *text;  /* The exception's, with '?' for each control character; or "". */
} oklo_thrift_reply;

/* ---- Clients ---- */

/* As oklo_codec_client_create. It is serial by default, because most servers work on one of a
 * connection's calls at a time. An empty method or arguments fail the call with -EINVAL, and a
 * reply with another call's sequence id or method fails the connection with OKLO_EFRAME. */
int oklo_thrift_client_create(oklo_service **service, oklo_loop *loop,
                              const oklo_endpoint *endpoint,
                              const oklo_codec_client_options *options);

/* The same over the header transport (THeader), which a plain framed server cannot read. It sends
 * each request's headers, and the time left until its context's deadline. Too many headers, or over
 * 64 KiB of them, fail the call with OKLO_EFRAME_TOO_LARGE. A reply with a transform, or in another
 * protocol, fails the connection with -EPROTONOSUPPORT. */
int oklo_thrift_header_client_create(oklo_service **service, oklo_loop *loop,
                                     const oklo_endpoint *endpoint,
                                     const oklo_codec_client_options *options);

/* `service` is a client, or any stack over clients. These copy their arguments, where
 * oklo_service_call would borrow a request. */
oklo_future *oklo_thrift_call(oklo_service *service, const char *method, oklo_slice arguments);
oklo_future *oklo_thrift_call_oneway(oklo_service *service, const char *method,
                                     oklo_slice arguments);

/* The same with a whole request, and a context for the deadline and the trace, which may be NULL.
 */
oklo_future *oklo_thrift_call_with(oklo_service *service, const oklo_thrift_request *request,
                                   const oklo_context *context);

/* ---- Servers ---- */

/* As oklo_codec_server_create. Any failure of the service reaches the client as an exception: its
 * own, or else an internal error with oklo_strerror's text. Each request is answered in the
 * transport that it came in. A name in `oneway_methods` is matched whole, as "Service:method" if
 * it is multiplexed. */
int oklo_thrift_server_create(oklo_codec_server **server, oklo_service *service,
                              const oklo_codec_server_options *options);

/* What a service answers with. They copy their arguments, or give the error -ENOMEM. */
oklo_result oklo_thrift_result(oklo_loop *loop, oklo_slice result);
oklo_result oklo_thrift_exception(oklo_loop *loop, int32_t kind, const char *text);

/* ---- Tracing ----
 * Both add the filter of oklo_service_add_tracing, and name each span by its method. */

/* Wraps a client, and replaces whatever tracing headers a request has. Only a header client can
 * send them. `formats` are those of trace.h. Also: -EINVAL for an unknown format. */
int oklo_thrift_client_add_tracing(oklo_service **client, oklo_tracing *tracing, unsigned formats);

/* Wraps a service that a server is to be given, so that its calls join their callers' traces. */
int oklo_thrift_service_add_tracing(oklo_service **service, oklo_tracing *tracing);

OKLO_END_DECLS
#endif
