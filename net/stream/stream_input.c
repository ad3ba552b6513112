/* A stream's input: read into the shared buffer, lend it to the handler, and keep what is left. */
#include "stream_state_private.h"

#include <poll.h>

enum { DEFAULT_INPUT_LIMIT = 1024 * 1024 };

/* Returns how much the handler has used. */
static OKLO_INLINE size_t deliver(oklo_stream *stream, const char *data, size_t size) {
    const oklo_transport *transport = oklo_stream_transport(stream);
    size_t left = size;
    while (left && oklo_stream_can_deliver(stream)) {
        const oklo_stream_handler *handler = stream->handler;
        stream->redeliver = false;
        size_t limit = OKLO_OR_DEFAULT(handler->input_limit, DEFAULT_INPUT_LIMIT);
        size_t offered = OKLO_MIN(left, limit);
        size_t used = handler->on_data
                          ? handler->on_data(stream, data + size - left, offered, stream->context)
                          : offered;
        left -= OKLO_MIN(used, offered);
        if (!left)
            break;
        /* Bytes that came in clear must not pass for ones that came through a new transport. */
        if (oklo_stream_transport(stream) != transport)
            oklo_stream_end(stream, OKLO_ETRANSPORT, true);
        if (used || stream->redeliver)
            continue;
        if (left > offered && oklo_stream_can_deliver(stream))
            oklo_stream_end(stream, -EMSGSIZE, true);
        break;
    }
    return size - left;
}

static void keep_unread(oklo_stream *stream, const char *data, size_t size) {
    oklo_stream_buffers *buffers = oklo_stream_need_buffers(stream);
    if (!buffers)
        return;
    size_t unread = oklo_stream_unread(stream);
    /* Moves what is unread to the front, but only when the gap is larger: in all, linear time. */
    if (buffers->input_used > unread) {
        memmove(buffers->input.data, buffers->input.data + buffers->input_used, unread);
        buffers->input.size = unread;
        buffers->input_used = 0;
    }
    if (oklo_buffer_append(stream->hub->loop, &buffers->input, data, size))
        oklo_stream_end(stream, -ENOMEM, true);
}

static void deliver_end(oklo_stream *stream) {
    if (stream->buffers && stream->buffers->input_error) {
        oklo_stream_end(stream, stream->buffers->input_error, false);
        return;
    }
    stream->input = OKLO_INPUT_ENDED;
    oklo_stream_set_deadline(stream, OKLO_NEVER);
    size_t unread = oklo_stream_unread(stream);
    const char *data = unread ? stream->buffers->input.data + stream->buffers->input_used : "";
    if (stream->handler->on_end)
        stream->handler->on_end(stream, oklo_slice_make(data, unread), stream->context);
    else
        oklo_stream_close(stream);
}

void oklo_stream_deliver_unread(oklo_stream *stream) {
    oklo_stream_buffers *buffers = stream->buffers;
    size_t unread = oklo_stream_unread(stream);
    if (unread) {
        buffers->input_is_lent = true;
        buffers->input_used += deliver(stream, buffers->input.data + buffers->input_used, unread);
        buffers->input_is_lent = false;
    }
    if (unread && !oklo_stream_unread(stream) && buffers->input.capacity > OKLO_STREAM_READ_AHEAD) {
        oklo_buffer_free(stream->hub->loop, &buffers->input);
        buffers->input_used = 0;
    }
    if (stream->input == OKLO_INPUT_END_PENDING && oklo_stream_can_deliver(stream))
        deliver_end(stream);
}

static void fail_input(oklo_stream *stream, int error) {
    if (oklo_stream_puts_input_first(stream) && oklo_stream_unread(stream) &&
        (stream->paused || stream->redeliver)) {
        stream->input = OKLO_INPUT_END_PENDING;
        stream->buffers->input_error = error;
    } else {
        oklo_stream_end(stream, error, false);
    }
}

static OKLO_NOINLINE void on_no_data(oklo_stream *stream, int error) {
    if (oklo_stream_would_block(error))
        return;
    /* A send has failed, and this was the last of the input. A TLS alert in it says why. */
    if (stream->output == OKLO_OUTPUT_DROPPED && error != OKLO_ECERTIFICATE_REFUSED) {
        fail_input(stream, stream->reason);
    } else if (error && !(error == OKLO_ETRUNCATED && stream->closing)) {
        fail_input(stream, error);
    } else { /* A closed stream discards its input, and so needs no proof that this was all. */
        stream->input = OKLO_INPUT_END_PENDING;
        if (stream->paused && !stream->closing)
            oklo_stream_need_buffers(stream); /* For the task that delivers the end on resuming. */
        else if (stream->redeliver || !oklo_stream_unread(stream))
            oklo_stream_deliver_unread(stream);
        else if (!stream->closing)
            deliver_end(stream);
    }
}

void oklo_stream_take_input(oklo_stream *stream, ssize_t count) {
    const char *data = stream->hub->input;
    if (count <= 0) {
        on_no_data(stream, (int)count);
        return;
    }
    size_t size = (size_t)count;
    if (stream->closing)
        return;
    oklo_stream_note_traffic(stream, size);
    if (!stream->paused)
        oklo_stream_restart_read_timeout(stream);
    if (oklo_stream_unread(stream)) {
        keep_unread(stream, data, size);
        oklo_stream_deliver_unread(stream);
        return;
    }
    size_t used = deliver(stream, data, size);
    if (used < size && !stream->closing && !stream->ended)
        keep_unread(stream, data + used, size - used);
}

void oklo_stream_pause(oklo_stream *stream) {
    stream->paused = true;
    oklo_stream_set_deadline(stream, OKLO_NEVER);
    if (stream->buffers || stream->output == OKLO_OUTPUT_DROPPED)
        oklo_stream_update_soon(stream);
}

void oklo_stream_resume(oklo_stream *stream) {
    if (!stream->paused)
        return;
    stream->paused = false;
    stream->redeliver = true;
    oklo_stream_restart_read_timeout(stream);
    if (stream->buffers)
        oklo_stream_update_soon(stream);
}

bool oklo_stream_is_quiet(oklo_stream *stream) {
    if (stream->input != OKLO_INPUT_OPEN || stream->output == OKLO_OUTPUT_DROPPED ||
        oklo_stream_unread(stream))
        return false;
    struct pollfd descriptor = {.fd = stream->watcher.fd, .events = POLLIN};
    return poll(&descriptor, 1, 0) == 0;
}

bool oklo_stream_is_paused(const oklo_stream *stream) {
    return stream->paused;
}

bool oklo_stream_peer_may_have_ended(const oklo_stream *stream) {
    return stream->input != OKLO_INPUT_OPEN || oklo_stream_unread(stream) >= OKLO_STREAM_READ_AHEAD;
}

bool oklo_stream_is_fresh_input(const oklo_stream *stream, const char *data) {
    return data == stream->hub->input;
}

/* Inside on_data, the unread input is the very message that is being handled. */
bool oklo_stream_is_reusable(const oklo_stream *stream) {
    return !oklo_stream_output_is_closed(stream) && stream->input == OKLO_INPUT_OPEN &&
           (stream == stream->hub->current || !oklo_stream_unread(stream));
}
