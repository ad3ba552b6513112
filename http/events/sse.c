/* Server-sent events, as in section 9.2 of the HTML standard. */
#include "../sse.h"

#include "../../net/stream/stream_private.h"
#include "../../net/text/encoding_private.h"
#include "../../net/text/text_private.h"
#include "../server/extension_private.h"
#include "subscriber_private.h"

#define DEFAULT_HEARTBEAT (15 * OKLO_SECOND)

struct oklo_sse {
    oklo_http_request *request;
    oklo_subscriber *subscriber; /* NULL once it is closing. */
    oklo_sse_options options;
    oklo_timer heartbeat;
    oklo_task end;
};

/* ---- Framing ---- */

/* A reader removes one space after the colon, so the value keeps any of its own. */
static int append_field(oklo_loop *loop, oklo_buffer *out, const char *prefix, oklo_slice value) {
    size_t size = strlen(prefix) + value.size + 1;
    if (oklo_buffer_reserve(loop, out, size))
        return -ENOMEM;
    *oklo_put_slice(oklo_put_text(out->data + out->size, prefix), value) = '\n';
    out->size += size;
    return 0;
}

/* Each line is a field, even an empty last one: a reader joins them with LF. */
static int append_lines(oklo_loop *loop, oklo_buffer *out, oklo_slice text) {
    for (size_t start = 0, end = 0; start <= text.size; start = ++end) {
        while (end < text.size && text.data[end] != '\n' && text.data[end] != '\r')
            end++;
        if (append_field(loop, out, "data: ", oklo_slice_make(text.data + start, end - start)))
            return -ENOMEM;
        end += end + 1 < text.size && text.data[end] == '\r' && text.data[end + 1] == '\n';
    }
    return 0;
}

static int append_base64(oklo_loop *loop, oklo_buffer *out, oklo_slice data) {
    if (oklo_buffer_reserve(loop, out, strlen("data: \n") + OKLO_BASE64_SIZE(data.size)))
        return -ENOMEM;
    char *end = oklo_put_text(out->data + out->size, "data: ");
    end = oklo_put_text(oklo_put_base64(end, data.data, data.size), "\n");
    out->size = (size_t)(end - out->data);
    return 0;
}

static int compose(oklo_loop *loop, oklo_buffer *out, const oklo_broadcast_message *message) {
    oklo_slice data = message->data.size ? message->data : oklo_slice_of("");
    if ((message->name && append_field(loop, out, "event: ", oklo_slice_of(message->name))) ||
        (message->id && append_field(loop, out, "id: ", oklo_slice_of(message->id))) ||
        (message->is_binary ? append_base64(loop, out, data) : append_lines(loop, out, data)))
        return -ENOMEM;
    return oklo_buffer_append(loop, out, "\n", 1);
}

static int write_bytes(void *owner, oklo_slice bytes, oklo_release_callback *release,
                       void *context) {
    oklo_http_request *request = ((oklo_sse *)owner)->request;
    return release ? oklo_http_write_reference(request, bytes.data, bytes.size, release, context)
                   : oklo_http_write(request, bytes.data, bytes.size);
}

static oklo_stream *stream_of(void *owner) {
    return oklo_request_stream(((oklo_sse *)owner)->request);
}

/* ---- A stream's life ---- */

/* The request is finished last, so that on_close can read it. */
static void on_abort(oklo_http_request *request, int reason, void *context) {
    oklo_sse *sse = context;
    oklo_loop *loop = request->loop;
    oklo_subscriber_destroy(&sse->subscriber);
    if (sse->options.on_close)
        sse->options.on_close(sse, reason, sse->options.context);
    oklo_timer_stop(loop, &sse->heartbeat);
    oklo_task_stop(&sse->end);
    oklo_loop_free(loop, sse);
    oklo_request_hold(request, false);
    oklo_http_end(request);
}

/* If the connection has failed meanwhile, on_abort is on its way with the reason. */
static void on_end(oklo_loop *loop, oklo_task *task) {
    (void)loop;
    oklo_sse *sse = OKLO_CONTAINER_OF(task, oklo_sse, end);
    if (stream_of(sse) && oklo_stream_is_writable(stream_of(sse)))
        on_abort(sse->request, 0, sse);
}

void oklo_sse_close(oklo_sse *sse) {
    oklo_subscriber_destroy(&sse->subscriber);
    oklo_task_defer(sse->request->loop, &sse->end, on_end);
}

static void on_closing(oklo_http_request *request, void *context) {
    (void)request;
    oklo_sse_close(context);
}

static void on_drain(oklo_http_request *request, void *context) {
    (void)request;
    oklo_sse *sse = context;
    if (sse->subscriber && sse->options.on_drain)
        sse->options.on_drain(sse, sse->options.context);
}

/* A comment, with no empty line after it: that would have the reader dispatch. */
static void on_heartbeat(oklo_loop *loop, oklo_timer *timer) {
    (void)loop;
    oklo_http_request *request = OKLO_CONTAINER_OF(timer, oklo_sse, heartbeat)->request;
    if (!oklo_http_is_full(request))
        oklo_http_write(request, ":\n", 2);
}

/* The body starts at once, since some clients and proxies hold the head back until it does. */
static int begin(oklo_http_request *request, oklo_time retry) {
    char line[sizeof "retry: \n" + OKLO_NUMBER_SIZE];
    char *end = oklo_put_text(line, retry ? "retry: " : ":");
    if (retry)
        end = oklo_put_number(end, (retry - 1) / OKLO_MILLISECOND + 1, 10);
    *end++ = '\n';
    int error = oklo_response_add_lines(
        request, oklo_slice_of("Cache-Control: no-cache, no-store, no-transform\r\n"
                               "X-Accel-Buffering: no\r\n"));
    if (!error)
        error = oklo_http_begin(request, 200, "text/event-stream", OKLO_HTTP_UNKNOWN_LENGTH);
    return error ? error : oklo_http_write(request, line, (size_t)(end - line));
}

int oklo_sse_open(oklo_sse **result, oklo_http_request *request, const oklo_sse_options *options) {
    static const oklo_subscriber_kind kind = {OKLO_SUBSCRIBER_SSE, compose, write_bytes, stream_of};
    static const oklo_http_events events = {
        .on_drain = on_drain, .on_abort = on_abort, .on_closing = on_closing};
    oklo_loop *loop = request->loop;
    oklo_sse *sse = oklo_loop_allocate(loop, sizeof *sse);
    oklo_subscriber *subscriber = sse ? oklo_subscriber_create(loop, &kind, sse) : NULL;
    oklo_sse_options chosen = options ? *options : (oklo_sse_options){0};
    int error = subscriber ? begin(request, chosen.retry) : -ENOMEM;
    *result = error ? NULL : sse;
    if (error) {
        oklo_subscriber_destroy(&subscriber);
        oklo_loop_free(loop, sse);
        oklo_http_abort(request);
        return error;
    }
    *sse = (oklo_sse){.request = request, .subscriber = subscriber, .options = chosen};
    if (chosen.heartbeat != OKLO_NEVER)
        oklo_timer_repeat(loop, &sse->heartbeat,
                          OKLO_OR_DEFAULT(chosen.heartbeat, DEFAULT_HEARTBEAT), on_heartbeat);
    oklo_request_hold(request, true);
    oklo_http_set_events(request, &events, sse);
    if (!oklo_http_sends_body(request))
        oklo_sse_close(sse);
    return 0;
}

/* ---- Using it ---- */

oklo_slice oklo_sse_last_id(const oklo_http_request *request) {
    return oklo_http_fields_get(request->head->fields, "Last-Event-ID");
}

int oklo_sse_send(oklo_sse *sse, const oklo_sse_event *event) {
    oklo_broadcast_message message = {.data = event->data, .name = event->name, .id = event->id};
    return sse->subscriber
               ? oklo_subscriber_send(sse->subscriber, message, sse->options.max_backlog)
               : -EPIPE;
}

bool oklo_sse_is_full(const oklo_sse *sse) {
    return !sse->subscriber || oklo_http_is_full(sse->request);
}

int oklo_sse_join(oklo_sse *sse, oklo_broadcast *group) {
    return sse->subscriber ? oklo_subscriber_join(sse->subscriber, group) : -EPIPE;
}

void oklo_sse_leave(oklo_sse *sse, oklo_broadcast *group) {
    oklo_subscriber_leave(sse->subscriber, group);
}
