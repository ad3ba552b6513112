/* What a WebSocket or an event stream gives a broadcast group, which knows neither protocol. */
#ifndef OKLO_HTTP_EVENTS_SUBSCRIBER_PRIVATE_H
#define OKLO_HTTP_EVENTS_SUBSCRIBER_PRIVATE_H

#include "../../net/buffer.h"
#include "../../net/stream.h"
#include "../broadcast.h"

enum { OKLO_SUBSCRIBER_WEBSOCKET, OKLO_SUBSCRIBER_SSE, OKLO_SUBSCRIBER_KINDS };

typedef struct oklo_subscriber_kind {
    unsigned index;
    /* Appends a prepared message as it goes on the wire. Errors: -ENOMEM. */
    int (*compose)(oklo_loop *loop, oklo_buffer *out, const oklo_broadcast_message *message);
    /* As oklo_stream_write_reference, or without `release` as oklo_stream_write. */
    int (*write)(void *owner, oklo_slice bytes, oklo_release_callback *release, void *context);
    oklo_stream *(*stream_of)(void *owner); /* NULL if the connection has gone. */
} oklo_subscriber_kind;

typedef struct oklo_subscriber oklo_subscriber;

/* Returns NULL if there is no memory. */
oklo_subscriber *oklo_subscriber_create(oklo_loop *loop, const oklo_subscriber_kind *kind,
                                        void *owner);

/* Catches up and leaves every group, so it comes before the owner's farewell. It sets
 * *subscriber to NULL, and is harmless if it already is. */
void oklo_subscriber_destroy(oklo_subscriber **subscriber);

/* Writes what a group has gathered for it. This comes before each message of the owner's own. */
void oklo_subscriber_catch_up(oklo_subscriber *subscriber);

/* As oklo_sse_join and oklo_sse_leave. A NULL subscriber is in no group. */
int oklo_subscriber_join(oklo_subscriber *subscriber, oklo_broadcast *group);
void oklo_subscriber_leave(oklo_subscriber *subscriber, const oklo_broadcast *group);

/* Catches up, and then sends a message to it alone, as a group would. Fails as oklo_sse_send. */
int oklo_subscriber_send(oklo_subscriber *subscriber, oklo_broadcast_message message,
                         size_t max_backlog);

#endif
