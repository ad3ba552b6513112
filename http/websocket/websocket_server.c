/* The server's side of the opening handshake (RFC 6455 4.2). */
#include "websocket_private.h"

typedef struct route {
    oklo_websocket_settings settings;
    void *context;
} route;

/* Only a browser sends Origin. A plain connection may be from an https page, through a proxy that
 * ends TLS; but a plain page, which anyone on the way can rewrite, is not a TLS server's own. */
static bool origin_is_allowed(const oklo_http_request *request, const char *const *others) {
    oklo_slice origin = oklo_http_fields_get(request->head->fields, "Origin");
    if (!origin.data)
        return true;
    for (; others && *others; others++)
        if (strcmp(*others, "*") == 0 || oklo_slice_is_nocase(origin, *others))
            return true;
    oklo_slice scheme = oklo_slice_cut(&origin, '/');
    oklo_slice_cut(&origin, '/');
    return origin.size && oklo_slice_equals_nocase(origin, request->head->host) &&
           (oklo_slice_is(scheme, "https:") ||
            (oklo_slice_is(scheme, "http:") && !oklo_http_is_secure(request)));
}

static uint8_t choose_protocol(const oklo_websocket_settings *settings, oklo_http_fields fields) {
    uint8_t best = 0;
    for (size_t i = 0; i < fields.count; i++) {
        if (!oklo_slice_is_nocase(fields.items[i].name, "Sec-WebSocket-Protocol"))
            continue;
        for (oklo_slice list = fields.items[i].value; list.size;) {
            oklo_slice name = oklo_slice_trim(oklo_slice_cut(&list, ','));
            uint8_t place = oklo_websocket_find_protocol(settings, name);
            if (place && (!best || place < best))
                best = place;
        }
    }
    return best;
}

/* Answers a request that may not have a WebSocket, and says whether it was one. */
static bool refuse(const route *self, oklo_http_request *request, oklo_slice key) {
    const oklo_http_head *head = request->head;
    char nonce[OKLO_WEBSOCKET_NONCE_SIZE];
    if (!head->wants_upgrade || !oklo_slice_is(head->method, "GET") ||
        !oklo_http_fields_have_token(head->fields, "Upgrade", oklo_slice_of("websocket")) ||
        !oklo_slice_is(oklo_http_fields_get(head->fields, "Sec-WebSocket-Version"), "13")) {
        oklo_http_add_field(request, "Connection", "upgrade");
        oklo_http_add_field(request, "Upgrade", "websocket");
        oklo_http_add_field(request, "Sec-WebSocket-Version", "13");
        oklo_http_respond_text(request, 426, "This path takes a WebSocket, version 13");
    } else if (oklo_base64_decode(key, nonce, sizeof nonce) != sizeof nonce) {
        oklo_http_respond_text(request, 400, "Sec-WebSocket-Key is missing or malformed");
    } else if (!origin_is_allowed(request, self->settings.handler.origins)) {
        oklo_http_respond_text(request, 403, "A page of that origin may not connect");
    } else {
        return false;
    }
    return true;
}

static void on_request(oklo_http_request *request, void *context) {
    route *self = context;
    oklo_loop *loop = request->loop;
    oklo_slice key = oklo_http_fields_get(request->head->fields, "Sec-WebSocket-Key");
    if (refuse(self, request, key))
        return;
    char accept[OKLO_WEBSOCKET_ACCEPT_SIZE + 1] = "";
    oklo_websocket_put_accept(accept, key.data);
    uint8_t protocol = choose_protocol(&self->settings, request->head->fields);
    oklo_websocket *websocket = oklo_loop_allocate(loop, sizeof *websocket);
    int error = websocket ? oklo_http_add_field(request, "Sec-WebSocket-Accept", accept) : -ENOMEM;
    if (!error && protocol)
        error = oklo_http_add_field(request, "Sec-WebSocket-Protocol",
                                    self->settings.handler.protocols[protocol - 1]);
    if (error) {
        oklo_loop_free(loop, websocket);
        oklo_http_abort(request);
        return;
    }
    *websocket = (oklo_websocket){.context = self->context, .protocol = protocol};
    oklo_stream *stream;
    if (oklo_request_upgrade(request, "websocket", &self->settings.upgrade, websocket, &stream))
        oklo_loop_free(loop, websocket);
}

/* An entry with no scheme, or with a path or a wildcard in it, would never match. */
static bool is_origin(const char *text) {
    const char *host = strstr(text, "://");
    return host ? !strpbrk(host + strlen("://"), "/*")
                : !strcmp(text, "*") || !strcmp(text, "null");
}

int oklo_http_route_websocket(oklo_http_server *server, const char *pattern,
                              const oklo_websocket_handler *handler, void *context) {
    for (size_t i = 0; handler->origins && handler->origins[i]; i++)
        if (!is_origin(handler->origins[i]))
            return -EINVAL;
    route model = {.context = context};
    int error = oklo_websocket_configure(&model.settings, handler);
    route *self = error ? NULL : oklo_loop_allocate(oklo_http_server_loop(server), sizeof *self);
    if (!self)
        return error ? error : -ENOMEM;
    *self = model;
    return oklo_server_add_route(server, "GET", pattern,
                                 (oklo_route_action){.handler = on_request,
                                                     .context = self,
                                                     .free_context = oklo_loop_free});
}
