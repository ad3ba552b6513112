/* Upgraded streams that stay the server's, and how they and long responses hear of a drain. */
#include "../../../http/server/extension_private.h"
#include "../../support/http/server_fixture.h"

#define UPGRADE(path) HEAD_OF("GET " path, "Connection: upgrade\r\nUpgrade: x\r\n")

static raw_peer client, other;
static struct {
    int closings, closes, reason, observed_closes;
    uint64_t observed_requests;
    bool server_closed;
} seen;

static size_t hold(oklo_stream *stream, const char *data, size_t size, void *context) {
    (void)stream, (void)data, (void)size, (void)context;
    return 0;
}

static void on_close(oklo_stream *stream, int reason, void *context) {
    (void)stream, (void)context;
    seen.closes++;
    seen.reason = reason;
}

static void on_closing(oklo_stream *stream, void *context) {
    (void)stream, (void)context;
    seen.closings++;
}

static void upgrade(oklo_http_request *request, void *context) {
    static oklo_upgrade_handler handler = {
        .stream.on_data = hold, .on_close = on_close, .on_closing = on_closing};
    oklo_stream *stream;
    oklo_request_upgrade(request, "x", &handler, context, &stream);
}

static void observe_close(oklo_http_observer *observer, const oklo_http_connection *connection,
                          int reason) {
    (void)observer, (void)reason;
    seen.observed_closes++;
    seen.observed_requests = connection->requests;
}

static oklo_http_observer observer = {.on_close = observe_close};

static void on_server_closed(void *context) {
    (void)context;
    seen.server_closed = true;
}

static void start_upgraded(size_t max_connections) {
    test_freeze_clock();
    server_start(&client, &(oklo_http_server_options){.max_connections = max_connections});
    assert_ok(oklo_http_server_observe(test_server, &observer));
    assert_ok(oklo_http_route(test_server, "GET", "/up", upgrade, NULL));
    peer_send(&client, UPGRADE("/up"));
    ck_assert_int_eq(reply_read_head(&client).status, 101);
}

TEST(a_quiet_stream_keeps_its_place_and_its_record_until_it_closes) {
    start_upgraded(1);
    server_connect(&other);
    peer_send(&other, GET("/"));
    for (int i = 0; i < 10; i++)
        pass_time(3 * OKLO_SECOND);
    peer_expect_silence(&other);
    ck_assert_int_eq(seen.closes + seen.observed_closes, 0);
    peer_close(&client);
    reply_expect(&other, 200, "hello");
    ck_assert_int_eq(seen.observed_closes, 1);
    ck_assert_uint_eq(seen.observed_requests, 1);
    peer_close(&other);
}

TEST(a_stream_that_stops_in_a_message_gives_way) {
    start_upgraded(1);
    peer_send(&client, "half");
    server_connect(&other);
    peer_send(&other, GET("/"));
    pass_time(5 * OKLO_SECOND);
    reply_expect(&other, 200, "hello");
    assert_error(seen.reason, OKLO_ETOO_SLOW);
    peer_close(&client);
    peer_close(&other);
}

TEST(a_drain_tells_the_stream_refuses_another_and_cuts_off_after_the_grace) {
    start_upgraded(0);
    server_connect(&other);
    oklo_http_request *request = server_await_parked(&other, UPGRADE("/park"));
    oklo_http_server_close(test_server, OKLO_SECOND, on_server_closed, NULL);
    upgrade(request, NULL);
    reply_expect_last(&other, 503);
    ck_assert(!seen.closes && !seen.server_closed);
    pass_time(2 * OKLO_SECOND);
    ck_assert_int_eq(seen.closings, 1);
    assert_error(seen.reason, -ECANCELED);
    ck_assert(seen.server_closed);
    peer_close(&client);
    peer_close(&other);
}

static void count_closing(oklo_http_request *request, void *context) {
    (void)request, (void)context;
    seen.closings++;
}

TEST_EACH(a_response_hears_once_of_a_drain_whenever_it_began, 0, 2) {
    static const oklo_http_events events = {.on_closing = count_closing};
    server_start(&client, NULL);
    oklo_http_request *request = server_await_parked(&client, GET("/park"));
    assert_ok(oklo_http_begin(request, 200, NULL, OKLO_HTTP_UNKNOWN_LENGTH));
    oklo_http_server_close(test_server, OKLO_NEVER, NULL, NULL);
    if (_i)
        test_settle();
    oklo_http_set_events(request, &events, NULL);
    ck_assert_int_eq(seen.closings, 0);
    run_until(seen.closings);
    oklo_http_resume(request);
    test_settle();
    ck_assert_int_eq(seen.closings, 1);
    assert_ok(oklo_http_end(request));
    reply_expect(&client, 200, "");
    peer_expect_end(&client);
    peer_close(&client);
}

static void upgrade_and_tear_down(void) {
    if (server_try_start(NULL) || oklo_http_server_observe(test_server, &observer) ||
        oklo_http_route(test_server, "GET", "/up", upgrade, NULL))
        return;
    server_connect(&client);
    peer_send(&client, UPGRADE("/up"));
    while (!client.size && !client.ended)
        peer_turn(&client);
    ck_assert(allocations.failed || strstr(client.data, " 101 "));
    peer_close(&client);
}

TEST(any_allocation_may_fail) {
    test_fail_each_allocation(upgrade_and_tear_down);
}
