/* A proxy's upgrades: which may be passed on, and the two streams joined after a backend's 101. */
#include "service_private.h"

#include "../../net/text/text_private.h"
#include "../server/extension_private.h"
#include "../wire/wire_private.h"

/* A byte that passes is read from one stream and sent on the other, so it restarts both timeouts.
 */
#define IDLE_TIMEOUT (600 * OKLO_SECOND)

/* ---- Asking ---- */

/* Requests inside such a protocol would meet no route or guard. A name's start covers its drafts.
 */
static bool carries_http(oklo_slice protocol) {
    static const char *const starts[] = {"h2", "http", "spdy", "tls"};
    for (size_t i = 0; i < OKLO_COUNT(starts); i++)
        if (oklo_slice_starts_with_nocase(protocol, starts[i]))
            return true;
    return false;
}

int oklo_tunnel_ask(oklo_http_message *request) {
    oklo_http_fields fields = request->incoming->head->fields;
    for (size_t i = 0; i < fields.count; i++) {
        oklo_slice list = fields.items[i].value;
        while (list.size && oklo_slice_is_nocase(fields.items[i].name, "upgrade")) {
            oklo_slice protocol = oklo_slice_trim(oklo_slice_cut(&list, ','));
            if (oklo_http_is_protocol(protocol) && !carries_http(protocol))
                return oklo_message_set_upgrade(request, protocol);
        }
    }
    return 0;
}

/* ---- Passing bytes ---- */

/* It is freed when both streams have closed. */
typedef struct tunnel {
    oklo_stream *client, *backend; /* Each is NULL after its on_close. */
    oklo_upgrade_handler client_handler;
} tunnel;

static oklo_stream *other_than(const oklo_stream *stream, const tunnel *both) {
    return stream == both->client ? both->backend : both->client;
}

/* It reads on only when the kernel has taken everything. So an end never comes ahead of unsent
 * bytes, and the client keeps its place in the server for as long as the backend's stream lasts. */
static size_t on_data(oklo_stream *stream, const char *data, size_t size, void *context) {
    oklo_stream *other = other_than(stream, context);
    oklo_stream_write(other, data, size); /* Its on_close reports a failure. */
    oklo_stream_send_now(other);
    if (oklo_stream_unsent(other)) {
        oklo_stream_request_drain(other);
        oklo_stream_pause(stream);
    }
    return size;
}

static void on_drain(oklo_stream *stream, void *context) {
    oklo_stream_resume(other_than(stream, context));
}

static void on_end(oklo_stream *stream, oklo_slice unused, void *context) {
    (void)unused;
    oklo_stream_shutdown(other_than(stream, context));
}

/* By default the stream would close in a way that its peer could take for a clean end. */
static void on_timeout(oklo_stream *stream, void *context) {
    (void)context;
    oklo_stream_abort(stream, OKLO_EREAD_TIMEOUT);
}

static void on_close(oklo_stream *stream, int reason, void *context) {
    tunnel *both = context;
    oklo_stream *other = other_than(stream, both);
    *(stream == both->client ? &both->client : &both->backend) = NULL;
    if (!other)
        oklo_loop_free(oklo_stream_loop(stream), both);
    else if (reason)
        oklo_stream_abort(other, reason);
    else
        oklo_stream_close(other);
}

void oklo_tunnel_open(oklo_http_request *request, oklo_http_message *reply) {
    static const oklo_stream_handler handler = {.on_data = on_data,
                                                .on_end = on_end,
                                                .on_drain = on_drain,
                                                .on_timeout = on_timeout,
                                                .on_close = on_close,
                                                .read_timeout = IDLE_TIMEOUT};
    tunnel *both = oklo_loop_allocate(reply->loop, sizeof *both);
    if (!both) {
        oklo_http_respond_text(request, 503, NULL);
        return;
    }
    both->client_handler = (oklo_upgrade_handler){.stream = handler, .on_close = on_close};
    if (oklo_request_upgrade(request, reply->upgrade, &both->client_handler, both, &both->client))
        oklo_loop_free(reply->loop, both);
    else
        both->backend = oklo_http_message_take_stream(reply, &handler, both);
}
