/* A request or a reply, as HTTP services take and give them.
 *
 * A message owns its text. It has only the fields that go end to end: what concerns one connection,
 * framing included, is left out on the way in and written afresh on the way out. */
#ifndef OKLO_HTTP_MESSAGE_H
#define OKLO_HTTP_MESSAGE_H

#include "../net/stream.h"
#include "../reactor/future.h"
#include "pipe.h"

OKLO_BEGIN_DECLS

/* The slices and fields are changed only by the functions below. */
typedef struct oklo_http_message {
    oklo_loop *loop;
    oklo_slice method, target; /* Of a request. The target, "/path?query", is sent as it is. */
    int status;                /* Of a reply. */
    oklo_http_fields fields;

    oklo_slice body;      /* All of it, unless there is a `rest`. */
    oklo_http_pipe *rest; /* What follows, or NULL. The message closes it unless it is taken. */
    /* With a `rest`, the length of both together; in an empty reply to HEAD, that of the body that
     * GET would have. It may be OKLO_HTTP_UNKNOWN_LENGTH, as 0 is taken to be with a `rest`. */
    uint64_t length;
    bool is_empty; /* Its `rest` has no bytes, and only tells how the request's upload ended. */
    bool spent;    /* Its `rest` has been taken, so it cannot be sent again. */

    /* For a request that a route has made, the server's own: for its peer, route and parameters. */
    const struct oklo_http_request *incoming;

    /* The protocol that a request without a body asks for, or that a 101 has switched to. A caller
     * may set a request's, to a string that outlasts the call. */
    const char *upgrade;
    /* A 101's connection, or NULL if that has failed. The message closes it unless it is taken. */
    oklo_stream *stream;
} oklo_http_message;

/* Errors: -ENOMEM; -EINVAL for a method that is no token, or a target that is empty or has a space
 * or a control byte. */
int oklo_http_message_create_request(oklo_http_message **request, oklo_loop *loop,
                                     oklo_slice method, oklo_slice target);

/* Errors: -ENOMEM. */
int oklo_http_message_create_reply(oklo_http_message **reply, oklo_loop *loop, int status);

/* An oklo_destructor. A loop's teardown frees its messages too. NULL is ignored. */
void oklo_http_message_free(oklo_loop *loop, void *message);

/* The result that hands a reply to a future. */
static inline oklo_result oklo_http_message_result(oklo_http_message *reply) {
    oklo_result result = {0, false, false, {reply}, oklo_http_message_free, 0, false, false, false};
    return result;
}

/* ---- Fields ----
 * A filter may change the request that it is lent. Setting, unlike adding, replaces every field of
 * that name, so it can be repeated for each attempt. A few fields cost no allocation.
 * Errors: -ENOMEM; OKLO_EFIELD if it is malformed, or is Content-Length or Transfer-Encoding. */

int oklo_http_message_add_field(oklo_http_message *message, const char *name, oklo_slice value);
int oklo_http_message_set_field(oklo_http_message *message, const char *name, oklo_slice value);
void oklo_http_message_remove_field(oklo_http_message *message, const char *name);

/* ---- The body ---- */

/* Adds to `body`, which may move. Errors: -ENOMEM. */
int oklo_http_message_append(oklo_http_message *message, oklo_slice piece);

/* Makes `rest` the caller's, to read or close, and so lets it outlive the message. */
oklo_http_pipe *oklo_http_message_take_rest(oklo_http_message *message);

/* Makes `stream` the caller's, as oklo_stream_set_handler does. NULL if there is none. */
oklo_stream *oklo_http_message_take_stream(oklo_http_message *reply,
                                           const oklo_stream_handler *handler, void *context);

/* Reads any `rest` into `body`, and succeeds with no value. It borrows the message meanwhile.
 * Errors: OKLO_EBODY_TOO_LARGE past `limit`; those of the pipe. */
oklo_future *oklo_http_message_gather(oklo_http_message *message, size_t limit);

OKLO_END_DECLS
#endif
