/* What a newcomer's handler does: each of these either works or is refused. */
#include "../../support/http/server_fixture.h"

static raw_peer client;

static oklo_http_request *park(const char *text) {
    server_start(&client, NULL);
    return server_await_parked(&client, text);
}

/* ---- Answering twice ---- */

static void refuse(oklo_http_observer *observer, oklo_http_request *request) {
    (void)observer;
    if (oklo_http_fields_get(request->head->fields, "Stranger").data)
        assert_ok(oklo_http_respond_text(request, 401, NULL));
}

TEST(a_request_that_an_observer_answers_skips_its_handler) {
    static oklo_http_observer observer = {.on_request = refuse};
    static const char *const texts[] = {
        HEAD_OF("GET /park", "Stranger: 1\r\n"), HEAD_OF("GET /nowhere", "Stranger: 1\r\n"),
        HEAD_OF("PUT /park", "Stranger: 1\r\nContent-Length: 2\r\n") "ab",
        HEAD_OF("PUT /stream", "Stranger: 1\r\n" CHUNKED) "2\r\nab\r\n0\r\n\r\n"};
    assert_ok(server_try_start(NULL));
    oklo_http_server_observe(test_server, &observer);
    server_connect(&client);
    for (size_t i = 0; i < COUNT(texts); i++) {
        peer_send(&client, texts[i]);
        reply_expect(&client, 401, NULL);
        server_expect_alive(&client);
    }
    ck_assert_ptr_null(parked.request);
    peer_close(&client);
}

static void forget_to_return(oklo_http_request *request, void *context) {
    (void)context;
    assert_ok(oklo_http_begin(request, 403, NULL, OKLO_HTTP_UNKNOWN_LENGTH));
    assert_ok(oklo_http_end(request));
    assert_error(oklo_http_add_field(request, "A", "1"), -EINVAL);
    assert_error(oklo_http_write(request, "secret", 6), -EINVAL);
    assert_error(oklo_http_end(request), -EINVAL);
    assert_error(oklo_http_respond_text(request, 200, "secret"), -EINVAL);
}

TEST(a_handler_that_goes_on_after_its_answer_sends_nothing_more) {
    server_start(&client, NULL);
    assert_ok(oklo_http_route(test_server, "GET", "/twice", forget_to_return, NULL));
    peer_send(&client, GET("/twice"));
    reply_expect(&client, 403, "");
    server_expect_alive(&client);
    peer_close(&client);
}

/* ---- Deadlines ---- */

static void expire_in_a_second(oklo_http_request *request) {
    oklo_http_set_deadline(request, oklo_loop_now(loop) + OKLO_SECOND);
}

TEST(a_result_that_misses_its_deadline_reaches_no_one) {
    test_freeze_clock();
    test_keep_spares();
    oklo_http_request *late = park(GET("/park"));
    expire_in_a_second(late);
    pass_time(OKLO_SECOND / 2);
    peer_expect_silence(&client);
    pass_time(OKLO_SECOND);
    reply_expect_last(&client, 504);
    ck_assert_int_eq(parked.aborts, 1);
    assert_error(parked.reason, OKLO_EDEADLINE);
    peer_close(&client);

    server_connect(&client);
    oklo_http_request *next = server_await_parked(&client, GET("/park"));
    expire_in_a_second(late);
    assert_error(oklo_http_respond_text(late, 200, "another's"), -EPIPE);
    assert_ok(oklo_http_respond_text(next, 200, "mine"));
    reply_expect(&client, 200, "mine");
    peer_close(&client);
}

TEST(a_deadline_ends_with_its_request) {
    test_freeze_clock();
    test_keep_spares();
    oklo_http_request *request = park(GET("/park"));
    expire_in_a_second(request);
    assert_ok(oklo_http_respond_text(request, 200, NULL));
    reply_expect(&client, 200, NULL);
    server_await_parked(&client, GET("/park"));
    pass_time(2 * OKLO_SECOND);
    peer_expect_silence(&client);
    ck_assert_int_eq(parked.aborts, 0);
    peer_close(&client);
}

TEST(a_deadline_cuts_short_a_response_that_has_begun) {
    test_freeze_clock();
    oklo_http_request *request = park(GET("/park"));
    expire_in_a_second(request);
    assert_ok(oklo_http_begin(request, 200, NULL, 1));
    reply_read_head(&client);
    pass_time(2 * OKLO_SECOND);
    peer_expect_end(&client);
    assert_error(oklo_http_end(request), -EPIPE);
    peer_close(&client);
}

TEST(a_silent_response_keeps_a_client_that_waits_and_notices_one_that_has_gone) {
    test_freeze_clock();
    oklo_http_request *request = park(GET("/park"));
    assert_ok(oklo_http_begin(request, 200, NULL, OKLO_HTTP_UNKNOWN_LENGTH));
    reply_read_head(&client);
    peer_shutdown(&client);
    pass_time(600 * OKLO_SECOND);
    peer_expect_silence(&client);
    ck_assert_int_eq(parked.aborts, 0);
    peer_reset(&client);
    pass_time(40 * OKLO_SECOND);
    ck_assert_int_eq(parked.aborts, 1);
    assert_error(oklo_http_end(request), -EPIPE);
}

/* ---- Fields ---- */

TEST(a_field_that_must_be_single_replaces_the_one_before) {
    oklo_http_request *request = park(GET("/park"));
    assert_ok(oklo_http_add_field(request, "Location", "/old"));
    assert_ok(oklo_http_add_field(request, "Set-Cookie", "a=1"));
    assert_ok(oklo_http_add_field(request, "content-type", "text/html"));
    assert_ok(oklo_http_add_field(request, "LOCATION", "/new"));
    assert_ok(oklo_http_add_field(request, "Set-Cookie", "b=2"));
    assert_ok(oklo_http_respond_text(request, 302, ""));
    server_reply reply = reply_expect(&client, 302, "");
    ck_assert_str_eq(strstr(reply.head, "GMT"),
                     "GMT\r\nSet-Cookie: a=1\r\ncontent-type: text/html\r\nLOCATION: /new\r\n"
                     "Set-Cookie: b=2\r\nContent-Length: 0\r\n\r\n");
    peer_send(&client, GET("/"));
    reply = reply_expect(&client, 200, "hello");
    ck_assert(reply_has(&reply, "Content-Type: text/plain"));
    peer_close(&client);
}

TEST(a_field_that_comes_after_a_sized_head_is_refused) {
    oklo_http_request *request = park(GET("/park"));
    assert_ok(oklo_http_begin(request, 200, NULL, 0));
    assert_error(oklo_http_add_field(request, "Set-Cookie", "a=1"), -EINVAL);
    assert_ok(oklo_http_end(request));
    reply_expect(&client, 200, "");
    peer_close(&client);
}

/* ---- Bodies ---- */

static void listen_for_body(oklo_http_request *request, void *context) {
    server_park(request, context);
    oklo_http_set_events(request, &parked_body_events, NULL);
}

TEST_EACH(the_body_events_come_once_on_a_route_that_does_not_stream, 0, 2) {
    server_start(&client, NULL);
    assert_ok(
        oklo_http_route(test_server, "PUT", "/whole", _i ? listen_for_body : server_park, NULL));
    oklo_http_request *request =
        server_await_parked(&client, HEAD_OF("PUT /whole", "Content-Length: 3\r\n") "abc");
    for (int i = 0; i < 2; i++) {
        oklo_http_set_events(request, &parked_body_events, NULL);
        test_settle();
        ck_assert_str_eq(parked.body, "abc");
        ck_assert_int_eq(parked.body_ends, 1);
    }
    assert_ok(oklo_http_respond_text(request, 200, NULL));
    reply_expect(&client, 200, NULL);
    server_expect_alive(&client);
    peer_close(&client);
}

enum { UPLOAD_SIZE = 4000000 };
#define UPLOAD "Content-Length: 4000000\r\n"

TEST_EACH(a_handler_that_answers_early_still_gets_the_whole_upload, 0, 2) {
    oklo_http_request *request = park(_i ? HEAD_OF("PUT /stream", UPLOAD "Connection: close\r\n")
                                         : HEAD_OF("PUT /stream", UPLOAD));
    oklo_http_set_events(request, &parked_body_events, NULL);
    assert_ok(oklo_http_begin(request, 202, NULL, 2));
    assert_ok(oklo_http_write(request, "ok", 2));
    reply_expect(&client, 202, "ok");
    peer_send_bytes(&client, pattern_bytes(UPLOAD_SIZE), UPLOAD_SIZE);
    run_until(parked.body_ends);
    ck_assert_uint_eq(parked.body_size, UPLOAD_SIZE);
    assert_ok(oklo_http_end(request));
    peer_close(&client);
}

/* The server's own refusal, and then a handler's. */
TEST_EACH(an_early_refusal_outlasts_a_slow_upload_for_a_minute, 0, 2) {
    test_freeze_clock();
    server_start(&client, NULL);
    server_expect_alive(&client);
    int descriptors = test_open_descriptors();
    if (_i)
        oklo_http_respond_text(server_await_parked(&client, HEAD_OF("PUT /stream", UPLOAD)), 413,
                               NULL);
    else
        peer_send(&client, HEAD_OF("PUT /echo", UPLOAD));
    for (int i = 0; i < 25; i++) {
        ck_assert_uint_eq(peer_offer(&client, GET("/"), sizeof GET("/")), sizeof GET("/"));
        test_settle();
        pass_time(2 * OKLO_SECOND);
    }
    ck_assert_int_eq(test_open_descriptors(), descriptors);
    reply_expect_last(&client, 413);
    pass_time(11 * OKLO_SECOND);
    ck_assert_int_eq(test_open_descriptors(), descriptors - 1);
    peer_close(&client);
}
