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

static void hold(oklo_stream *stream, const char *data, size_t size) {
    oklo_backlog *backlog = oklo_stream_need_backlog(stream);
    if (!backlog)
        return;
    size_t held = oklo_stream_held(stream);
    /* Moves what is held to the front, but only when the gap is larger: in all, linear time. */
    if (backlog->input_used > held) {
        memmove(backlog->input.data, backlog->input.data + backlog->input_used, held);
        backlog->input.size = held;
        backlog->input_used = 0;
    }
    if (oklo_buffer_append(stream->hub->loop, &backlog->input, data, size))
        oklo_stream_end(stream, -ENOMEM, true);
}

static void deliver_end(oklo_stream *stream) {
    if (stream->backlog && stream->backlog->input_error) {
        oklo_stream_end(stream, stream->backlog->input_error, false);
        return;
    }
    stream->end_delivered = true;
    oklo_stream_set_deadline(stream, OKLO_NEVER);
    size_t held = oklo_stream_held(stream);
    const char *data = held ? stream->backlog->input.data + stream->backlog->input_used : "";
    if (stream->handler->on_end)
        stream->handler->on_end(stream, oklo_slice_make(data, held), stream->context);
    else
        oklo_stream_close(stream);
}

void oklo_stream_deliver_held(oklo_stream *stream) {
    oklo_backlog *backlog = stream->backlog;
    size_t held = oklo_stream_held(stream);
    if (held) {
        backlog->input_is_lent = true;
        backlog->input_used += deliver(stream, backlog->input.data + backlog->input_used, held);
        backlog->input_is_lent = false;
    }
    if (held && !oklo_stream_held(stream) && backlog->input.capacity > OKLO_STREAM_READ_AHEAD) {
        oklo_buffer_free(stream->hub->loop, &backlog->input);
        backlog->input_used = 0;
    }
    if (stream->input_ended && !stream->end_delivered && oklo_stream_can_deliver(stream))
        deliver_end(stream);
}

static void fail_input(oklo_stream *stream, int error) {
    if (oklo_stream_puts_input_first(stream) && oklo_stream_held(stream) &&
        (stream->paused || stream->redeliver)) {
        stream->input_ended = true;
        stream->backlog->input_error = error;
    } else {
        oklo_stream_end(stream, error, false);
    }
}

static OKLO_NOINLINE void on_no_data(oklo_stream *stream, int error) {
    if (oklo_stream_would_block(error))
        return;
    if (stream->reason) { /* A send has failed, and this was the last of the input. */
        fail_input(stream, stream->reason);
    } else if (error) {
        fail_input(stream, error);
    } else {
        stream->input_ended = true;
        if (stream->paused && !stream->closing)
            oklo_stream_need_backlog(stream); /* For the task that delivers the end on resuming. */
        else if (stream->redeliver || !oklo_stream_held(stream))
            oklo_stream_deliver_held(stream);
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
    if (oklo_stream_held(stream)) {
        hold(stream, data, size);
        oklo_stream_deliver_held(stream);
        return;
    }
    size_t used = deliver(stream, data, size);
    if (used < size && !stream->closing && !stream->ended)
        hold(stream, data + used, size - used);
}

void oklo_stream_pause(oklo_stream *stream) {
    stream->paused = true;
    oklo_stream_set_deadline(stream, OKLO_NEVER);
    if (stream->backlog || stream->reason)
        oklo_stream_settle_soon(stream);
}

void oklo_stream_resume(oklo_stream *stream) {
    if (!stream->paused)
        return;
    stream->paused = false;
    stream->redeliver = true;
    oklo_stream_restart_read_timeout(stream);
    if (stream->backlog)
        oklo_stream_settle_soon(stream);
}

bool oklo_stream_is_quiet(oklo_stream *stream) {
    if (stream->ended || stream->input_ended || stream->reason || oklo_stream_held(stream))
        return false;
    struct pollfd descriptor = {.fd = stream->watcher.fd, .events = POLLIN};
    return poll(&descriptor, 1, 0) == 0;
}

bool oklo_stream_is_paused(const oklo_stream *stream) {
    return stream->paused;
}

bool oklo_stream_peer_may_have_ended(const oklo_stream *stream) {
    return stream->input_ended || oklo_stream_held(stream) >= OKLO_STREAM_READ_AHEAD;
}

bool oklo_stream_is_fresh_input(const oklo_stream *stream, const char *data) {
    return data == stream->hub->input;
}

/* Inside on_data, the unread input is the very message that is being handled. */
bool oklo_stream_is_reusable(const oklo_stream *stream) {
    return !stream->output_closed && !stream->input_ended &&
           (stream == stream->hub->current || !oklo_stream_held(stream));
}
