/* A WebSocket's handler that records what it is told, and frames as a raw peer sees them. */
#ifndef OKLO_TESTS_SUPPORT_HTTP_WEBSOCKET_PROBE_H
#define OKLO_TESTS_SUPPORT_HTTP_WEBSOCKET_PROBE_H

#include "server_fixture.h"

#include <oklo/http/websocket.h>

/* It is the handler's context. */
typedef struct websocket_probe {
    oklo_websocket *websocket; /* From on_open until on_close. */
    bool echoes;
    void (*on_event)(oklo_websocket *websocket); /* Runs at the end of every callback. */
    int opens, messages, drains, closes, code, error;
    size_t size; /* Of the last message. */
    bool is_text;
    char start[64];
} websocket_probe;

/* Returns the settings with the probe's callbacks. They last until the next call. */
const oklo_websocket_handler *probe_handler(oklo_websocket_handler settings);
#define PROBE(...) probe_handler((oklo_websocket_handler){.on_open = NULL, __VA_ARGS__})

void probe_expect_close(websocket_probe *probe, int code, int error);

/* A frame's first byte. */
enum { MORE = 0, FINAL = 0x80, TEXT = 0x81, BINARY, CLOSE = 0x88, PING, PONG };

/* Each lasts until the next call. */
oklo_slice frame_of(int first, oklo_slice payload, bool is_masked);
oklo_slice close_payload(int code, const char *reason);

/* Takes the next frame, which must be that one. Returns its mask, or 0 if it has none. */
uint32_t frame_expect(raw_peer *peer, int first, oklo_slice payload);

#endif
