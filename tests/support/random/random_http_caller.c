#include "random_http.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_BODY = 600000 };

http_call http_calls[HTTP_CALLS];

/* ---- Acting ---- */

/* It writes only when on_drain has invited it to, so an invitation that is lost hangs the call. */
static void write_some(http_call *call) {
    int error;
    if (call->written < call->request.size) {
        oklo_slice piece = stamped_body_next(call->request, &call->written);
        error = oklo_http_fetch_write(call->fetch, piece.data, piece.size);
    } else {
        error = oklo_http_fetch_end(call->fetch);
        call->wrote_all = !error;
    }
    expect(is_excused(error) || error == -EPIPE, "call %zu cannot write: %s", call->number,
           oklo_strerror(error));
    call->may_write = !error && !call->wrote_all && !oklo_http_fetch_is_full(call->fetch);
    if (!call->may_write && !error && !call->wrote_all)
        happened("caller waited for room", call->number);
}

void random_caller_act(http_call *call) {
    if (!call->fetch || call->cancelled || simulation.now < call->act_at)
        return;
    if (simulation.now >= call->cancel_at) {
        happened("call cancelled", call->number);
        call->cancelled = true;
        oklo_http_fetch_cancel(call->fetch);
        return;
    }
    if (call->paused)
        oklo_http_fetch_resume(call->fetch);
    call->paused = false;
    while (call->may_write && !one_in(3))
        write_some(call);
    if (call->may_write && one_in(4))
        call->act_at = random_moment(30);
}

static void pause_or_act(http_call *call) {
    if (one_in(6)) {
        happened("caller paused", call->number);
        call->paused = true;
        call->act_at = random_moment(60);
        oklo_http_fetch_pause(call->fetch);
    } else if (one_in(2)) {
        random_caller_act(call);
    }
}

/* ---- Callbacks ---- */

static http_call *still_wanted(void *context) {
    http_call *call = context;
    expect(call->fetch && !call->cancelled, "call %zu is called back after its end", call->number);
    return call;
}

static bool is_from_origin(const http_call *call, const oklo_http_response *response) {
    uint64_t owner;
    if (oklo_slice_to_number(oklo_http_fields_get(response->fields, "Owner"), &owner))
        return false;
    expect(owner == call->number, "call %zu got the reply to %zu", call->number, (size_t)owner);
    return true;
}

static void on_drain(oklo_http_fetch *fetch, void *context) {
    (void)fetch;
    http_call *call = still_wanted(context);
    call->may_write = true;
    if (one_in(2))
        random_caller_act(call);
}

static void on_head(oklo_http_fetch *fetch, const oklo_http_response *response, void *context) {
    (void)fetch;
    http_call *call = still_wanted(context);
    expect(!call->status, "call %zu got two heads", call->number);
    call->status = response->status;
    call->answered = is_from_origin(call, response);
    if (call->request_framing != SENT_WHOLE && !call->wrote_all)
        happened("reply overtook the upload", call->number);
    pause_or_act(call);
}

static void on_body(oklo_http_fetch *fetch, oklo_slice piece, void *context) {
    (void)fetch;
    http_call *call = still_wanted(context);
    expect(!call->paused, "call %zu got a piece while paused", call->number);
    if (call->answered)
        stamped_body_check(call->reply, &call->received, piece);
    pause_or_act(call);
}

static bool is_timeout(int error) {
    return error == OKLO_EDEADLINE || error == OKLO_ERESPONSE_TIMEOUT ||
           error == OKLO_EREAD_TIMEOUT || error == OKLO_EWRITE_TIMEOUT;
}

static void on_done(const oklo_http_response *response, int error, void *context) {
    http_call *call = context;
    expect(call->fetch, "call %zu ended twice", call->number);
    expect(!call->cancelled || error, "call %zu ignored its cancellation", call->number);
    expect(response->sent || !call->arrivals, "call %zu arrived unsent", call->number);
    call->fetch = NULL;
    call->error = error;
    call->answered &= !error;
    if (!call->answered) {
        happened(is_timeout(error) ? "call timed out" : "call failed", call->number);
        return;
    }
    happened("call succeeded", call->number);
    if (!call->takes_pieces)
        stamped_body_check(call->reply, &call->received, response->body);
}

/* ---- Starting ---- */

static size_t random_body_size(void) {
    return one_in(6) ? 1 + random_below(MAX_BODY) : random_size(MAX_BODY / 8);
}

static void draw_plan(http_call *call) {
    static const char *const methods[] = {"HEAD", "GET",  "GET",  "PUT",
                                          "PUT",  "POST", "POST", "POST"};
    call->method = methods[random_below(COUNT(methods))];
    bool has_body = call->method[0] == 'P';
    bool may_fail = call->method[0] != 'H' && one_in(2); /* A head is all of a reply to HEAD. */
    call->manner = (origin_manner)random_below(may_fail ? MANNERS : REFUSES);
    call->request = stamped_body_make('Q', call->number, has_body ? random_body_size() : 0);
    bool is_empty = call->manner != BREAKS_OFF && one_in(10);
    call->reply = stamped_body_make('R', call->number, is_empty ? 0 : random_body_size());
    call->request_framing = has_body ? (body_framing)random_below(FRAMINGS) : SENT_WHOLE;
    call->reply_framing = (body_framing)random_below(FRAMINGS);
    call->closes = call->manner != ANSWERS_EARLY && one_in(5);
    call->expects_continue = has_body && call->manner != ANSWERS_EARLY && one_in(6);
    call->takes_pieces = one_in(2);
    call->cancel_at = one_in(8) ? random_moment(200) : OKLO_NEVER;
}

void random_caller_start(http_call *call, oklo_http_client *client, const char *base) {
    draw_plan(call);
    char url[64];
    snprintf(url, sizeof url, "%s/%s/%zu", base, call->manner == TAKES_WHOLE ? "whole" : "stream",
             call->number);
    oklo_http_fetch_options options = {.url = url,
                                       .method = call->method,
                                       .on_head = on_head,
                                       .on_body = call->takes_pieces ? on_body : NULL,
                                       .on_done = on_done,
                                       .context = call};
    oklo_http_field expectation = {oklo_slice_of("Expect"), oklo_slice_of("100-continue")};
    if (call->expects_continue)
        options.fields = (oklo_http_fields){&expectation, 1};
    if (call->request_framing == SENT_WHOLE)
        options.body = oklo_slice_make(call->request.data, call->request.size);
    else
        options.on_drain = on_drain;
    if (call->request_framing == SENT_SIZED)
        options.body_length = call->request.size;
    oklo_time timeout = one_in(4) ? random_timeout() : 0;
    if (timeout)
        options.deadline = oklo_loop_now(loop) + timeout;
    happened("call began", call->number);
    call->error = oklo_http_fetch_start(&call->fetch, client, &options);
    expect(is_excused(call->error), "call %zu cannot start: %s", call->number,
           oklo_strerror(call->error));
}
