#include "listening.h"

void listening_start(void) {
    test_freeze_clock();
    assert_ok(server_try_start(NULL));
}

static void on_close(oklo_sse *sse, int error, void *context) {
    listener *self = context;
    ck_assert_ptr_eq(sse, self->sse);
    self->closes++;
    self->error = error;
    if (self->on_close)
        self->on_close(self);
    self->sse = NULL;
}

static void on_drain(oklo_sse *sse, void *context) {
    ck_assert(!oklo_sse_is_full(sse));
    ((listener *)context)->drains++;
}

server_reply listener_ask(listener *self, const char *request, oklo_sse_options options) {
    options.on_close = on_close;
    options.on_drain = on_drain;
    options.context = self;
    server_connect(&self->peer);
    assert_ok(oklo_sse_open(&self->sse, server_await_parked(&self->peer, request), &options));
    ck_assert_int_eq(self->closes, 0);
    return reply_read_head(&self->peer);
}

void listener_open(listener *self) {
    listener_ask(self, "GET /park HTTP/1.0\r\n\r\n", (oklo_sse_options){0});
    peer_expect(&self->peer, ":\n");
}
