#include "server_fixture.h"

#include <stdio.h>
#include <stdlib.h>

oklo_http_server *test_server;
parked_request parked;

/* Counts the bytes, and keeps the first of them as a string. */
static void note_bytes(char text[256], uint64_t *total, const char *data, size_t size) {
    if (*total + size < 256)
        memcpy(text + *total, data, size);
    *total += size;
}

/* ---- Handlers ---- */

static void on_body(oklo_http_request *request, oklo_slice piece, void *context) {
    (void)request, (void)context;
    note_bytes(parked.body, &parked.body_size, piece.data, piece.size);
}

static void on_body_end(oklo_http_request *request, void *context) {
    (void)request, (void)context;
    parked.body_ends++;
}

static void on_drain(oklo_http_request *request, void *context) {
    (void)request, (void)context;
    parked.drains++;
}

static void on_abort(oklo_http_request *request, int reason, void *context) {
    (void)request, (void)context;
    parked.aborts++;
    parked.reason = reason;
}

const oklo_http_events parked_body_events = {
    .on_body = on_body, .on_body_end = on_body_end, .on_drain = on_drain, .on_abort = on_abort};

void server_park(oklo_http_request *request, void *context) {
    static const oklo_http_events events = {.on_drain = on_drain, .on_abort = on_abort};
    parked = (parked_request){.request = request};
    oklo_http_set_events(request, &events, context);
}

static void hello(oklo_http_request *request, void *context) {
    (void)context;
    oklo_http_respond_text(request, 200, "hello");
}

static void echo(oklo_http_request *request, void *context) {
    (void)context;
    oklo_http_respond(request, 200, NULL, request->body.data, request->body.size);
}

int server_try_start(const oklo_http_server_options *options) {
    parked = (parked_request){0};
    int error = oklo_http_server_create(&test_server, loop, options);
    error = error ? error : oklo_http_route(test_server, NULL, "/", hello, NULL);
    error = error ? error : oklo_http_route(test_server, NULL, "/echo", echo, NULL);
    error = error ? error : oklo_http_route(test_server, NULL, "/park", server_park, NULL);
    return error ? error : oklo_http_route_stream(test_server, NULL, "/stream", server_park, NULL);
}

void server_connect(raw_peer *client) {
    peer_connect(client, oklo_http_server_address(test_server));
}

void server_start(raw_peer *client, const oklo_http_server_options *options) {
    assert_ok(server_try_start(options));
    server_connect(client);
}

oklo_http_request *server_await_parked(raw_peer *client, const char *text) {
    parked = (parked_request){0};
    peer_send(client, text);
    run_until(parked.request);
    return parked.request;
}

/* ---- Responses ---- */

static void take_through(raw_peer *client, const char *end, char *out, size_t size) {
    while (!strstr(client->data, end))
        peer_await(client, client->size + 1);
    size_t length = (size_t)(strstr(client->data, end) - client->data) + strlen(end);
    snprintf(out, size, "%.*s", (int)length, client->data);
    peer_take(client, length);
}

static void take_body(raw_peer *client, server_reply *reply, size_t size) {
    peer_await(client, size);
    note_bytes(reply->body, &reply->body_size, client->data, size);
    peer_take(client, size);
}

static void take_chunks(raw_peer *client, server_reply *reply) {
    char line[32];
    for (;;) {
        take_through(client, "\r\n", line, sizeof line);
        size_t size = strtoul(line, NULL, 16);
        if (!size)
            break;
        take_body(client, reply, size);
        peer_expect(client, "\r\n");
    }
    ck_assert_str_eq(line, "0\r\n");
    peer_await(client, 2);
    take_through(client, client->data[0] == '\r' ? "\r\n" : "\r\n\r\n", reply->trailers,
                 sizeof reply->trailers);
}

server_reply reply_read_head(raw_peer *client) {
    server_reply reply = {0};
    peer_expect(client, "HTTP/1.1 ");
    take_through(client, "\r\n\r\n", reply.head, sizeof reply.head);
    reply.status = (int)strtol(reply.head, NULL, 10);
    return reply;
}

server_reply reply_read(raw_peer *client) {
    server_reply reply = reply_read_head(client);
    const char *length = strstr(reply.head, "\r\nContent-Length: ");
    if (length)
        take_body(client, &reply, strtoul(strchr(length, ' '), NULL, 10));
    else if (reply_has(&reply, CHUNKED))
        take_chunks(client, &reply);
    return reply;
}

bool reply_has(const server_reply *reply, const char *text) {
    return strstr(reply->head, text) != NULL;
}

server_reply reply_expect(raw_peer *client, int status, const char *body) {
    server_reply reply = reply_read(client);
    ck_assert_msg(reply.status == status, "not %d but %s%s", status, reply.head, reply.body);
    if (body)
        ck_assert_str_eq(reply.body, body);
    return reply;
}

void reply_expect_last(raw_peer *client, int status) {
    server_reply reply = reply_expect(client, status, NULL);
    ck_assert(reply_has(&reply, "\r\nConnection: close\r\n"));
    peer_expect_end(client);
}

void server_expect_alive(raw_peer *client) {
    peer_send(client, GET("/"));
    reply_expect(client, 200, "hello");
}
