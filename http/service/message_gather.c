/* Making a streamed body whole. */
#include "service_private.h"

typedef struct gathering {
    oklo_http_message *message;
    oklo_http_pipe *pipe;
    oklo_future *promise;
    size_t limit;
} gathering;

static int on_piece(oklo_slice piece, void *context) {
    gathering *self = context;
    if (piece.size > self->limit - self->message->body.size)
        return OKLO_EBODY_TOO_LARGE;
    return oklo_http_message_append(self->message, piece);
}

static void on_end(int error, oklo_http_fields trailers, void *context) {
    (void)trailers;
    gathering *self = context;
    self->message->spent = error != 0;
    oklo_future_settle(self->promise, (oklo_result){.error = error});
}

static void on_cancel(oklo_loop *loop, void *context) {
    (void)loop;
    oklo_http_pipe_close(((gathering *)context)->pipe);
}

oklo_future *oklo_http_message_gather(oklo_http_message *message, size_t limit) {
    static const oklo_http_reader reader = {on_piece, on_end};
    bool is_sized = message->rest && message->length != OKLO_HTTP_UNKNOWN_LENGTH;
    if (message->body.size > limit || (is_sized && message->length > limit))
        return oklo_future_failed(message->loop, OKLO_EBODY_TOO_LARGE);
    if (!message->rest)
        return oklo_future_of(message->loop, (oklo_result){.error = message->spent ? -EINVAL : 0});
    gathering *self = oklo_message_allocate(message, sizeof *self);
    oklo_future *promise = self ? oklo_future_promise(message->loop, on_cancel, self) : NULL;
    if (!promise)
        return NULL;
    *self = (gathering){message, oklo_http_message_take_rest(message), promise, limit};
    oklo_http_pipe_read(self->pipe, &reader, self);
    return promise;
}
