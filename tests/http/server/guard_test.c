/* Guards: their order, what they may do, deciding later, and misuse. */
#include "../../../http/server/extension_private.h"
#include "../../support/http/proxying.h"
#include "../../support/http/site.h"

#include <oklo/http/guard.h>

#define UPLOAD(path) HEAD_OF("PUT " path, "Content-Length: 2\r\nExpect: 100-continue\r\n")

static raw_peer caller;
static char order[16];

static void note(oklo_http_request *request, void *letter) {
    strncat(order, letter, sizeof order - strlen(order) - 1);
    oklo_http_add_field(request, "X-Guard", letter);
    size_t before = strlen(order);
    oklo_http_pass(request);
    ck_assert_uint_eq(strlen(order), before);
}

static void deny(oklo_http_request *request, void *context) {
    (void)context;
    oklo_http_respond_text(request, 401, NULL);
}

static void start(const char *pattern, oklo_http_handler *guard, void *context) {
    test_freeze_clock();
    server_start(&caller, &(oklo_http_server_options){.max_body = 100});
    assert_ok(oklo_http_guard(test_server, pattern, guard, context));
}

TEST(guards_that_match_run_in_the_order_of_adding) {
    start("/echo", note, "a");
    assert_ok(oklo_http_guard(test_server, "/other/*", note, "b"));
    assert_ok(oklo_http_guard(test_server, "/*", note, "c"));
    assert_ok(oklo_http_guard(test_server, "/:name", note, "d"));
    peer_send(&caller, HEAD_OF("PUT /echo", "Content-Length: 2\r\n") "hi" GET("/"));
    server_reply reply = reply_expect(&caller, 200, "hi");
    ck_assert(reply_has(&reply, "X-Guard: a\r\nX-Guard: c\r\nX-Guard: d\r\n"));
    reply_expect(&caller, 200, "hello");
    ck_assert_str_eq(order, "acdc");
    peer_close(&caller);
}

static const char *const refused[] = {GET("/api/real"),
                                      GET("/api/none"),
                                      GET("/api"),
                                      GET("http://test/api/real"),
                                      HEAD_OF("OPTIONS /api/real", ""),
                                      HEAD_OF("PUT /api/real", "Content-Length: 2\r\n") "hi"};

TEST_EACH(an_answer_hides_the_routes_and_keeps_the_connection, 0, COUNT(refused)) {
    start("/api/*", deny, NULL);
    assert_ok(oklo_http_guard(test_server, "/api/*", note, "a"));
    assert_ok(oklo_http_route(test_server, "GET", "/api/real", server_park, NULL));
    peer_send(&caller, refused[_i]);
    server_reply reply = reply_expect(&caller, 401, NULL);
    ck_assert(!reply_has(&reply, "Allow"));
    ck_assert_str_eq(order, "");
    server_expect_alive(&caller);
    peer_close(&caller);
}

TEST(a_target_that_is_no_path_meets_the_guard_of_everything) {
    start("/*", deny, NULL);
    peer_send(&caller, HEAD_OF("OPTIONS *", "") HEAD_OF("CONNECT test:1", ""));
    reply_expect(&caller, 401, NULL);
    reply_expect_last(&caller, 401);
    peer_close(&caller);
}

TEST(a_refused_upload_is_never_invited) {
    start("/echo", deny, NULL);
    peer_send(&caller, UPLOAD("/echo"));
    reply_expect_last(&caller, 401);
    peer_close(&caller);
}

TEST(the_body_and_the_next_request_wait_for_a_decision) {
    start("/echo", server_park, NULL);
    assert_ok(oklo_http_guard(test_server, "/*", note, "a"));
    oklo_http_request *request = server_await_parked(&caller, UPLOAD("/echo") "hi" GET("/"));
    peer_expect_silence(&caller);
    ck_assert_uint_eq(request->bytes_received, 0);
    assert_ok(oklo_http_pass(request));
    ck_assert_str_eq(order, "");
    peer_expect(&caller, "HTTP/1.1 100 Continue\r\n\r\n");
    reply_expect(&caller, 200, "hi");
    reply_expect(&caller, 200, "hello");
    ck_assert_str_eq(order, "aa");
    peer_close(&caller);
}

TEST(a_streaming_route_gets_the_whole_body_after_a_late_pass) {
    start("/stream", server_park, NULL);
    oklo_http_request *request =
        server_await_parked(&caller, HEAD_OF("PUT /stream", CHUNKED) "2\r\nhi\r\n0\r\n\r\n");
    oklo_http_pause(request);
    parked.request = NULL;
    assert_ok(oklo_http_pass(request));
    run_until(parked.request);
    oklo_http_set_events(request, &parked_body_events, NULL);
    run_until(parked.body_ends);
    ck_assert_str_eq(parked.body, "hi");
    assert_ok(oklo_http_respond_text(request, 200, NULL));
    peer_close(&caller);
}

static void name_user(oklo_http_request *request, void *name) {
    request->user = name;
    oklo_http_pass(request);
}

static void greet(oklo_http_request *request, void *context) {
    (void)context;
    oklo_http_respond_text(request, 200, request->user ? request->user : "nobody");
}

TEST(the_user_reaches_the_handler_and_no_later_request) {
    test_keep_spares();
    start("/who/me", name_user, "ann");
    assert_ok(oklo_http_route(test_server, "GET", "/who/*", greet, NULL));
    peer_send(&caller, GET("/who/me") GET("/who/else"));
    reply_expect(&caller, 200, "ann");
    reply_expect(&caller, 200, "nobody");
    peer_close(&caller);
}

/* ---- Added fields ---- */

static void add_fields(oklo_http_request *request, void *context) {
    (void)context;
    oklo_http_add_field(request, "Server", "guard");
    oklo_http_add_field(request, "Access-Control-Allow-Origin", "a");
    oklo_http_pass(request);
}

static void give_up(oklo_http_request *request, void *context) {
    (void)context;
    oklo_http_add_field(request, "Server", "handler");
    oklo_http_add_field(request, "X-Handler", "1");
    oklo_http_abort(request);
}

static void upgrade(oklo_http_request *request, void *context) {
    static const oklo_stream_handler handler;
    oklo_stream *stream;
    assert_ok(oklo_http_upgrade(request, "x", &handler, context, &stream));
}

static const struct {
    const char *request;
    int status;
} outcomes[] = {{GET("/none"), 404},
                {HEAD_OF("PUT /abort", ""), 405},
                {GET("/abort"), 500},
                {GET("/a/../b"), 400},
                {HEAD_OF("PUT /echo", "Content-Length: 101\r\n"), 413},
                {HEAD_OF("PUT /echo", CHUNKED) "x\r\n", 400},
                {HEAD_OF("GET /up", "Connection: upgrade\r\nUpgrade: x\r\n"), 101}};

TEST_EACH(a_guards_fields_stay_on_any_response, 0, COUNT(outcomes)) {
    start("/*", add_fields, NULL);
    assert_ok(oklo_http_route(test_server, "GET", "/abort", give_up, NULL));
    assert_ok(oklo_http_route(test_server, "GET", "/up", upgrade, NULL));
    peer_send(&caller, outcomes[_i].request);
    server_reply reply = reply_read_head(&caller);
    ck_assert_int_eq(reply.status, outcomes[_i].status);
    ck_assert(reply_has(&reply, "\r\nAccess-Control-Allow-Origin: a\r\n"));
    ck_assert(!reply_has(&reply, "andler"));
    peer_close(&caller);
}

TEST(a_guard_covers_files_and_its_fields_stay_on_them) {
    site_enter();
    site_write_text("root/open", "a");
    site_write_text("root/docs/index.html", "b");
    site_serve(&caller, (oklo_http_files_options){0});
    assert_ok(oklo_http_guard(test_server, "/*", note, "a"));
    assert_ok(oklo_http_guard(test_server, "/files/docs/index.html", deny, NULL));
    server_reply reply = site_expect(&caller, "open", 200, "a");
    ck_assert(reply_has(&reply, "X-Guard: a"));
    site_expect(&caller, "docs/", 401, NULL);
    peer_close(&caller);
}

TEST(a_late_pass_reaches_a_proxy_and_the_fields_stay_on_its_reply) {
    oklo_service *stack;
    start("/*", note, "a");
    origin = test_origin_open();
    assert_ok(test_stack_create(&stack, &(const char *){origin.authority}, 1, OKLO_SECOND));
    assert_ok(oklo_http_route_proxy(test_server, "/far/*", stack));
    assert_ok(oklo_http_guard(test_server, "/far/*", server_park, NULL));
    assert_ok(oklo_http_pass(server_await_parked(&caller, GET("/far/x"))));
    test_peer_send(test_take_request(), "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi");
    server_reply reply = reply_expect(&caller, 200, "hi");
    ck_assert(reply_has(&reply, "X-Guard: a"));
    peer_close(&caller);
    test_origins_close();
}

/* ---- Failure while a guard decides ---- */

TEST(a_pass_after_the_client_has_gone_finishes_the_request) {
    start("/*", server_park, NULL);
    assert_ok(oklo_http_guard(test_server, "/*", note, "a"));
    oklo_http_request *request = server_await_parked(&caller, GET("/"));
    peer_reset(&caller);
    run_until(parked.aborts);
    size_t before = allocations.live;
    assert_error(oklo_http_pass(request), -EPIPE);
    ck_assert_uint_lt(allocations.live, before);
    test_settle();
    ck_assert_str_eq(order, "");
}

TEST_EACH(a_deadline_holds_before_and_after_the_pass, 0, 2) {
    start("/*", note, "a");
    assert_ok(oklo_http_guard(test_server, "/*", server_park, NULL));
    oklo_http_request *request = server_await_parked(&caller, GET("/park"));
    oklo_http_set_deadline(request, oklo_loop_now(loop) + OKLO_SECOND);
    if (_i)
        assert_ok(oklo_http_pass(request));
    pass_time(2 * OKLO_SECOND);
    server_reply reply = reply_expect(&caller, 504, NULL);
    ck_assert(reply_has(&reply, "X-Guard: a"));
    ck_assert_int_eq(parked.aborts, 1);
    assert_error(_i ? oklo_http_respond_text(request, 200, NULL) : oklo_http_pass(request), -EPIPE);
    peer_close(&caller);
}

TEST(a_guard_can_lift_its_deadline) {
    start("/*", server_park, NULL);
    oklo_http_request *request = server_await_parked(&caller, GET("/park"));
    oklo_http_set_deadline(request, oklo_loop_now(loop) + OKLO_SECOND);
    oklo_http_set_deadline(request, OKLO_NEVER);
    assert_ok(oklo_http_pass(request));
    pass_time(2 * OKLO_SECOND);
    assert_ok(oklo_http_respond_text(request, 200, NULL));
    peer_close(&caller);
}

TEST_EACH(teardown_frees_a_request_that_is_held_or_just_passed, 0, 2) {
    start("/*", server_park, NULL);
    oklo_http_request *request = server_await_parked(&caller, GET("/"));
    if (_i)
        assert_ok(oklo_http_pass(request));
    test_destroy_loop();
    ck_assert_int_eq(parked.aborts, !_i);
    peer_close(&caller);
}

/* ---- Misuse ---- */

static void misuse(oklo_http_request *request, void *which) {
    switch (*(int *)which) {
    case 0:
        assert_ok(oklo_http_pass(request));
        break;
    case 1:
        oklo_http_respond_text(request, 401, NULL);
        break;
    default:
        assert_ok(oklo_http_pass(request));
        oklo_http_respond_text(request, 401, NULL);
    }
    assert_error(oklo_http_pass(request), -EINVAL);
}

TEST_EACH(a_guard_that_decides_twice_lets_nothing_through, 0, 3) {
    start("/park", misuse, &_i);
    peer_send(&caller, GET("/park"));
    reply_expect(&caller, _i ? 401 : 500, NULL);
    test_settle();
    ck_assert_ptr_null(parked.request);
    peer_close(&caller);
}

TEST(a_second_late_pass_lets_nothing_through) {
    start("/*", server_park, NULL);
    oklo_http_request *request = server_await_parked(&caller, GET("/"));
    assert_ok(oklo_http_pass(request));
    assert_error(oklo_http_pass(request), -EINVAL);
    reply_expect_last(&caller, 500);
    peer_close(&caller);
}

TEST_EACH(neither_a_handler_nor_a_guard_that_took_the_body_can_pass, 0, 2) {
    start("/echo", server_park, NULL);
    oklo_http_request *request = server_await_parked(&caller, _i ? GET("/echo") : GET("/park"));
    if (_i)
        oklo_http_set_events(request, &parked_body_events, NULL);
    assert_error(oklo_http_pass(request), -EINVAL);
    reply_expect_last(&caller, 500);
    ck_assert_int_eq(parked.aborts, 1);
    oklo_http_abort(request);
    peer_close(&caller);
}

TEST(bad_guards_are_refused) {
    start("/*", deny, NULL);
    assert_error(oklo_http_guard(test_server, "/api*", deny, NULL), -EINVAL);
    assert_error(oklo_http_guard(test_server, NULL, deny, NULL), -EINVAL);
    assert_error(oklo_http_guard(test_server, "/", NULL, NULL), -EINVAL);
    for (int i = 1; i < 64; i++)
        assert_ok(oklo_http_guard(test_server, "/", deny, NULL));
    assert_error(oklo_http_guard(test_server, "/", deny, NULL), -ENOSPC);
    peer_close(&caller);
}

/* ---- A route that answers for another path ---- */

static void stand_in(oklo_http_request *request, void *context) {
    if (!oklo_request_guard_as(request, oklo_slice_of("/secret")))
        greet(request, context);
}

TEST(the_guards_of_the_other_path_run_once_each) {
    start("/*", note, "a");
    assert_ok(oklo_http_guard(test_server, "/secret", note, "b"));
    assert_ok(oklo_http_guard(test_server, "/secret", name_user, "ann"));
    assert_ok(oklo_http_route(test_server, "GET", "/public", stand_in, NULL));
    peer_send(&caller, GET("/public"));
    reply_expect(&caller, 200, "ann");
    ck_assert_str_eq(order, "ab");
    assert_ok(oklo_http_guard(test_server, "/secret", deny, NULL));
    peer_send(&caller, GET("/public"));
    reply_expect(&caller, 401, NULL);
    peer_close(&caller);
}

static void pass_late(void) {
    parked = (parked_request){0};
    order[0] = '\0';
    if (server_try_start(NULL) || oklo_http_guard(test_server, "/*", note, "a") ||
        oklo_http_guard(test_server, "/*", server_park, NULL))
        return;
    server_connect(&caller);
    peer_send(&caller, HEAD_OF("PUT /echo", "Content-Length: 2\r\nConnection: close\r\n") "hi");
    while (!parked.request && !caller.ended)
        peer_turn(&caller);
    if (parked.request)
        oklo_http_pass(parked.request);
    peer_await_end(&caller);
    ck_assert(allocations.failed || strstr(caller.data, "\r\n\r\nhi"));
    peer_close(&caller);
}

TEST(any_allocation_may_fail) {
    test_fail_each_allocation(pass_late);
}
