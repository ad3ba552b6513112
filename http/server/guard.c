/* Taking a request through its guards, one at a time. */
#include "../guard.h"

#include "../../reactor/support/platform_private.h"
#include "server_private.h"

static uint64_t guards_of(const oklo_http_exchange *exchange, oklo_slice path) {
    const oklo_route *route = exchange->handler.route;
    if (route && route->action.flags & OKLO_ROUTE_FORWARDS && oklo_path_could_lead_anywhere(path))
        return UINT64_MAX;
    uint64_t found = 0;
    for (const oklo_guard *guard = exchange->server->guards; guard; guard = guard->next)
        if (oklo_guard_covers(guard->pattern, path))
            found |= guard->bit;
    return found;
}

static bool run_guards(oklo_http_exchange *exchange) {
    oklo_exchange_handler *state = &exchange->handler;
    if (!state->is_passed)
        state->guards_due = guards_of(exchange, exchange->request.head->path);
    state->is_passed = false;
    /* As on a streaming route, the body is held back, and is skipped after an answer. */
    if (exchange->reading.stage == OKLO_READING_WHOLE_BODY)
        exchange->reading.stage = OKLO_READING_STREAMED_BODY;
    for (const oklo_guard *guard = exchange->server->guards;; guard = guard->next) {
        if (state->has_request || state->finished || exchange->error)
            return false;
        if (exchange->request.status) { /* A guard has passed, and then begun a response. */
            oklo_response_fail(exchange, 500, -EINVAL);
            return false;
        }
        if (!guard)
            break;
        if (!(guard->bit & state->guards_due & ~state->guards_asked))
            continue;
        state->guards_asked |= guard->bit;
        state->is_guard = state->has_request = true;
        guard->handler(&exchange->request, guard->context);
        state->is_passed = false;
    }
    if (exchange->reading.stage == OKLO_READING_STREAMED_BODY && state->route &&
        !(state->route->action.flags & OKLO_ROUTE_STREAMS))
        exchange->reading.stage = OKLO_READING_WHOLE_BODY;
    return true;
}

static void hand_on(oklo_http_exchange *exchange) {
    oklo_exchange_handler *state = &exchange->handler;
    state->is_guard = state->has_request = state->told_of_closing = false;
    state->is_passed = true;
    state->events = NULL;
    exchange->reading.paused = false;
    exchange->response.guard_size = (uint32_t)exchange->response_fields.size;
    exchange->response.guard_singles = exchange->response.single_fields;
}

static bool guard_as(oklo_http_exchange *exchange, oklo_slice path) {
    exchange->handler.guards_due = guards_of(exchange, path) & ~exchange->handler.guards_asked;
    if (!exchange->handler.guards_due)
        return false;
    hand_on(exchange);
    oklo_exchange_update(exchange);
    return true;
}

int oklo_http_pass(oklo_http_request *request) {
    oklo_http_exchange *exchange = oklo_exchange_of(request);
    oklo_memory_check(exchange);
    if (exchange->handler.finished || exchange->handler.is_held)
        return -EINVAL;
    int error = exchange->error ? -EPIPE : 0;
    if (!exchange->handler.is_guard || (!error && request->status)) {
        error = -EINVAL;
        oklo_response_fail(exchange, 500, error);
    }
    if (exchange->handler.is_guard)
        hand_on(exchange);
    oklo_exchange_update(exchange);
    return error;
}

int oklo_http_guard(oklo_http_server *server, const char *pattern, oklo_http_handler *handler,
                    void *context) {
    if (!oklo_pattern_can_match(NULL, pattern) || !handler)
        return -EINVAL;
    oklo_guard **last = &server->guards;
    uint64_t bit = 1;
    for (; *last; last = &(*last)->next)
        bit <<= 1;
    if (!bit)
        return -ENOSPC;
    size_t size = strlen(pattern) + 1;
    *last = oklo_loop_allocate(server->loop, sizeof **last + size);
    if (!*last)
        return -ENOMEM;
    **last = (oklo_guard){.bit = bit, .handler = handler, .context = context};
    memcpy((*last)->pattern, pattern, size);
    server->run_guards = run_guards;
    server->guard_as = guard_as;
    return 0;
}
