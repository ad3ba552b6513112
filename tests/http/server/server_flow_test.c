/* Streaming both ways, backpressure, and what the server keeps in memory. */
#include "../../support/http/server_fixture.h"

enum { MEGABYTE = 1024 * 1024, GIGABYTE = 1024 * MEGABYTE, FLAT = 512 * 1024 };

static raw_peer client;

/* ---- Downloads ---- */

static void produce(oklo_http_request *request, void *context) {
    enum { PIECE = 64 * 1024 };
    (void)context;
    while (request->bytes_sent < GIGABYTE && !oklo_http_is_full(request))
        assert_ok(oklo_http_write(request, pattern_bytes(PIECE), PIECE));
    if (request->bytes_sent == GIGABYTE)
        assert_ok(oklo_http_end(request));
}

TEST(a_gigabyte_goes_to_a_client_that_stops_reading_in_flat_memory) {
    static const oklo_http_events events = {.on_drain = produce};
    server_start(&client, NULL);
    oklo_http_request *request = server_await_parked(&client, GET("/park"));
    size_t before = allocations.peak_bytes;
    oklo_http_set_events(request, &events, NULL);
    assert_ok(oklo_http_begin(request, 200, NULL, GIGABYTE));
    reply_read_head(&client);
    client.discards = true;
    client.received = 0;
    produce(request, NULL);
    test_settle();
    ck_assert(oklo_http_is_full(request));
    ck_assert_uint_lt(request->bytes_sent, 32 * MEGABYTE);

    while (client.received < GIGABYTE && !client.ended)
        peer_turn(&client);
    client.discards = false;
    server_expect_alive(&client);
    ck_assert_uint_lt(allocations.peak_bytes - before, FLAT);
    peer_close(&client);
}

static void answer_at_length(oklo_http_request *request, void *count) {
    ++*(size_t *)count;
    oklo_http_respond(request, 200, NULL, pattern_bytes(10000), 10000);
}

TEST(a_client_that_pipelines_without_reading_is_made_to_wait) {
    enum { REQUESTS = 4000 };
    size_t answered = 0;
    server_start(&client, NULL);
    assert_ok(oklo_http_route(test_server, "GET", "/long", answer_at_length, &answered));
    server_expect_alive(&client);
    size_t before = allocations.peak_bytes;
    static char text[REQUESTS][sizeof GET("/long") - 1];
    for (size_t i = 0; i < REQUESTS; i++)
        memcpy(text[i], GET("/long"), sizeof text[i]);
    size_t sent = peer_flood(&client, text, sizeof text, sizeof text) / sizeof *text;
    test_settle();
    ck_assert_uint_lt(answered, sent);
    for (size_t i = 0; i < sent; i++)
        reply_expect(&client, 200, NULL);
    ck_assert_uint_lt(allocations.peak_bytes - before, FLAT);
    peer_close(&client);
}

/* ---- Uploads ---- */

TEST_EACH(a_gigabyte_comes_to_a_handler_that_pauses_in_flat_memory, 0, 2) {
    server_start(&client, NULL);
    oklo_http_request *request =
        server_await_parked(&client, _i ? HEAD_OF("PUT /stream", CHUNKED) "40000000\r\n"
                                        : HEAD_OF("PUT /stream", "Content-Length: 1073741824\r\n"));
    size_t before = allocations.peak_bytes;
    oklo_http_set_events(request, &parked_body_events, NULL);
    for (size_t sent = 0, pauses = 0; sent < GIGABYTE;) {
        size_t size = GIGABYTE - sent < MEGABYTE ? GIGABYTE - sent : MEGABYTE;
        sent += peer_offer(&client, pattern_bytes(size), size);
        assert_ok(oklo_loop_step(loop, 0));
        if (pauses == 4 || sent < pauses * 200 * MEGABYTE)
            continue;
        pauses++;
        uint64_t seen = parked.body_size;
        oklo_http_pause(request);
        sent += peer_flood(&client, pattern_bytes(MEGABYTE), MEGABYTE, 100 * MEGABYTE);
        ck_assert_uint_eq(parked.body_size, seen);
        oklo_http_resume(request);
    }
    peer_send(&client, _i ? "\r\n0\r\n\r\n" : "");
    run_until(parked.body_ends);
    ck_assert_uint_eq(parked.body_size, GIGABYTE);
    ck_assert_uint_lt(allocations.peak_bytes - before, FLAT);
    assert_ok(oklo_http_respond_text(request, 200, NULL));
    reply_expect(&client, 200, "OK\n");
    peer_close(&client);
}

TEST(a_streamed_body_waits_for_a_listener_and_ends_with_its_trailers) {
    server_start(&client, NULL);
    oklo_http_request *request = server_await_parked(
        &client, HEAD_OF("PUT /stream", CHUNKED) "2\r\nab\r\n1\r\nc\r\n0\r\nX-Sum: 3\r\n\r\n");
    peer_shutdown(&client);
    test_settle();
    oklo_http_set_events(request, &parked_body_events, NULL);
    ck_assert_uint_eq(parked.body_size, 0);
    run_until(parked.body_ends);
    test_settle();
    ck_assert_str_eq(parked.body, "abc");
    ck_assert_int_eq(parked.body_ends, 1);
    expect_slice(request->body, "");
    expect_slice(oklo_http_fields_get(request->trailers, "x-sum"), "3");
    assert_ok(oklo_http_respond_text(request, 200, NULL));
    reply_expect(&client, 200, NULL);
    peer_close(&client);
}

TEST(the_end_of_an_empty_body_waits_for_a_resume) {
    server_start(&client, NULL);
    oklo_http_request *request = server_await_parked(&client, GET("/stream"));
    oklo_http_set_events(request, &parked_body_events, NULL);
    oklo_http_pause(request);
    test_settle();
    oklo_http_resume(request);
    ck_assert_int_eq(parked.body_ends, 0);
    run_until(parked.body_ends);
    peer_close(&client);
}

TEST_EACH(a_bad_streamed_body_aborts_the_request, 0, 2) {
    server_start(&client, NULL);
    oklo_http_request *request = server_await_parked(&client, HEAD_OF("PUT /stream", CHUNKED));
    oklo_http_set_events(request, &parked_body_events, NULL);
    peer_send(&client, _i ? "2\r\nab" : "2\r\nabc");
    peer_shutdown(&client);
    reply_expect_last(&client, 400);
    assert_error(parked.reason, _i ? OKLO_ETRUNCATED : OKLO_ECHUNK);
    ck_assert_int_eq(parked.aborts, 1);
    ck_assert_int_eq(parked.body_ends, 0);
    assert_error(oklo_http_respond_text(request, 200, NULL), -EPIPE);
    peer_close(&client);
}

/* ---- Memory ---- */

TEST(a_warm_server_allocates_nothing_for_a_request) {
    test_keep_spares();
    server_start(&client, NULL);
    size_t made = 0;
    for (int i = 0; i < 50; i++) {
        made = i == 2 ? allocations.made : made;
        oklo_http_request *request = server_await_parked(
            &client, GET("/") HEAD_OF("PUT /echo", CHUNKED) "2\r\nok\r\n0\r\n\r\n" GET("/park")
                         GET("/nowhere"));
        assert_ok(oklo_http_add_field(request, "A", "1"));
        assert_ok(oklo_http_respond_text(request, 200, "late"));
        reply_expect(&client, 200, "hello");
        reply_expect(&client, 200, "ok");
        reply_expect(&client, 200, "late");
        reply_expect(&client, 404, NULL);
    }
    ck_assert_uint_eq(allocations.made, made);
    peer_close(&client);
}

/* The loop's tables are sized by descriptor, so they are grown first: here they would also count
 * the clients' descriptors. A slot in each is allowed for instead. */
TEST(an_idle_connection_costs_at_most_128_bytes) {
    enum { CLIENTS = 100, TABLE_SLOTS = 24 };
    static raw_peer clients[CLIENTS];
    assert_ok(server_try_start(NULL));
    size_t before = 0;
    for (int round = 0; round < 2; round++) {
        before = allocations.live_bytes;
        for (int i = 0; i < CLIENTS; i++) {
            server_connect(&clients[i]);
            assert_ok(
                oklo_http_respond_text(server_await_parked(&clients[i], GET("/park")), 200, NULL));
            reply_expect(&clients[i], 200, NULL);
        }
        if (round)
            ck_assert_uint_le((allocations.live_bytes - before) / CLIENTS + TABLE_SLOTS, 128);
        for (int i = 0; i < CLIENTS; i++) {
            peer_shutdown(&clients[i]);
            peer_expect_end(&clients[i]);
            peer_close(&clients[i]);
        }
    }
}

static void finish_somehow(oklo_http_request *request) {
    int error = oklo_http_add_field(request, "A", "1");
    error = error ? error : oklo_http_begin(request, 200, "a/b", OKLO_HTTP_UNKNOWN_LENGTH);
    error = error ? error : oklo_http_write_reference(request, "lent", 4, NULL, NULL);
    error = error ? error : oklo_http_write(request, pattern_bytes(40000), 40000);
    if (error)
        oklo_http_abort(request);
    else
        oklo_http_end(request);
    parked.request = NULL;
}

static void serve_every_kind_of_request(void) {
    static oklo_http_observer observer;
    /* clang-format off */
    static const char *const parts[] = {
        GET("/") "PUT /park HT",
        "TP/1.1\r\nHost: test\r\n" CHUNKED "\r\n2\r\nab\r\n",
        "0\r\nA: 1\r\n\r\n" HEAD_OF("PUT /stream", "Content-Length: 2\r\n") "ab"
        HEAD_OF("PUT /echo", "Connection: close\r\nContent-Length: 4\r\n") "last"};
    /* clang-format on */
    int error = server_try_start(NULL);
    if (error) {
        assert_error(error, -ENOMEM);
        return;
    }
    oklo_http_server_observe(test_server, &observer);
    server_connect(&client);
    for (size_t i = 0; !client.ended; i++) {
        peer_send(&client, i < COUNT(parts) ? parts[i] : "");
        peer_turn(&client);
        test_settle();
        if (parked.request)
            finish_somehow(parked.request);
    }
    if (!allocations.failed) {
        reply_expect(&client, 200, "hello");
        ck_assert_uint_eq(reply_expect(&client, 200, NULL).body_size, 40004);
        ck_assert_uint_eq(reply_expect(&client, 200, NULL).body_size, 40004);
        reply_expect(&client, 200, "last");
    }
    peer_close(&client);

    allocations.fail_at = 0;
    server_connect(&client);
    server_expect_alive(&client);
    peer_close(&client);
}

TEST(any_allocation_may_fail_and_costs_at_most_one_connection) {
    test_fail_each_allocation(serve_every_kind_of_request);
}
