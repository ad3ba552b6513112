#include "random_http.h"

#include <stdio.h>

enum { MAX_HANDLERS = 256 };

/* One arrival of a call. The slot is free while `request` is NULL. */
typedef struct handler {
    oklo_http_request *request;
    http_call *call;
    size_t received, written;
    oklo_time act_at;
    bool has_body, paused, begun, awaits_drain, aborted, gives_up;
} handler;

static handler handlers[MAX_HANDLERS];

http_call *http_call_of(const oklo_http_request *request) {
    oklo_slice path = request->head->path;
    oklo_slice last = path;
    uint64_t number;
    if (!path.size)
        return NULL;
    while (path.size)
        last = oklo_slice_cut(&path, '/');
    expect(!oklo_slice_to_number(last, &number) && number < HTTP_CALLS &&
               oklo_slice_is(request->head->method, http_calls[number].method),
           "nobody asked for %.*s", OKLO_SLICE_FORMAT(request->head->target));
    return &http_calls[number];
}

/* ---- Answering ---- */

/* It goes on after -EPIPE, as a careless handler would, and must be told nothing else. */
static void check(handler *self, int error) {
    expect(is_excused(error) || error == -EPIPE, "call %zu cannot be answered: %s",
           self->call->number, oklo_strerror(error));
    self->gives_up |= error == -ENOMEM;
}

static oklo_http_request *finish(handler *self) {
    oklo_http_request *request = self->request;
    happened(self->aborted ? "handler finished too late" : "handler finished", self->call->number);
    self->request = NULL;
    return request;
}

static void begin_reply(handler *self) {
    const http_call *call = self->call;
    int status = call->manner == REFUSES ? 403 : 200;
    char owner[24];
    snprintf(owner, sizeof owner, "%zu", call->number);
    check(self, oklo_http_add_field(self->request, "Owner", owner));
    if (call->closes)
        check(self, oklo_http_add_field(self->request, "Connection", "close"));
    self->begun = true;
    if (self->gives_up)
        return;
    bool finishes_at_once = call->manner != ANSWERS_DURING && call->manner < BREAKS_OFF;
    uint64_t length =
        call->reply_framing == SENT_CHUNKED ? OKLO_HTTP_UNKNOWN_LENGTH : call->reply.size;
    if (call->reply_framing == SENT_WHOLE && finishes_at_once)
        check(self,
              oklo_http_respond(finish(self), status, NULL, call->reply.data, call->reply.size));
    else
        check(self, oklo_http_begin(self->request, status, NULL,
                                    call->manner == HANGS_UP ? OKLO_HTTP_UNKNOWN_LENGTH : length));
    if (call->manner == HANGS_UP)
        oklo_http_abort(finish(self));
}

static void write_some(handler *self) {
    oklo_slice piece = stamped_body_next(self->call->reply, &self->written);
    if (self->call->manner == BREAKS_OFF && self->written == self->call->reply.size) {
        oklo_http_abort(finish(self));
        return;
    }
    check(self, one_in(2)
                    ? oklo_http_write(self->request, piece.data, piece.size)
                    : oklo_http_write_reference(self->request, piece.data, piece.size, NULL, NULL));
    self->awaits_drain = oklo_http_is_full(self->request);
    if (self->awaits_drain)
        happened("handler waited for room", self->call->number);
}

static bool reads_body(origin_manner manner) {
    return manner != ANSWERS_EARLY && manner != REFUSES;
}

/* Returns false if it has to wait. */
static bool take_step(handler *self) {
    const http_call *call = self->call;
    bool needs_body = reads_body(call->manner) && !self->has_body && !self->aborted;
    if (self->gives_up)
        oklo_http_abort(finish(self));
    else if (!self->begun && (!needs_body || call->manner == ANSWERS_DURING))
        begin_reply(self);
    else if (self->begun && self->aborted)
        oklo_http_end(finish(self));
    else if (self->begun && self->written < call->reply.size && !self->awaits_drain)
        write_some(self);
    else if (self->begun && self->written == call->reply.size && !needs_body)
        check(self, oklo_http_end(finish(self)));
    else
        return false;
    return true;
}

static void act(handler *self) {
    if (simulation.now < self->act_at)
        return;
    if (self->paused)
        oklo_http_resume(self->request);
    self->paused = false;
    while (self->request && !one_in(4) && take_step(self))
        if (one_in(10))
            self->act_at = random_moment(30);
}

size_t random_origins_act(void) {
    size_t busy = 0;
    for (handler *self = handlers; self < &handlers[MAX_HANDLERS]; self++) {
        if (self->request)
            act(self);
        busy += self->request != NULL;
    }
    return busy;
}

void random_origins_forget(void) {
    memset(handlers, 0, sizeof handlers);
}

/* ---- Events ---- */

static handler *still_listening(const oklo_http_request *request, void *context) {
    handler *self = context;
    expect(self->request == request && !self->aborted, "call %zu has an event after its last",
           self->call->number);
    return self;
}

static void on_body(oklo_http_request *request, oklo_slice piece, void *context) {
    handler *self = still_listening(request, context);
    expect(!self->paused, "the handler of call %zu got a piece while paused", self->call->number);
    stamped_body_check(self->call->request, &self->received, piece);
    if (one_in(6)) {
        happened("handler paused", self->call->number);
        self->paused = true;
        self->act_at = random_moment(60);
        oklo_http_pause(request);
    } else {
        act(self);
    }
}

static void on_body_end(oklo_http_request *request, void *context) {
    handler *self = still_listening(request, context);
    expect(self->received == self->call->request.size, "the body of call %zu ended short",
           self->call->number);
    self->has_body = self->call->arrived_whole = true;
    act(self);
}

static void on_drain(oklo_http_request *request, void *context) {
    handler *self = still_listening(request, context);
    self->awaits_drain = false;
    act(self);
}

static void on_abort(oklo_http_request *request, int reason, void *context) {
    handler *self = still_listening(request, context);
    happened(reason == OKLO_EDEADLINE ? "handler missed its deadline" : "handler told of an abort",
             self->call->number);
    self->aborted = true;
    if (simulation.tearing_down || one_in(2))
        oklo_http_abort(finish(self));
    else
        self->act_at = random_moment(100);
}

static void handle(oklo_http_request *request, void *identity) {
    static const oklo_http_events deaf = {.on_drain = on_drain, .on_abort = on_abort};
    static const oklo_http_events reading = {
        .on_body = on_body, .on_body_end = on_body_end, .on_drain = on_drain, .on_abort = on_abort};
    http_call *call = http_call_of(request);
    expect(!call->origin || call->origin == identity, "call %zu went astray", call->number);
    handler *self = handlers;
    while (self->request)
        expect(++self < &handlers[MAX_HANDLERS], "handlers pile up");
    *self = (handler){.request = request, .call = call};
    if (one_in(3))
        self->act_at = random_moment(simulation.weather == ROUGH ? 3000 : 60);
    if (call->manner == TAKES_WHOLE) {
        stamped_body_check_whole(call->request, request->body);
        self->has_body = call->arrived_whole = true;
    }
    oklo_time timeout = one_in(4) ? random_timeout() : 0;
    if (timeout)
        oklo_http_set_deadline(request, oklo_loop_now(loop) + timeout);
    bool listens = reads_body(call->manner) && !self->has_body;
    oklo_http_set_events(request, listens ? &reading : &deaf, self);
    act(self);
}

void random_origin_add_routes(oklo_http_server *server, void *identity) {
    assert_ok(oklo_http_route(server, NULL, "/whole/:call", handle, identity));
    assert_ok(oklo_http_route_stream(server, NULL, "/stream/:call", handle, identity));
}
