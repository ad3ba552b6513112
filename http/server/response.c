/* Writing a response, and keeping its framing right whatever the handler does. */
#include "server_private.h"

#include "../../net/text/text_private.h"
#include "../../reactor/support/platform_private.h"
#include "../wire/date_private.h"
#include "../wire/write_private.h"

enum {
    PREAMBLE_ROOM = 128, /* A status line, a Date field and the name Content-Type. */
    FRAMING_ROOM = 96,   /* The framing and Connection fields, and the empty line. */
    SMALL_BODY = 16 * 1024,
    MOST_DISCARDED = 16 * 1024 * 1024
};

static const char plain_text[] = "text/plain; charset=utf-8";

/* Fields that a message may have only once. One that is added takes the place of the last, or of
 * the server's own. The first two have names for their bits. */
enum { HAS_DATE = 1 << 0, HAS_CONTENT_TYPE = 1 << 1 };
static const char *const single_fields[] = {"Date",
                                            "Content-Type",
                                            "Content-Disposition",
                                            "Content-Location",
                                            "Content-Range",
                                            "ETag",
                                            "Expires",
                                            "Last-Modified",
                                            "Location",
                                            "Retry-After",
                                            "Server",
                                            "Age",
                                            "Access-Control-Allow-Origin"};

/* ---- The head ---- */

static OKLO_NOINLINE int compose_preamble(oklo_http_server *server, int status,
                                          const char *content_type, bool with_date) {
    oklo_http_preamble *preamble = &server->preamble;
    oklo_slice type = oklo_slice_of(content_type);
    preamble->expires_at = preamble->text.size = 0;
    if (!oklo_http_is_value(type))
        return OKLO_EFIELD;
    if (oklo_buffer_reserve(server->loop, &preamble->text, PREAMBLE_ROOM + 2 * type.size))
        return -ENOMEM;

    char *out =
        oklo_put_number(oklo_put_text(preamble->text.data, "HTTP/1.1 "), (unsigned)status, 10);
    out = oklo_put_text(oklo_put_text(out, " "), oklo_http_reason(status));
    if (with_date) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        out = oklo_http_put_date(oklo_put_text(out, "\r\nDate: "), now.tv_sec);
        preamble->expires_at = oklo_loop_now(server->loop) + OKLO_SECOND - (oklo_time)now.tv_nsec;
    }
    if (type.size)
        out = oklo_put_slice(oklo_put_text(out, "\r\nContent-Type: "), type);
    out = oklo_put_text(out, "\r\n");
    preamble->text.size = (size_t)(out - preamble->text.data);
    preamble->content_type = memcpy(out, content_type, type.size + 1);
    preamble->status = status;
    return 0;
}

static OKLO_INLINE int prepare_preamble(oklo_http_exchange *exchange, int status,
                                        const char *content_type) {
    oklo_http_server *server = exchange->server;
    const oklo_http_preamble *last = &server->preamble;
    bool with_date = !(exchange->state.single_fields & HAS_DATE);
    if (!content_type || exchange->state.single_fields & HAS_CONTENT_TYPE)
        content_type = "";
    if (OKLO_LIKELY(with_date && status == last->status &&
                    oklo_loop_now(server->loop) < last->expires_at &&
                    strcmp(content_type, last->content_type) == 0))
        return 0;
    return compose_preamble(server, status, content_type, with_date);
}

/* Whether the request's unread body is worth skipping, to keep the connection. */
static bool can_skip_body(const oklo_http_exchange *exchange) {
    const oklo_http_head *head = &exchange->parser.head;
    if (exchange->state.owes_continue) /* There is no telling whether the client will send it. */
        return false;
    return !exchange->state.finished || head->framing != OKLO_HTTP_SIZED ||
           head->content_length - exchange->request.bytes_received <=
               exchange->server->options.max_body;
}

static OKLO_INLINE char *put_framing(char *out, oklo_http_exchange *exchange, int status,
                                     uint64_t length) {
    oklo_exchange_state *state = &exchange->state;
    const oklo_http_head *head = &exchange->parser.head;
    /* After a 2xx to CONNECT the connection is a tunnel (RFC 9110 9.3.6), and is never kept. */
    bool has_framing =
        OKLO_LIKELY(state->keep_alive) || status >= 300 || !oklo_slice_is(head->method, "CONNECT");
    state->sends_body = !oklo_slice_is(head->method, "HEAD");
    if (OKLO_UNLIKELY(status != 200 && (status == 204 || status == 205 || status == 304))) {
        has_framing &= status == 205;
        state->sends_body = false;
        length = 0;
    }
    state->unwritten = length;
    if (has_framing && length != OKLO_HTTP_UNKNOWN_LENGTH) {
        out = oklo_put_number(oklo_put_text(out, "Content-Length: "), length, 10);
        out = oklo_put_text(out, "\r\n");
    } else if (has_framing && head->minor_version) {
        out = oklo_put_text(out, "Transfer-Encoding: chunked\r\n");
        state->chunked = state->sends_body;
    } else if (state->sends_body) {
        state->keep_alive = false;
        oklo_stream_guard_end(exchange->stream);
    }

    if (oklo_connections_are_closing(&exchange->server->connections) ||
        (!exchange->parser.done && !can_skip_body(exchange)))
        state->keep_alive = false;
    if (!state->keep_alive)
        out = oklo_put_text(out, "Connection: close\r\n");
    else if (!head->minor_version)
        out = oklo_put_text(out, "Connection: keep-alive\r\n");
    return out;
}

/* Reserves room for the head and `extra` bytes, and writes all that comes before the framing. */
static OKLO_INLINE int start_head(oklo_http_exchange *exchange, int status,
                                  const char *content_type, size_t extra, char **start,
                                  char **end) {
    const oklo_buffer *preamble = &exchange->server->preamble.text;
    oklo_buffer *fields = &exchange->response_fields;
    int error = prepare_preamble(exchange, status, content_type);
    if (!error)
        error = oklo_stream_reserve(exchange->stream,
                                    preamble->size + fields->size + FRAMING_ROOM + extra, start);
    if (error)
        return error;
    size_t size = preamble->size - exchange->state.sent_ahead;
    *end = (char *)memcpy(*start, preamble->data + exchange->state.sent_ahead, size) + size;
    *end = oklo_put(*end, fields->data, fields->size);
    fields->size = 0;
    exchange->request.status = status;
    return 0;
}

/* Writes the head, and `small_body` with it if the response has a body. */
static int write_head(oklo_http_exchange *exchange, int status, const char *content_type,
                      uint64_t length, oklo_slice small_body) {
    if (exchange->state.error)
        return -EPIPE;
    if (exchange->request.status || status < 200 || status > 599)
        return -EINVAL;
    char *start;
    char *out;
    int error = start_head(exchange, status, content_type, small_body.size, &start, &out);
    if (error)
        return error;
    out = oklo_put_text(put_framing(out, exchange, status, length), "\r\n");
    if (exchange->state.sends_body) {
        out = oklo_put_slice(out, small_body);
        exchange->request.bytes_sent = small_body.size;
        exchange->state.unwritten -= small_body.size;
    }
    oklo_stream_commit(exchange->stream, (size_t)(out - start));
    return 0;
}

static int add_connection_option(oklo_http_exchange *exchange, oklo_slice value) {
    if (oklo_slice_is_nocase(value, "close"))
        exchange->state.keep_alive = false;
    else if (!oklo_slice_is_nocase(value, "keep-alive"))
        return OKLO_EFIELD;
    return 0;
}

/* The field's bit, or 0 if it may be repeated. Unrolled, most names cost one test of their size. */
static uint16_t single_bit(oklo_slice name) {
#pragma GCC unroll 16
    for (size_t i = 0; i < OKLO_COUNT(single_fields); i++)
        if (name.size == strlen(single_fields[i]) && oklo_slice_is_nocase(name, single_fields[i]))
            return (uint16_t)(1U << i);
    return 0;
}

/* Removes the first line with that name. */
static void remove_line(oklo_buffer *lines, oklo_slice name) {
    for (oklo_slice rest = oklo_buffer_slice(lines); rest.size;) {
        size_t start = lines->size - rest.size;
        oklo_slice line = oklo_slice_cut(&rest, '\n');
        if (oklo_slice_equals_nocase(oklo_slice_cut(&line, ':'), name)) {
            memmove(lines->data + start, rest.data, rest.size);
            lines->size = start + rest.size;
            return;
        }
    }
}

int oklo_http_add_field_slices(oklo_http_request *request, oklo_slice name, oklo_slice value) {
    oklo_http_exchange *exchange = oklo_exchange_of(request);
    oklo_buffer *fields = &exchange->response_fields;
    oklo_http_field field = {name, value};
    if (exchange->state.error)
        return -EPIPE;
    if (!oklo_http_field_is_allowed(field))
        return OKLO_EFIELD;
    if (oklo_slice_is_nocase(name, "Connection") && !oklo_slice_is_nocase(value, "upgrade"))
        return add_connection_option(exchange, value);
    if (exchange->state.is_sized || exchange->state.finished)
        return -EINVAL;
    if (fields->size + oklo_http_field_size(field) > exchange->server->options.max_head)
        return OKLO_EHEAD_TOO_LARGE;
    uint16_t bit = single_bit(name);
    if (exchange->state.single_fields & bit)
        remove_line(fields, name);
    if (oklo_http_append_line(request->loop, fields, field))
        return -ENOMEM;
    exchange->state.single_fields |= bit;
    return 0;
}

int oklo_response_add_lines(oklo_http_request *request, oklo_slice lines) {
    return oklo_buffer_append(request->loop, &oklo_exchange_of(request)->response_fields,
                              lines.data, lines.size);
}

int oklo_http_add_field(oklo_http_request *request, const char *name, const char *value) {
    return oklo_http_add_field_slices(request, oklo_slice_of(name), oklo_slice_of(value));
}

int oklo_http_begin(oklo_http_request *request, int status, const char *content_type,
                    uint64_t length) {
    oklo_http_exchange *exchange = oklo_exchange_of(request);
    int error = write_head(exchange, status, content_type, length, (oklo_slice){0});
    exchange->state.is_sized |= !error && length != OKLO_HTTP_UNKNOWN_LENGTH;
    return error;
}

void oklo_response_continue(oklo_http_exchange *exchange) {
    static const char interim[] = "HTTP/1.1 100 Continue\r\n\r\n";
    if (!exchange->state.owes_continue || exchange->request.status || exchange->state.error)
        return;
    exchange->state.owes_continue = false;
    oklo_stream_write(exchange->stream, interim, sizeof interim - 1);
}

/* ---- The body ---- */

/* Output that is left out never fills the stream, so HEAD would keep an endless producer, and with
 * it the loop, busy for ever. The client has its whole response, and loses nothing by a close. */
static void discard(oklo_http_exchange *exchange, oklo_http_piece *piece) {
    oklo_exchange_state *state = &exchange->state;
    if (state->discarded >= MOST_DISCARDED)
        oklo_stream_close(exchange->stream);
    else
        state->discarded += (uint32_t)OKLO_MIN(piece->size, MOST_DISCARDED);
    piece->size = 0; /* A borrowed piece still has to be released. */
}

/* A stream whose send has failed refuses output before it reports its end. What the response then
 * lacks is no mistake of the handler's. */
static int blame(const oklo_http_exchange *exchange, int mistake) {
    return exchange->stream && !oklo_stream_is_writable(exchange->stream) ? -EPIPE : mistake;
}

static int write_piece(oklo_http_request *request, oklo_http_piece piece) {
    oklo_http_exchange *exchange = oklo_exchange_of(request);
    oklo_exchange_state *state = &exchange->state;
    if (state->error)
        return -EPIPE;
    if (!request->status || !state->with_handler)
        return blame(exchange, -EINVAL);
    if (!state->sends_body)
        discard(exchange, &piece);
    if (piece.size > state->unwritten)
        return OKLO_EBODY_LENGTH;
    int error = oklo_http_write_piece(exchange->stream, &piece, state->chunked);
    if (error)
        return error;
    request->bytes_sent += piece.size;
    if (state->unwritten != OKLO_HTTP_UNKNOWN_LENGTH)
        state->unwritten -= piece.size;
    return 0;
}

int oklo_http_write(oklo_http_request *request, const void *data, size_t size) {
    return write_piece(request, (oklo_http_piece){.data = data, .size = size});
}

int oklo_http_write_reference(oklo_http_request *request, const void *data, size_t size,
                              oklo_release_callback *release, void *context) {
    return write_piece(request, (oklo_http_piece){.kind = OKLO_HTTP_REFERENCE,
                                                  .data = data,
                                                  .size = size,
                                                  .release = release,
                                                  .context = context});
}

int oklo_http_write_file(oklo_http_request *request, int file, uint64_t offset, uint64_t size,
                         oklo_release_callback *release, void *context) {
    return write_piece(request, (oklo_http_piece){.kind = OKLO_HTTP_FILE,
                                                  .file = file,
                                                  .offset = offset,
                                                  .size = size,
                                                  .release = release,
                                                  .context = context});
}

bool oklo_http_is_full(const oklo_http_request *request) {
    const oklo_http_exchange *exchange = oklo_exchange_of(request);
    return exchange->state.error || oklo_stream_is_full(exchange->stream);
}

bool oklo_http_sends_body(const oklo_http_request *request) {
    return oklo_exchange_of(request)->state.sends_body;
}

/* ---- Finishing ---- */

/* The text, with a newline, in a buffer of `size` bytes. */
static OKLO_NOINLINE oklo_slice as_line(char *buffer, size_t size, const char *text) {
    char *end = oklo_put_text(oklo_put(buffer, text, strnlen(text, size - 1)), "\n");
    return oklo_slice_between(buffer, end);
}

void oklo_response_fail(oklo_http_exchange *exchange, int status, int error) {
    oklo_exchange_state *state = &exchange->state;
    if (state->error)
        return;
    state->keep_alive = false;
    /* A body cut short shows as such, unless it is one that only the close would have ended. */
    bool only_close_ends_it =
        state->sends_body && !state->chunked && state->unwritten == OKLO_HTTP_UNKNOWN_LENGTH;
    if (status && !exchange->request.status) {
        char buffer[128];
        oklo_slice text = as_line(buffer, sizeof buffer,
                                  status == 500 ? oklo_http_reason(status) : oklo_strerror(error));
        exchange->response_fields.size = 0;
        state->single_fields = 0;
        write_head(exchange, status, plain_text, text.size,
                   oklo_slice_make(text.data, state->began_as_head ? 0 : text.size));
    } else if (only_close_ends_it) {
        oklo_stream_abort(exchange->stream, error);
    }
    state->error = error;
}

static int finish(oklo_http_exchange *exchange, int error) {
    if (error && !exchange->state.with_handler) { /* It is finished already; that answer stands. */
        oklo_memory_check(exchange);
        return error;
    }
    if (error)
        oklo_response_fail(exchange, 500, error);
    exchange->state.finished = true;
    exchange->state.with_handler = false;
    if (!exchange->state.in_callback)
        oklo_exchange_settle(exchange);
    return error;
}

int oklo_http_respond(oklo_http_request *request, int status, const char *content_type,
                      const void *body, size_t size) {
    oklo_http_exchange *exchange = oklo_exchange_of(request);
    bool is_small = size <= SMALL_BODY;
    exchange->state.finished = true;
    int error = write_head(exchange, status, content_type, size,
                           oklo_slice_make(body, is_small ? size : 0));
    if (!error && !is_small)
        error = oklo_http_write(request, body, size);
    return finish(exchange, error);
}

int oklo_http_respond_text(oklo_http_request *request, int status, const char *text) {
    char buffer[64];
    oklo_slice body =
        text ? oklo_slice_of(text) : as_line(buffer, sizeof buffer, oklo_http_reason(status));
    return oklo_http_respond(request, status, plain_text, body.data, body.size);
}

static int end_body(oklo_http_exchange *exchange) {
    oklo_exchange_state *state = &exchange->state;
    if (state->error)
        return -EPIPE;
    if (!exchange->request.status || !state->with_handler)
        return blame(exchange, -EINVAL);
    if (state->chunked)
        return oklo_http_write_last_chunk(exchange->stream,
                                          oklo_buffer_slice(&exchange->response_fields));
    if (state->sends_body && state->unwritten && state->unwritten != OKLO_HTTP_UNKNOWN_LENGTH)
        return blame(exchange, OKLO_EBODY_LENGTH);
    state->unwritten = 0;
    return 0;
}

int oklo_http_end(oklo_http_request *request) {
    return finish(oklo_exchange_of(request), end_body(oklo_exchange_of(request)));
}

void oklo_http_abort(oklo_http_request *request) {
    finish(oklo_exchange_of(request), -ECONNABORTED);
}

/* ---- Leaving HTTP ---- */

static bool asks_for(const oklo_http_exchange *exchange, const char *protocol) {
    const oklo_http_head *head = &exchange->parser.head;
    if (!protocol)
        return oklo_slice_is(head->method, "CONNECT");
    return head->wants_upgrade &&
           oklo_http_fields_have_token(head->fields, "Upgrade", oklo_slice_of(protocol));
}

static int write_upgrade_head(oklo_http_exchange *exchange, const char *protocol) {
    if (exchange->state.error)
        return -EPIPE;
    if (!exchange->state.with_handler)
        return -EINVAL;
    if (exchange->request.status || !exchange->parser.done || !asks_for(exchange, protocol)) {
        oklo_response_fail(exchange, 400, -EINVAL);
        return -EINVAL;
    }
    char *start;
    char *out;
    int error = protocol ? oklo_http_add_field(&exchange->request, "Upgrade", protocol) : 0;
    if (!error)
        error = start_head(exchange, protocol ? 101 : 200, NULL, 0, &start, &out);
    if (error)
        return error;
    out = oklo_put_text(out, protocol ? "Connection: upgrade\r\n\r\n" : "\r\n");
    oklo_stream_commit(exchange->stream, (size_t)(out - start));
    return 0;
}

int oklo_http_upgrade(oklo_http_request *request, const char *protocol,
                      const oklo_stream_handler *handler, void *context, oklo_stream **stream) {
    oklo_http_exchange *exchange = oklo_exchange_of(request);
    int error = write_upgrade_head(exchange, protocol);
    *stream = error ? NULL : exchange->stream;
    if (!error)
        oklo_exchange_hand_over(exchange, handler, context);
    return finish(exchange, error);
}
