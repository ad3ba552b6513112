#include "websocket_probe.h"

#include <stdio.h>

static void after_event(websocket_probe *probe, oklo_websocket *websocket) {
    if (probe->on_event)
        probe->on_event(websocket);
}

static void on_open(oklo_websocket *websocket, const oklo_http_request *request, void *context) {
    websocket_probe *probe = context;
    oklo_address peer;
    if (request) {
        assert_ok(oklo_http_peer(request, &peer));
        expect_slice(request->head->method, "GET");
    }
    probe->websocket = websocket;
    probe->opens++;
    after_event(probe, websocket);
}

static void on_message(oklo_websocket *websocket, oklo_slice data, bool is_text, void *context) {
    websocket_probe *probe = context;
    probe->messages++;
    probe->size = data.size;
    probe->is_text = is_text;
    snprintf(probe->start, sizeof probe->start, "%.*s",
             (int)(data.size < sizeof probe->start ? data.size : sizeof probe->start), data.data);
    if (probe->echoes)
        (is_text ? oklo_websocket_send_text : oklo_websocket_send_binary)(websocket, data);
    after_event(probe, websocket);
}

static void on_drain(oklo_websocket *websocket, void *context) {
    ((websocket_probe *)context)->drains++;
    after_event(context, websocket);
}

static void on_close(oklo_websocket *websocket, int code, int error, void *context) {
    websocket_probe *probe = context;
    assert_error(oklo_websocket_send_text(websocket, S("late")), -EPIPE);
    ck_assert(oklo_websocket_is_full(websocket));
    probe->websocket = NULL;
    probe->closes++;
    probe->code = code;
    probe->error = error;
    after_event(probe, websocket);
}

const oklo_websocket_handler *probe_handler(oklo_websocket_handler settings) {
    static oklo_websocket_handler handler;
    handler = settings;
    handler.on_open = on_open;
    handler.on_message = on_message;
    handler.on_drain = on_drain;
    handler.on_close = on_close;
    return &handler;
}

void probe_expect_close(websocket_probe *probe, int code, int error) {
    run_until(probe->closes);
    test_settle();
    ck_assert_int_eq(probe->closes, 1);
    assert_error(probe->error, error);
    ck_assert_int_eq(probe->code, code);
}

static oklo_slice compose(int first, oklo_slice payload, const char *mask) {
    static char bytes[2 * 1024 * 1024];
    int size_bytes = payload.size < 126 ? 0 : payload.size < 65536 ? 2 : 8;
    size_t size_code = size_bytes ? 126U + (size_bytes == 8) : payload.size;
    size_t used = 0;
    bytes[used++] = (char)first;
    bytes[used++] = (char)(size_code + (mask ? 128 : 0));
    while (size_bytes--)
        bytes[used++] = (char)((uint64_t)payload.size >> 8 * size_bytes);
    for (size_t i = 0; mask && i < 4; i++)
        bytes[used++] = mask[i];
    for (size_t i = 0; i < payload.size; i++)
        bytes[used++] = (char)(payload.data[i] ^ (mask ? mask[i % 4] : 0));
    return oklo_slice_make(bytes, used);
}

oklo_slice frame_of(int first, oklo_slice payload, bool is_masked) {
    return compose(first, payload, is_masked ? "\x37\xfa\x21\x3d" : NULL);
}

oklo_slice close_payload(int code, const char *reason) {
    static char bytes[256];
    return oklo_slice_make(
        bytes, (size_t)snprintf(bytes, sizeof bytes, "%c%c%s", code >> 8, code & 255, reason));
}

uint32_t frame_expect(raw_peer *peer, int first, oklo_slice payload) {
    size_t head = compose(first, payload, NULL).size - payload.size;
    peer_await(peer, head);
    bool is_masked = peer->data[1] & 128;
    uint32_t mask = 0;
    if (is_masked) {
        peer_await(peer, head + sizeof mask);
        memcpy(&mask, peer->data + head, sizeof mask);
    }
    peer_expect_slice(peer, compose(first, payload, is_masked ? (const char *)&mask : NULL));
    return mask;
}
