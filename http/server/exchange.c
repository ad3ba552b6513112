/* One request's way through the server: read its head, route it, read its body, wait for the
 * handler to finish, and give the connection back. */
#include "server_private.h"

enum { LARGEST_KEPT_BUFFER = 16 * 1024 };

#define UPLOAD_LINGER (60 * OKLO_SECOND)

/* ---- Borrowing and returning exchanges ---- */

static oklo_http_exchange *new_exchange(oklo_http_server *server) {
    const oklo_http_server_options *options = &server->options;
    size_t size = sizeof(oklo_http_exchange) + options->max_fields * sizeof(oklo_http_field);
    oklo_http_exchange *exchange = oklo_loop_reallocate(server->loop, NULL, size);
    if (!exchange)
        return NULL;
    *exchange = (oklo_http_exchange){
        .request = {.head = &exchange->parser.head, .loop = server->loop}, .server = server};
    oklo_http_parser_init(&exchange->parser,
                          &(oklo_http_parser_options){.fields = exchange->fields,
                                                      .max_fields = options->max_fields,
                                                      .max_line = options->max_line,
                                                      .max_head = options->max_head});
    return exchange;
}

static oklo_http_exchange *borrow_exchange(oklo_http_server *server) {
    void **spare = oklo_spares_pop(&server->spares);
    oklo_http_exchange *exchange = OKLO_LIKELY(spare)
                                       ? OKLO_CONTAINER_OF(spare, oklo_http_exchange, next_spare)
                                       : new_exchange(server);
    if (!exchange)
        return NULL;
    /* One by one, since clearing the whole struct compiles to a slow string instruction. */
    oklo_http_request *request = &exchange->request;
    request->body = oklo_slice_make("", 0);
    request->trailers.count = 0;
    request->route = NULL;
    request->started_at = oklo_loop_now(server->loop);
    request->status = 0;
    request->bytes_received = request->bytes_sent = 0;
    exchange->state = (oklo_exchange_state){0};
    exchange->body.size = exchange->response_fields.size = 0;
    return exchange;
}

void oklo_exchange_free(oklo_http_exchange *exchange) {
    oklo_loop *loop = exchange->server->loop;
    oklo_task_stop(&exchange->nudge);
    oklo_buffer_free(loop, &exchange->saved_head);
    oklo_buffer_free(loop, &exchange->body);
    oklo_buffer_free(loop, &exchange->response_fields);
    oklo_loop_free(loop, exchange);
}

static void return_exchange(oklo_http_exchange *exchange) {
    oklo_http_server *server = exchange->server;
    if (exchange->charged)
        oklo_stream_group_charge(&server->connections.group, &exchange->charged, 0);
    size_t held = exchange->saved_head.capacity + exchange->body.capacity +
                  exchange->response_fields.capacity;
    if (OKLO_UNLIKELY(exchange->state.error || held > LARGEST_KEPT_BUFFER)) {
        oklo_list_remove(&exchange->orphan_link);
        oklo_exchange_free(exchange);
        oklo_connections_check_empty(&server->connections);
        return;
    }
    oklo_spares_give(server->loop, &server->spares, &exchange->next_spare);
}

/* ---- Settling: after each event, either waiting for the next or ending the exchange ---- */

static OKLO_NOINLINE void report_completion(oklo_http_exchange *exchange) {
    oklo_http_request *request = &exchange->request;
    oklo_http_connection *connection = exchange->connection;
    if (exchange->state.reading == OKLO_READING_HEAD) /* No request was announced. */
        return;
    connection->requests++;
    connection->bytes_received += request->bytes_received;
    connection->bytes_sent += request->bytes_sent;
    for (const oklo_observer_entry *entry = exchange->server->observers; entry; entry = entry->next)
        if (entry->observer->on_complete)
            entry->observer->on_complete(entry->observer, request, exchange->state.error);
    request->trace = NULL;
}

static oklo_stream *let_go(oklo_http_exchange *exchange) {
    oklo_stream *stream = exchange->stream;
    if (exchange->connection)
        report_completion(exchange);
    oklo_list_remove(&exchange->nudge.link);
    if (OKLO_UNLIKELY(oklo_timer_is_running(&exchange->deadline)))
        oklo_timer_stop(exchange->request.loop, &exchange->deadline);
    exchange->stream = NULL;
    exchange->connection = NULL;
    return stream;
}

static OKLO_NOINLINE void close_connection(oklo_http_exchange *exchange, oklo_stream *stream) {
    oklo_stream_close(stream);
    /* A client may read nothing until it has sent its whole body, and a reset before then would
     * destroy the response. */
    if (!exchange->parser.done && exchange->request.status &&
        exchange->parser.head.content_length && exchange->state.error != OKLO_EREAD_TIMEOUT)
        oklo_stream_linger_for(stream, UPLOAD_LINGER);
    /* The next connection to borrow the parser must not find it halfway through these trailers. */
    if (!exchange->parser.done && !exchange->state.error)
        oklo_http_parser_init(&exchange->parser, &exchange->parser.options);
}

static void give_connection_back(oklo_http_exchange *exchange) {
    oklo_http_connection *connection = exchange->connection;
    oklo_stream *stream = let_go(exchange);
    if (exchange->state.attached)
        oklo_stream_set_handler(stream, &exchange->server->idle_handler, connection);
    if (!exchange->state.keep_alive || oklo_connections_are_closing(&exchange->server->connections))
        close_connection(exchange, stream);
}

void oklo_exchange_hand_over(oklo_http_exchange *exchange, const oklo_stream_handler *handler,
                             void *context) {
    oklo_http_connection *connection = exchange->connection;
    oklo_stream_set_handler(let_go(exchange), handler, context);
    oklo_server_forget_connection(exchange->server, connection, 0);
}

static OKLO_INLINE bool wants_body(const oklo_exchange_state *state) {
    if (state->reading != OKLO_READING_STREAMED_BODY && state->reading != OKLO_READING_AGAIN)
        return state->reading == OKLO_READING_WHOLE_BODY;
    const oklo_http_events *events = state->events;
    return state->finished ||
           (!state->paused && events && (events->on_body || events->on_body_end));
}

static void on_nudge(oklo_loop *loop, oklo_task *task);

static OKLO_NOINLINE void keep_waiting(oklo_http_exchange *exchange) {
    oklo_exchange_state *state = &exchange->state;
    oklo_http_server *server = exchange->server;
    oklo_request_save(exchange);
    if (!state->attached)
        oklo_stream_set_handler(exchange->stream, &server->busy_handler, exchange);
    state->attached = true;
    if (state->reading == OKLO_READING_HEAD)
        oklo_stream_set_deadline(exchange->stream, oklo_time_add(exchange->request.started_at,
                                                                 server->options.head_timeout));
    else if (!wants_body(state))
        oklo_exchange_pause(exchange);
    else if (exchange->parser.done)
        oklo_task_defer(server->loop, &exchange->nudge, on_nudge);
    else
        oklo_stream_resume(exchange->stream);
}

/* An exchange is not over while its stream is full, so that pipelined requests wait for a client
 * that is behind in reading. */
static bool is_over(const oklo_http_exchange *exchange) {
    const oklo_exchange_state *state = &exchange->state;
    bool all_read = exchange->parser.done || !state->keep_alive;
    return state->error || (state->finished && all_read && !oklo_stream_is_full(exchange->stream));
}

static bool owes_abort(const oklo_exchange_state *state) {
    return state->with_handler && !state->told_of_abort && state->events && state->events->on_abort;
}

void oklo_exchange_settle(oklo_http_exchange *exchange) {
    oklo_exchange_state *state = &exchange->state;
    if (state->in_callback)
        return;
    if (exchange->stream && !is_over(exchange)) {
        keep_waiting(exchange);
        return;
    }
    if (exchange->stream && state->with_handler) {
        oklo_request_save(exchange);
        oklo_list_append(&exchange->server->orphans, &exchange->orphan_link);
    }
    if (exchange->stream)
        give_connection_back(exchange);
    if (!state->with_handler)
        return_exchange(exchange);
    else if (owes_abort(state)) /* The handler began to listen only after the failure. */
        oklo_task_defer(exchange->server->loop, &exchange->nudge, on_nudge);
}

/* ---- Reading ---- */

static int status_for(int error) {
    switch (error) {
    case OKLO_EREAD_TIMEOUT:
        return 408;
    case OKLO_EBODY_TOO_LARGE:
        return 413;
    case OKLO_ELINE_TOO_LONG:
        return 414;
    case OKLO_EEXPECTATION:
        return 417;
    case OKLO_EHEAD_TOO_LARGE:
        return 431;
    case OKLO_ECODING:
        return 501;
    case -ENOMEM:
        return 503;
    case OKLO_EVERSION:
        return 505;
    default:
        return 400;
    }
}

/* Returns whether an observer has begun a response, and so taken the handler's place. */
static OKLO_NOINLINE bool announce(oklo_http_exchange *exchange) {
    oklo_exchange_state *state = &exchange->state;
    state->with_handler = true;
    for (const oklo_observer_entry *entry = exchange->server->observers; entry; entry = entry->next)
        if (entry->observer->on_request)
            entry->observer->on_request(entry->observer, &exchange->request);
    if (OKLO_LIKELY(!exchange->request.status && !state->finished)) {
        state->with_handler = false;
        return false;
    }
    if (state->reading == OKLO_READING_WHOLE_BODY)
        state->reading = OKLO_READING_STREAMED_BODY;
    return true;
}

/* `status` is 0 if the client can no longer be told. */
static void fail(oklo_http_exchange *exchange, int status, int error) {
    oklo_exchange_state *state = &exchange->state;
    if (state->reading == OKLO_READING_HEAD && status) {
        oklo_request_blank(exchange);
        state->reading = OKLO_READING_DONE;
        if (exchange->connection)
            announce(exchange);
    }
    oklo_response_fail(exchange, status, error);
    if (!owes_abort(state))
        return;
    state->told_of_abort = true;
    state->events->on_abort(&exchange->request, state->error, state->context);
}

static void fail_and_settle(oklo_http_exchange *exchange, int status, int error) {
    exchange->state.in_callback = true;
    fail(exchange, status, error);
    exchange->state.in_callback = false;
    oklo_exchange_settle(exchange);
}

static void refuse(oklo_http_exchange *exchange, int error) {
    fail(exchange, status_for(error), error);
}

static OKLO_NOINLINE void answer_unrouted(oklo_http_request *request, void *context) {
    const oklo_http_server *server = context;
    if (oklo_router_refuses(&server->router, request->head)) {
        oklo_http_respond_text(request, 400,
                               "Path has a dot segment, or could be read as another route's\n");
        return;
    }
    char text[OKLO_ALLOW_SIZE];
    oklo_slice allowed = oklo_router_allowed(&server->router, request->head->path, text);
    if (allowed.size)
        oklo_http_add_field_slices(request, oklo_slice_of("Allow"), allowed);
    int status = allowed.size ? 405 : 404;
    if (!request->head->path.size)
        status = oklo_slice_is(request->head->method, "OPTIONS") ? 204 : 501;
    oklo_http_respond_text(request, status, NULL);
}

static OKLO_INLINE void call_handler(oklo_http_exchange *exchange) {
    const oklo_route *route = exchange->state.route;
    exchange->state.with_handler = true;
    if (route)
        route->action.handler(&exchange->request, route->action.context);
    else
        answer_unrouted(&exchange->request, exchange->server);
}

static size_t read_head(oklo_http_exchange *exchange, const char *data, size_t size) {
    oklo_exchange_state *state = &exchange->state;
    oklo_http_server *server = exchange->server;
    const oklo_http_head *head = &exchange->parser.head;
    ssize_t used = oklo_http_parse_request(&exchange->parser, data, size);
    if (OKLO_UNLIKELY(used <= 0)) {
        state->began_as_head = size >= 5 && memcmp(data, "HEAD ", 5) == 0;
        if (used < 0)
            refuse(exchange, (int)used);
        return 0;
    }
    const oklo_route *route = oklo_router_find(&server->router, head);
    exchange->head_bytes = oklo_slice_make(data, (size_t)used);
    exchange->request.route = route ? route->pattern : NULL;
    state->route = route;
    /* What follows a CONNECT that is refused may be meant for the tunnel. */
    state->keep_alive = head->keep_alive && !oklo_slice_is(head->method, "CONNECT");
    state->owes_continue = head->expects_continue && !exchange->parser.done;
    state->reading = route && !(route->action.flags & OKLO_ROUTE_STREAMS)
                         ? OKLO_READING_WHOLE_BODY
                         : OKLO_READING_STREAMED_BODY;
    if (exchange->connection && announce(exchange))
        return (size_t)used;

    if (state->reading == OKLO_READING_STREAMED_BODY)
        call_handler(exchange);
    else if (head->framing == OKLO_HTTP_SIZED && head->content_length > server->options.max_body)
        refuse(exchange, OKLO_EBODY_TOO_LARGE);
    else if (state->owes_continue)
        oklo_response_continue(exchange);
    return (size_t)used;
}

static int collect(oklo_http_exchange *exchange, oklo_slice piece) {
    if (exchange->request.bytes_received > exchange->server->options.max_body)
        return OKLO_EBODY_TOO_LARGE;
    if (exchange->parser.done && !exchange->body.size) { /* It came whole, and needs no copy. */
        exchange->request.body = piece;
        return 0;
    }
    int error = oklo_buffer_append(exchange->request.loop, &exchange->body, piece.data, piece.size);
    exchange->request.body = oklo_buffer_slice(&exchange->body);
    return error;
}

static OKLO_NOINLINE size_t read_body(oklo_http_exchange *exchange, const char *data, size_t size) {
    oklo_exchange_state *state = &exchange->state;
    size_t total = 0;
    while (total < size && !exchange->parser.done && !state->error && wants_body(state)) {
        oklo_slice piece;
        ssize_t used = oklo_http_parse_body(&exchange->parser, data + total, size - total, &piece);
        int error = used < 0 ? (int)used : 0;
        exchange->request.bytes_received += piece.size;
        if (piece.size && state->reading == OKLO_READING_WHOLE_BODY)
            error = collect(exchange, piece);
        else if (!error && state->finished)
            state->skipped += (size_t)used;
        else if (piece.size && state->events->on_body)
            state->events->on_body(&exchange->request, piece, state->context);
        if (error)
            refuse(exchange, error);
        if (used <= 0)
            break;
        total += (size_t)used;
    }
    state->keep_alive &= state->skipped <= exchange->server->options.max_body;
    return total;
}

static void end_body(oklo_http_exchange *exchange) {
    oklo_exchange_state *state = &exchange->state;
    if (OKLO_UNLIKELY(state->reading == OKLO_READING_AGAIN)) {
        state->reading = OKLO_READING_STREAMED_BODY;
        if (exchange->request.body.size && !state->finished && state->events->on_body)
            state->events->on_body(&exchange->request, exchange->request.body, state->context);
        if (!wants_body(state))
            return;
    }
    bool is_whole = state->reading == OKLO_READING_WHOLE_BODY;
    state->reading = OKLO_READING_DONE;
    exchange->request.trailers = exchange->parser.trailers;
    if (is_whole)
        call_handler(exchange);
    else if (!state->finished && state->events->on_body_end)
        state->events->on_body_end(&exchange->request, state->context);
}

static size_t advance(oklo_http_exchange *exchange, const char *data, size_t size) {
    oklo_exchange_state *state = &exchange->state;
    size_t used = 0;
    state->in_callback = true;
    if (state->reading == OKLO_READING_HEAD)
        used = read_head(exchange, data, size);
    if (!exchange->parser.done && exchange->stream && wants_body(state))
        used += read_body(exchange, data + used, size - used);
    if (exchange->parser.done && !state->error && wants_body(state))
        end_body(exchange);
    state->in_callback = false;
    oklo_exchange_settle(exchange);
    return used;
}

static void on_nudge(oklo_loop *loop, oklo_task *task) {
    (void)loop;
    oklo_http_exchange *exchange = OKLO_CONTAINER_OF(task, oklo_http_exchange, nudge);
    if (exchange->state.error)
        fail_and_settle(exchange, 0, exchange->state.error);
    else
        advance(exchange, "", 0);
}

static void on_deadline(oklo_loop *loop, oklo_timer *timer) {
    (void)loop;
    oklo_http_exchange *exchange = OKLO_CONTAINER_OF(timer, oklo_http_exchange, deadline);
    if (!exchange->state.finished)
        fail_and_settle(exchange, 504, OKLO_EDEADLINE);
}

void oklo_http_set_deadline(oklo_http_request *request, oklo_time deadline) {
    oklo_http_exchange *exchange = oklo_exchange_of(request);
    if (exchange->stream)
        oklo_timer_start_at(request->loop, &exchange->deadline, deadline, on_deadline);
}

/* ---- The stream's events ---- */

static oklo_http_server *server_of_idle(const oklo_stream *stream) {
    return OKLO_CONTAINER_OF(oklo_stream_handler_of(stream), oklo_http_server, idle_handler);
}

static size_t on_idle_data(oklo_stream *stream, const char *data, size_t size, void *connection) {
    /* Some clients send an empty line after a body. It is skipped, and the connection stays idle.
     * A second in a row begins a head, so that a trickle of them runs into the head's deadline. */
    if (size == 2 && memcmp(data, "\r\n", 2) == 0 && !oklo_stream_mark(stream)) {
        if (oklo_connections_are_closing(&server_of_idle(stream)->connections))
            oklo_stream_close(stream);
        return size;
    }
    oklo_http_exchange *exchange = borrow_exchange(server_of_idle(stream));
    if (!exchange) {
        oklo_stream_close(stream);
        return 0;
    }
    oklo_stream_begin_request(stream);
    exchange->stream = stream;
    exchange->connection = connection;
    return advance(exchange, data, size);
}

static void on_idle_close(oklo_stream *stream, int reason, void *connection) {
    oklo_server_forget_connection(server_of_idle(stream), connection, reason);
}

static size_t on_busy_data(oklo_stream *stream, const char *data, size_t size, void *exchange) {
    (void)stream;
    return advance(exchange, data, size);
}

/* Empty lines are no request, and get no answer. */
static void cut_short(oklo_http_exchange *exchange, int error) {
    const struct oklo_http_progress *progress = &exchange->parser.progress;
    bool is_blank = exchange->state.reading == OKLO_READING_HEAD && !progress->in_fields &&
                    progress->scanned == progress->line_start;
    fail_and_settle(exchange, is_blank ? 0 : status_for(error), error);
}

/* The request is incomplete: with a complete one the stream is paused, and reports no end. */
static void on_busy_end(oklo_stream *stream, oklo_slice unused, void *exchange) {
    (void)stream, (void)unused;
    cut_short(exchange, OKLO_ETRUNCATED);
}

static void on_busy_timeout(oklo_stream *stream, void *exchange) {
    if (oklo_stream_is_paused(stream))
        oklo_exchange_probe(exchange);
    else
        cut_short(exchange, OKLO_EREAD_TIMEOUT);
}

static void on_busy_drain(oklo_stream *stream, void *context) {
    (void)stream;
    oklo_http_exchange *exchange = context;
    oklo_exchange_state *state = &exchange->state;
    state->in_callback = true;
    if (state->with_handler && state->events && state->events->on_drain)
        state->events->on_drain(&exchange->request, state->context);
    state->in_callback = false;
    oklo_exchange_settle(exchange);
}

static void on_busy_close(oklo_stream *stream, int reason, void *context) {
    (void)stream;
    oklo_http_exchange *exchange = context;
    oklo_http_server *server = exchange->server;
    oklo_http_connection *connection = exchange->connection;
    fail_and_settle(exchange, 0, reason ? reason : -ECONNABORTED);
    oklo_server_forget_connection(server, connection, reason);
}

void oklo_exchange_set_handlers(oklo_http_server *server) {
    const oklo_http_server_options *options = &server->options;
    server->idle_handler = (oklo_stream_handler){.on_data = on_idle_data,
                                                 .on_close = on_idle_close,
                                                 .read_timeout = options->idle_timeout,
                                                 .write_timeout = options->write_timeout};
    server->busy_handler =
        (oklo_stream_handler){.on_data = on_busy_data,
                              .on_end = on_busy_end,
                              .on_drain = on_busy_drain,
                              .on_timeout = on_busy_timeout,
                              .on_close = on_busy_close,
                              .read_timeout = options->body_timeout,
                              .write_timeout = options->write_timeout,
                              .input_limit = SIZE_MAX}; /* The parser has limits. */
}
