#include "fetching.h"

#include <stdio.h>

oklo_http_client *client;
test_origin origin;

void test_client_open(oklo_http_client_options options) {
    assert_ok(oklo_http_client_create(&client, loop, &options));
    origin = test_origin_open();
}

static void append_fields(char *text, size_t size, oklo_http_fields fields) {
    for (size_t i = 0; i < fields.count; i++)
        (void)snprintf(text + strlen(text), size - strlen(text), "|%.*s=%.*s",
                       OKLO_SLICE_FORMAT(fields.items[i].name),
                       OKLO_SLICE_FORMAT(fields.items[i].value));
}

void test_fetch_record(const oklo_http_response *response, int error, void *context) {
    test_fetch *fetch = context;
    fetch->calls++;
    fetch->error = error;
    fetch->status = response->status;
    fetch->sent = response->sent;
    fetch->bytes_received = response->bytes_received;
    fetch->timings = response->timings;
    (void)snprintf(fetch->url, sizeof fetch->url, "%s", response->url);
    (void)snprintf(fetch->head, sizeof fetch->head, "%.*s", OKLO_SLICE_FORMAT(response->reason));
    (void)snprintf(fetch->bad_line, sizeof fetch->bad_line, "%.*s",
                   OKLO_SLICE_FORMAT(response->bad_line));
    append_fields(fetch->head, sizeof fetch->head, response->fields);
    append_fields(fetch->trailers, sizeof fetch->trailers, response->trailers);
    (void)snprintf(fetch->body, sizeof fetch->body, "%.*s", OKLO_SLICE_FORMAT(response->body));
}

int test_fetch_try(test_fetch *fetch, oklo_http_fetch_options options) {
    *fetch = (test_fetch){0};
    options.url = options.url ? options.url : origin.url;
    options.on_done = options.on_done ? options.on_done : test_fetch_record;
    options.context = fetch;
    int error = oklo_http_fetch_start(&fetch->handle, client, &options);
    ck_assert_int_eq(fetch->calls, 0);
    return error;
}

int test_fetch_wait(const test_fetch *fetch) {
    run_until(fetch->calls);
    test_settle();
    ck_assert_int_eq(fetch->calls, 1);
    return fetch->error;
}

int test_take_request(void) {
    int peer = test_origin_accept(&origin);
    test_peer_read_head(peer);
    return peer;
}

void test_answer_hello(int peer, const test_fetch *fetch) {
    test_peer_send(peer, OK_HELLO);
    assert_ok(test_fetch_wait(fetch));
    ck_assert_int_eq(fetch->status, 200);
    ck_assert_str_eq(fetch->body, "hello");
}

int test_warm_connection(void) {
    test_fetch fetch;
    start_get(&fetch);
    int peer = test_take_request();
    test_answer_hello(peer, &fetch);
    return peer;
}

size_t test_idle_connections(void) {
    return oklo_pool_usage_of(oklo_http_client_pool(client)).idle;
}

void test_pass_seconds(unsigned seconds) {
    test_advance_clock(seconds * OKLO_SECOND);
    test_settle();
}
