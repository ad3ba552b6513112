/* Server-sent events: a response that stays open and carries events to a browser's EventSource.
 *
 * A stream ends in exactly one on_close, and is freed when that returns. No callback runs from
 * inside a call that is made here. */
#ifndef OKLO_HTTP_SSE_H
#define OKLO_HTTP_SSE_H

#include "broadcast.h"
#include "request.h"

OKLO_BEGIN_DECLS

typedef struct oklo_sse oklo_sse;

typedef struct oklo_sse_options {
    /* `error` is 0 after oklo_sse_close, a drain or HEAD, and otherwise says what ended it. */
    void (*on_close)(oklo_sse *sse, int error, void *context);
    void (*on_drain)(oklo_sse *sse, void *context); /* It was full, and no longer is. */
    void *context;
    oklo_time heartbeat; /* Between comments that keep it open. Default 15 s, or OKLO_NEVER. */
    oklo_time retry;     /* How long the client waits to reconnect. Default: it chooses. */
    size_t max_backlog;  /* As for a broadcast group, when oklo_sse_send is called. */
} oklo_sse_options;

typedef struct oklo_sse_event {
    oklo_slice data;  /* CR and CRLF arrive as LF, and a byte that is not valid UTF-8 as U+FFFD. */
    const char *name; /* Default: "message". */
    const char *id;   /* Default: the last one stands. */
} oklo_sse_event;

/* The id that a reconnecting client last got. Its data is NULL if there is none. */
oklo_slice oklo_sse_last_id(const oklo_http_request *request);

/* Answers with 200 and a stream. Whatever it returns, the request is no longer the caller's to
 * finish; after success it may be read until on_close. `options` may be NULL.
 * Errors: those of oklo_http_begin. */
int oklo_sse_open(oklo_sse **sse, oklo_http_request *request, const oklo_sse_options *options);

/* Errors: OKLO_EFIELD for a name or id with a line break or bad UTF-8; -ENOMEM; -EPIPE once it is
 * closing; OKLO_ETOO_SLOW if the client has fallen behind, which ends the stream. */
int oklo_sse_send(oklo_sse *sse, const oklo_sse_event *event);

/* Whether a producer that can wait, such as a replay of missed events, should until on_drain. */
bool oklo_sse_is_full(const oklo_sse *sse);

/* It may be in any number of its loop's groups.
 * Errors: -EEXIST, -EINVAL for another loop's group, -ENOMEM, -EPIPE once it is closing. */
int oklo_sse_join(oklo_sse *sse, oklo_broadcast *group);

/* It still gets what the group was sent before. Harmless if it is no member. */
void oklo_sse_leave(oklo_sse *sse, oklo_broadcast *group);

/* Ends the response after what has been sent. Harmless on one that is closing. */
void oklo_sse_close(oklo_sse *sse);

OKLO_END_DECLS
#endif
