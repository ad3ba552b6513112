/* A WebSocket as a member of broadcast groups. */
#include "websocket_private.h"

#include "../events/subscriber_private.h"

static int compose(oklo_loop *loop, oklo_buffer *out, const oklo_broadcast_message *message) {
    if (oklo_buffer_reserve(loop, out, OKLO_WEBSOCKET_MAX_HEAD + message->data.size))
        return -ENOMEM;
    int opcode = message->is_binary ? OKLO_OPCODE_BINARY : OKLO_OPCODE_TEXT;
    char *payload = oklo_websocket_put_head(out->data + out->size, opcode, message->data.size);
    out->size = (size_t)(oklo_put_slice(payload, message->data) - out->data);
    return 0;
}

static int write_bytes(void *stream, oklo_slice bytes, oklo_release_callback *release,
                       void *context) {
    return release ? oklo_stream_write_reference(stream, bytes.data, bytes.size, release, context)
                   : oklo_stream_write(stream, bytes.data, bytes.size);
}

static oklo_stream *stream_of(void *stream) {
    return stream;
}

int oklo_websocket_join(oklo_websocket *websocket, oklo_broadcast *group) {
    static const oklo_subscriber_kind kind = {OKLO_SUBSCRIBER_WEBSOCKET, compose, write_bytes,
                                              stream_of};
    if (websocket->is_client)
        return -EINVAL;
    if (websocket->state != OKLO_WEBSOCKET_OPEN)
        return -EPIPE;
    oklo_websocket_settings *settings = oklo_websocket_settings_of(websocket);
    settings->catch_up = oklo_subscriber_catch_up;
    settings->leave_groups = oklo_subscriber_destroy;
    oklo_stream *stream = websocket->stream;
    oklo_websocket_extra *extra = oklo_websocket_need_extra(websocket);
    if (extra && !extra->subscriber)
        extra->subscriber = oklo_subscriber_create(oklo_stream_loop(stream), &kind, stream);
    return extra && extra->subscriber ? oklo_subscriber_join(extra->subscriber, group) : -ENOMEM;
}

void oklo_websocket_leave(oklo_websocket *websocket, oklo_broadcast *group) {
    if (websocket->has_extra)
        oklo_subscriber_leave(websocket->extra->subscriber, group);
}
