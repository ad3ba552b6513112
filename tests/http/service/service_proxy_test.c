/* The gateway's whole stack, between a client and an origin that are both played by hand. */
#include "../../support/http/proxying.h"
#include "../../support/http/server_fixture.h"
#include "../../support/net/awkward_transport.h"
#include "../../support/net/network.h"

#include <oklo/net/service/filters.h>
#include <stdio.h>
#include <unistd.h>

#define EMPTY_OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
#define PLAIN "X-Forwarded-Proto: http\r\n"
#define FORWARDING "Via: 1.1 oklo\r\nX-Forwarded-For: 127.0.0.1\r\n" PLAIN

static raw_peer caller;

static void start_with(const char *const *addresses, size_t count) {
    oklo_service *stack;
    assert_ok(test_stack_create(&stack, addresses, count, 20 * OKLO_SECOND));
    assert_ok(oklo_http_server_create(&test_server, loop, NULL));
    assert_ok(oklo_http_route_proxy(test_server, "/*", stack));
    server_connect(&caller);
}

static void start(void) {
    origin = test_origin_open();
    start_with(&(const char *){origin.authority}, 1);
}

static void finish(void) {
    peer_close(&caller);
    test_origins_close();
}

static int forward(const char *request) {
    peer_send(&caller, request);
    return test_take_request();
}

/* ---- What is forwarded ---- */

TEST(heads_as_the_origin_gets_them) {
    static const char *const cases[][2] = {
        {GET("//a/.../%2F/.b/\"b?%zz&"), HEAD_OF("GET //a/.../%2F/.b/\"b?%zz&", FORWARDING)},
        {GET("/é%C3%a9\xff?ü=\x85"), HEAD_OF("GET /%C3%A9%C3%a9%FF?%C3%BC=%85", FORWARDING)},
        {GET("http://test?é"), HEAD_OF("GET /?%C3%A9", FORWARDING)},
        {HEAD_OF("OPTIONS *", "Max-Forwards: 1\r\nmax-forwards: 7\r\n"),
         HEAD_OF("OPTIONS *", "Max-Forwards: 0\r\n" FORWARDING)},
        {HEAD_OF("TRACE /", "Max-Forwards: 99999999999999999999999\r\n"),
         HEAD_OF("TRACE /", "Max-Forwards: 2147483646\r\n" FORWARDING)},
        {HEAD_OF("GET /", "Max-Forwards: 0\r\n"),
         HEAD_OF("GET /", "Max-Forwards: 0\r\n" FORWARDING)},
        {HEAD_OF("OPTIONS *", ""), HEAD_OF("OPTIONS *", FORWARDING)},
        {HEAD_OF("GET /", "Connection: a , HOST, Via\r\nconnection: x-forwarded-for,B\r\nA: 1\r\n"
                          "b: 2\r\nKeep-Alive: 3\r\nTE: trailers\r\nUpgrade: c\r\nTrailer: d\r\n"
                          "Proxy-Authorization: e\r\nProxy-Connection: f\r\nAb: 4\r\nab: 5\r\n"),
         HEAD_OF("GET /", "Ab: 4\r\nab: 5\r\n" FORWARDING)},
        {HEAD_OF("GET /", "X-Forwarded-For: a\r\nVia: 1.0 b\r\nx-forwarded-for: c, d\r\n"),
         HEAD_OF("GET /",
                 "Via: 1.0 b\r\nVia: 1.1 oklo\r\nX-Forwarded-For: a, c, d, 127.0.0.1\r\n" PLAIN)},
        {HEAD_OF("GET /", "X-Forwarded-Proto: https\r\nx-forwarded-proto: https\r\n"),
         HEAD_OF("GET /", FORWARDING)},
        {GET("http://localhost:1?a"),
         "GET /?a HTTP/1.1\r\nHost: localhost:1\r\n" FORWARDING "\r\n"},
        {"GET / HTTP/1.0\r\nHost: test\r\n\r\n",
         HEAD_OF("GET /", "Via: 1.0 oklo\r\nX-Forwarded-For: 127.0.0.1\r\n" PLAIN)},
    };
    start();
    int peer = -1;
    for (size_t i = 0; i < COUNT(cases); i++) {
        peer_send(&caller, cases[i][0]);
        peer = i ? peer : test_origin_accept(&origin);
        ck_assert_str_eq(test_peer_read_head(peer), cases[i][1]);
        test_peer_send(peer, EMPTY_OK);
        reply_expect(&caller, 200, "");
    }
    finish();
}

TEST(the_origin_is_told_of_a_transport) {
    start();
    oklo_address secure;
    oklo_listen_options options = {.transport = &awkward_transport};
    assert_ok(oklo_http_server_listen(test_server, &options, &secure));
    peer_close(&caller);
    peer_connect(&caller, &secure);
    peer_send(&caller, "!" HEAD_OF("GET /", PLAIN));
    const char *head = test_peer_read_head(test_origin_accept(&origin));
    ck_assert_str_eq(strstr(head, "X-Forwarded-Proto"), "X-Forwarded-Proto: https\r\n\r\n");
    finish();
}

TEST(what_cannot_be_forwarded_is_refused_here) {
    start();
    peer_send(&caller, HEAD_OF("ABCDEFGHIJKLMNOPQRSTUVWXYZABCDEFG /", ""));
    reply_expect(&caller, 501, NULL);
    peer_send(&caller, HEAD_OF("OPTIONS /a", "Max-Forwards: 0\r\n"));
    reply_expect(&caller, 200, "");
    peer_send(&caller, HEAD_OF("TRACE /a", "max-forwards: 00\r\nCookie: a\r\n"));
    reply_expect(&caller, 405, "");
    peer_send(&caller, HEAD_OF("OPTIONS *", "Max-Forwards: -1\r\n"));
    reply_expect(&caller, 400, NULL);
    peer_send(&caller, "GET / HTTP/1.1\r\nHost: test\r\n");
    for (int i = 0; i < 33; i++)
        peer_send(&caller, "Connection: a\r\n");
    peer_send(&caller, "\r\n");
    reply_expect(&caller, 400, NULL);
    ck_assert(!test_origin_has_caller(&origin));
    finish();
}

TEST(a_reply_loses_only_its_hop_by_hop_fields) {
    start();
    test_peer_send(
        forward(GET("/")),
        "HTTP/1.1 200 OK\r\nConnection: close, Hop\r\nHop: 1\r\nKeep-Alive: 2\r\n"
        "Proxy-Authenticate: 3\r\nDate: then\r\nSet-Cookie: a\r\nSet-Cookie: b\r\n" CHUNKED
        "\r\n2\r\nhi\r\n0\r\nSum: 2\r\nhop: 4\r\nConnection: close\r\n\r\n");
    server_reply reply = reply_expect(&caller, 200, "hi");
    ck_assert_str_eq(reply.head, "200 OK\r\nDate: then\r\nSet-Cookie: a\r\n"
                                 "Set-Cookie: b\r\n" CHUNKED "\r\n");
    assert_contains(reply.trailers, "Sum: 2");
    assert_lacks(reply.trailers, "close");
    assert_lacks(reply.trailers, "hop");
    finish();
}

TEST(head_and_304_describe_a_body_without_having_one) {
    start();
    int peer = forward(HEAD_OF("HEAD /", "") HEAD_OF("HEAD /", "") GET("/") GET("/"));
    static const char *const answers[][2] = {
        {"HTTP/1.1 200 OK\r\nContent-Length: 5000000000\r\n\r\n", "Content-Length: 5000000000\r\n"},
        {"HTTP/1.1 200 OK\r\n\r\n", CHUNKED},
        {"HTTP/1.1 304 Not Modified\r\nContent-Length: 7\r\n\r\n", "304 Not"}};
    for (size_t i = 0; i < COUNT(answers); i++) {
        test_peer_send(peer, "%s", answers[i][0]);
        server_reply reply = reply_read_head(&caller);
        assert_contains(reply.head, answers[i][1]);
        assert_lacks(reply.head, "Content-Length: 0");
        test_peer_read_head(peer);
    }
    test_peer_send(peer, OK_HELLO);
    reply_expect(&caller, 200, "hello");
    finish();
}

/* ---- Retries ---- */

TEST_EACH(an_idempotent_request_is_sent_again_if_the_reply_is_cut, 0, 2) {
    start();
    int peer = forward(_i ? HEAD_OF("PUT /", "Content-Length: 2\r\n") "ab" : GET("/"));
    test_peer_send(peer, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nHE");
    test_peer_reset(peer);
    peer = test_take_request();
    if (_i)
        ck_assert_str_eq(test_peer_read(peer, "b"), "ab");
    test_peer_send(peer, OK_HELLO);
    reply_expect(&caller, 200, "hello");
    finish();
}

TEST_EACH(a_post_or_a_touched_stream_is_never_sent_twice, 0, 6) {
    static const char *const requests[] = {HEAD_OF("POST /", ""),
                                           HEAD_OF("POST /", "Content-Length: 2\r\n") "ab",
                                           HEAD_OF("PUT /", "Content-Length: 4\r\n") "ab"};
    start();
    int peer = forward(_i % 2 ? GET("/") : requests[_i / 2]);
    if (_i % 2) { /* Then on a connection that has been used, where a GET would be retried. */
        test_peer_send(peer, EMPTY_OK);
        reply_expect(&caller, 200, "");
        peer_send(&caller, requests[_i / 2]);
        test_peer_read_head(peer);
    }
    test_settle();
    test_peer_reset(peer);
    reply_expect(&caller, 502, NULL);
    ck_assert(!test_origin_has_caller(&origin));
    finish();
}

TEST(retries_do_not_stack) {
    start();
    int peer = forward(GET("/"));
    test_peer_send(peer, EMPTY_OK);
    reply_expect(&caller, 200, "");
    peer_send(&caller, HEAD_OF("DELETE /", ""));
    test_peer_read_head(peer);
    for (int retry = 0; retry < 3; retry++) {
        test_peer_reset(peer);
        peer = test_take_request();
    }
    test_peer_reset(peer);
    reply_expect(&caller, 502, NULL);
    ck_assert(!test_origin_has_caller(&origin));
    finish();
}

TEST_EACH(stale_connections_cost_no_budget_and_no_blame, 0, 2) {
    const char *request = _i ? HEAD_OF("DELETE /a", "") : GET("/a");
    oklo_service *stack;
    oklo_retry_options no_budget = {.budget_percent = -1, .budget_per_second = -1};
    test_client_open((oklo_http_client_options){0});
    assert_ok(oklo_http_endpoint_create(&stack, client, origin.authority));
    assert_ok(oklo_service_add_accrual(&stack, &(oklo_accrual_options){.failures = 1}));
    assert_ok(oklo_service_add_retry(&stack, &no_budget));
    server_start(&caller, NULL);
    assert_ok(oklo_http_route_proxy(test_server, "/*", stack));
    int peer = forward(request);
    for (int i = 0; i < 5; i++) {
        test_peer_send(peer, EMPTY_OK);
        reply_expect(&caller, 200, "");
        peer_send(&caller, request);
        test_peer_read_head(peer);
        test_peer_close(peer);
        peer = test_take_request();
        ck_assert_int_eq(oklo_service_status(stack), OKLO_STATUS_OPEN);
    }
    finish();
}

static oklo_future *ask_endpoint(oklo_http_message *request, const oklo_context *call,
                                 void *endpoint) {
    (void)request;
    return oklo_service_call(endpoint, test_request("GET", "/inner"), call);
}

TEST(a_request_that_the_filter_does_not_know_is_repeated_by_its_fetch) {
    oklo_service *endpoint, *stack;
    test_client_open((oklo_http_client_options){0});
    assert_ok(oklo_http_endpoint_create(&endpoint, client, origin.authority));
    assert_ok(oklo_http_function_create(&stack, loop, 0, ask_endpoint, endpoint));
    assert_ok(oklo_service_add_retry(&stack, NULL));
    server_start(&caller, NULL);
    assert_ok(oklo_http_route_proxy(test_server, "/*", stack));
    int peer = forward(GET("/a"));
    test_peer_send(peer, EMPTY_OK);
    reply_expect(&caller, 200, "");
    peer_send(&caller, HEAD_OF("POST /a", ""));
    test_peer_read_head(peer);
    test_peer_close(peer);
    test_peer_send(test_take_request(), OK_HELLO);
    reply_expect(&caller, 200, "hello");
    finish();
}

/* The first request fails on a new connection, or on a kept one, after the second is answered. */
TEST_EACH(a_retry_does_not_undo_a_later_write_to_its_target, 0, 8) {
    static const struct {
        const char *first, *second;
        bool is_retried;
    } rows[] = {{HEAD_OF("PUT /a", ""), HEAD_OF("DELETE /a", ""), false},
                {HEAD_OF("DELETE /a", ""), HEAD_OF("PUT /a", ""), false},
                {HEAD_OF("PUT /a", ""), HEAD_OF("DELETE /b", ""), true},
                {GET("/a"), HEAD_OF("PUT /a", ""), true}};
    start();
    int peer = forward(_i % 2 ? GET("/") : rows[_i / 2].first);
    if (_i % 2) {
        test_peer_send(peer, EMPTY_OK);
        reply_expect(&caller, 200, "");
        peer_send(&caller, rows[_i / 2].first);
        test_peer_read_head(peer);
    }
    raw_peer other;
    server_connect(&other);
    peer_send(&other, rows[_i / 2].second);
    test_peer_send(test_take_request(), EMPTY_OK);
    reply_expect(&other, 200, "");
    test_peer_reset(peer);
    if (rows[_i / 2].is_retried)
        test_peer_send(test_take_request(), EMPTY_OK);
    reply_expect(&caller, rows[_i / 2].is_retried ? 200 : 502, NULL);
    ck_assert(!test_origin_has_caller(&origin));
    peer_close(&other);
    finish();
}

TEST(a_streamed_post_that_went_nowhere_goes_elsewhere) {
    origin = test_origin_open();
    test_origin dead = test_origin_open();
    test_peer_close(dead.fd);
    start_with((const char *[]){dead.authority, origin.authority}, 2);
    for (int i = 0; i < 4; i++) {
        int peer = forward(HEAD_OF("POST /", "Content-Length: 4\r\n") "ab");
        peer_send(&caller, "cd");
        ck_assert_str_eq(test_peer_read(peer, "d"), "abcd");
        test_peer_send(peer, "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n");
        reply_expect(&caller, 204, "");
    }
    ck_assert_uint_gt(oklo_pool_usage_of(oklo_http_client_pool(client)).connect_failures, 0);
    finish();
}

static void answer_hello(oklo_http_request *request, void *count) {
    ++*(int *)count;
    oklo_http_respond_text(request, 200, "hello");
}

static oklo_http_server *open_backend(uint16_t port, int *count) {
    oklo_http_server *backend;
    oklo_http_server_options options = {.listen.port = port};
    assert_ok(oklo_http_server_create(&backend, loop, &options));
    assert_ok(oklo_http_route(backend, "GET", "/", answer_hello, count));
    return backend;
}

/* The clock moves only while a retry waits, so no backend seems slower than another. */
static void get_many(int count) {
    while (count--) {
        peer_send(&caller, GET("/"));
        for (int turn = 1; !peer_receive(&caller) && !caller.size; turn++) {
            assert_ok(oklo_loop_step(loop, 0));
            test_advance_clock(turn % 20 ? 0 : 5 * OKLO_MILLISECOND);
        }
        reply_expect(&caller, 200, "hello");
    }
}

TEST(a_backend_that_returns_gets_traffic_again) {
    int counts[3] = {0};
    char texts[3][OKLO_ADDRESS_TEXT_SIZE];
    const char *addresses[3];
    oklo_http_server *backend = NULL;
    test_freeze_clock();
    for (size_t i = 0; i < 3; i++) {
        backend = open_backend(0, &counts[i]);
        addresses[i] = oklo_address_format(oklo_http_server_address(backend), texts[i]);
    }
    uint16_t port = oklo_address_port(oklo_http_server_address(backend));
    start_with(addresses, 3);
    get_many(30);
    oklo_http_server_close(backend, 0, NULL, NULL);
    get_many(100);
    uint64_t failures = oklo_pool_usage_of(oklo_http_client_pool(client)).connect_failures;
    ck_assert(failures >= 1 && failures <= 5);

    counts[2] = 0;
    open_backend(port, &counts[2]);
    test_pass_seconds(10);
    get_many(100);
    ck_assert_int_gt(counts[2], 0);
    finish();
}

/* ---- Streams ---- */

TEST(events_pass_at_once_outlast_the_deadline_and_show_a_cut) {
    start();
    int peer = forward(GET("/"));
    test_peer_send(peer, OK_CHUNKED);
    ck_assert_int_eq(reply_read_head(&caller).status, 200);
    for (int i = 0; i < 3; i++) {
        test_pass_seconds(15);
        test_peer_send(peer, "1\r\na\r\n");
        peer_expect(&caller, "1\r\na\r\n");
    }
    test_peer_close(peer);
    peer_await_end(&caller);
    ck_assert_uint_eq(caller.size, 0);
    finish();
}

TEST(an_early_refusal_reaches_a_client_that_is_still_sending) {
    start();
    int peer = forward(HEAD_OF("POST /", "Content-Length: 100000000\r\n"));
    peer_flood(&caller, pattern_bytes(65536), 65536, 100000000);
    test_peer_send(peer, "HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno");
    reply_expect(&caller, 413, "no");
    finish();
}

static const char *const acceptances[] = {EMPTY_OK, "HTTP/1.1 204 \r\n\r\n", OK_HELLO};

TEST_EACH(an_early_2xx_passes_at_once_and_the_upload_goes_on, 0, 2 * COUNT(acceptances)) {
    start();
    int peer = forward(HEAD_OF("POST /", "Content-Length: 4\r\n") "ab");
    test_peer_read(peer, "ab");
    test_peer_send(peer, "%s", acceptances[_i / 2]);
    reply_expect(&caller, _i / 2 == 1 ? 204 : 200, _i / 2 == 2 ? "hello" : "");
    if (_i % 2) { /* The only way left to tell the client is to close. */
        test_peer_reset(peer);
        peer_await_end(&caller);
    } else {
        peer_send(&caller, "cd" GET("/next"));
        assert_contains(test_peer_read_head(peer), "cdGET /next");
    }
    finish();
}

TEST(a_whole_refusal_is_passed_on_though_a_reset_follows) {
    start();
    int peer = forward(HEAD_OF("POST /", "Content-Length: 4\r\n") "ab");
    test_peer_put(peer, "HTTP/1.1 413 No\r\nContent-Length: 2\r\n\r\nno");
    test_peer_reset(peer);
    reply_expect(&caller, 413, "no");
    finish();
}

TEST_EACH(a_side_that_does_not_read_holds_the_other_back, 0, 2) {
    enum { PIECE = 65536, LENGTH = 1000000000 };
    start();
    int peer = forward(_i ? GET("/") : HEAD_OF("PUT /", "Content-Length: 1000000000\r\n"));
    raw_peer backend;
    peer_adopt(&backend, dup(peer));
    if (_i)
        peer_send(&backend, "HTTP/1.1 200 OK\r\nContent-Length: 1000000000\r\n\r\n");
    size_t sent = peer_flood(_i ? &backend : &caller, pattern_bytes(PIECE), PIECE, LENGTH);
    ck_assert_uint_lt(sent, LENGTH / 10);
    raw_peer *receiver = _i ? &caller : &backend;
    receiver->discards = true;
    while (receiver->received < sent)
        peer_turn(receiver);
    ck_assert_uint_lt(allocations.peak_bytes, 1024 * 1024);
    peer_close(&backend);
    finish();
}

/* ---- Every way to end, at every stage ---- */

enum { STAGES = 7 };
enum { RESET, TIME_OUT, CLOSE_SERVER, END_CLIENT, TEAR_DOWN, ENDINGS };

static int fillers[NETWORK_MAX_FILLERS], filler_count;

static void reach_stage(int stage) {
    if (stage == 0) {
        ck_assert_int_eq(listen(origin.fd, 1), 0);
        filler_count = network_fill_backlog(origin.fd, fillers);
    }
    peer_send(&caller, stage < 4 ? GET("/") : HEAD_OF("PUT /", CHUNKED) "1\r\na\r\n");
    if (stage == 0) {
        run_until(oklo_pool_usage_of(oklo_http_client_pool(client)).connecting);
        return;
    }
    int peer = test_take_request(); /* At 1 and 4, awaiting the head. */
    if (stage == 2)                 /* Awaiting a small body. */
        test_peer_send(peer, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhe");
    if (stage == 3) { /* Between attempts. */
        test_freeze_clock();
        test_peer_reset(peer);
    }
    if (stage >= 5) /* Streaming both ways, and at 6 with both sides full. */
        test_peer_send(peer, OK_CHUNKED "1\r\na\r\n");
    if (stage == 6) {
        peer_send(&caller, "fffffff\r\n");
        peer_flood(&caller, pattern_bytes(65536), 65536, 0xfffffff);
    }
    test_settle();
}

TEST_EACH(it_can_end_anywhere, 0, STAGES *ENDINGS) {
    int ending = _i % ENDINGS;
    start();
    reach_stage(_i / ENDINGS);
    if (ending == RESET)
        peer_reset(&caller);
    if (ending == CLOSE_SERVER)
        oklo_http_server_close(test_server, 0, NULL, NULL);
    if (ending == END_CLIENT)
        oklo_http_client_destroy(client);
    if (ending != CLOSE_SERVER && ending != TEAR_DOWN)
        oklo_http_server_close(test_server, OKLO_NEVER, NULL, NULL);
    /* Only a peer that is not being read from takes a timeout to notice. */
    bool takes_time =
        ending == TIME_OUT || ending == END_CLIENT || (ending == RESET && _i / ENDINGS == 6);
    while (ending != TEAR_DOWN && oklo_loop_is_alive(loop))
        test_pass_seconds(takes_time ? 7 : 0);
    if (ending == TIME_OUT && _i / ENDINGS < 5)
        reply_expect(&caller, 504, NULL);
    if (ending == END_CLIENT && _i / ENDINGS < 5)
        reply_expect(&caller, 503, NULL);
    test_destroy_loop();
    if (ending != RESET)
        peer_close(&caller);
    while (filler_count)
        close(fillers[--filler_count]);
    test_origins_close();
}

/* ---- Memory ---- */

static int try_start_over_a_server(void) {
    static char address[OKLO_ADDRESS_TEXT_SIZE];
    oklo_service *stack;
    int error = server_try_start(NULL);
    if (error)
        return error;
    const char *backend = oklo_address_format(oklo_http_server_address(test_server), address);
    error = test_stack_create(&stack, &backend, 1, OKLO_NEVER);
    error = error ? error : oklo_http_server_create(&test_server, loop, NULL);
    return error ? error : oklo_http_route_proxy(test_server, "/*", stack);
}

static size_t body_size;

/* The client must get the right answer, an error or a close, and nothing may be left waiting. */
static void echo_once(void) {
    if (try_start_over_a_server())
        return;
    server_connect(&caller);
    peer_send(&caller, body_size == 2 ? HEAD_OF("PUT /echo", "Content-Length: 2\r\n"
                                                             "Connection: close\r\n") "ab"
                                      : HEAD_OF("PUT /echo", "Content-Length: 100000\r\n"
                                                             "Connection: close\r\n"));
    if (body_size > 2)
        peer_send_bytes(&caller, pattern_bytes(body_size), body_size);
    peer_await_end(&caller);
    const char *body = caller.size ? strstr(caller.data, "\r\n\r\n") : NULL;
    if (body && strncmp(caller.data, "HTTP/1.1 200", 12) == 0) {
        size_t size = caller.size - (size_t)(body + 4 - caller.data);
        ck_assert(size == body_size || allocations.failed);
        ck_assert(memcmp(body + 4, body_size == 2 ? "ab" : pattern_bytes(size), size) == 0);
    } else {
        ck_assert(allocations.failed);
    }
    peer_close(&caller);
}

TEST_EACH(any_allocation_may_fail, 0, 2) {
    body_size = _i ? 100000 : 2;
    test_fail_each_allocation(echo_once);
}

TEST(a_warm_request_allocates_nothing_outside_the_filters) {
    test_keep_spares();
    oklo_service *endpoint;
    test_client_open((oklo_http_client_options){0});
    assert_ok(oklo_http_endpoint_create(&endpoint, client, origin.authority));
    server_start(&caller, NULL);
    assert_ok(oklo_http_route_proxy(test_server, "/*", endpoint));
    int peer = forward(GET("/a"));
    size_t made = 0;
    for (int i = 0; i < 5; i++) {
        made = i == 2 ? allocations.made : made;
        test_peer_send(peer, OK_HELLO);
        reply_expect(&caller, 200, "hello");
        peer_send(&caller, GET("/a"));
        test_peer_read_head(peer);
    }
    ck_assert_uint_eq(allocations.made, made);
    finish();
}
