/* Multipart forms on a real server: pausing, answering midway, and every way of ending. */
#include "../../support/http/server_fixture.h"

#include <oklo/http/multipart.h>
#include <oklo/http/sse.h>

#define POST(path, fields)                                                                         \
    HEAD_OF("POST " path, "Content-Type: multipart/form-data; boundary=b\r\n" fields)
#define PART(name) "--b\r\nContent-Disposition: form-data; name=" name "\r\n\r\n"
#define BODY PART("a") "1\r\n-x\r\n" PART("c") "2\r\n--b--"
#define WHOLE "<a>1\r\n-x;<c>2;"

static raw_peer client;

static struct upload {
    oklo_http_request *request;
    char text[256];
    uint64_t size;
    int events, ends, error;
    bool pauses, is_paused;
    int refuses_at; /* The number of an event. */
} upload;

static void note(oklo_http_request *request, oklo_slice text) {
    if (upload.is_paused || upload.ends ||
        (upload.refuses_at && upload.events >= upload.refuses_at))
        ck_abort_msg("an event came that should have been held back");
    if (upload.size + text.size < sizeof upload.text)
        memcpy(upload.text + upload.size, text.data, text.size);
    upload.size += text.size;
    upload.is_paused = upload.pauses;
    if (upload.pauses)
        oklo_http_pause(request);
    if (++upload.events == upload.refuses_at)
        oklo_http_respond_text(request, 403, NULL);
}

static void on_part(oklo_http_request *request, const oklo_multipart_part *part, void *context) {
    (void)context;
    note(request, oklo_slice_of(test_format("<%s>", part->name)));
}

static void on_data(oklo_http_request *request, oklo_slice piece, void *context) {
    (void)context;
    note(request, piece);
}

static void on_part_end(oklo_http_request *request, void *context) {
    (void)context;
    note(request, S(";"));
}

static void on_end(oklo_http_request *request, int error, void *context) {
    ck_assert_ptr_eq(context, &upload);
    ck_assert(error || !upload.is_paused);
    upload.ends++;
    upload.error = error;
    oklo_http_respond_text(request, error ? 400 : 200, error ? oklo_strerror(error) : upload.text);
}

static const oklo_multipart_handler handler = {
    .on_part = on_part, .on_data = on_data, .on_part_end = on_part_end, .on_end = on_end};

static void receive(oklo_http_request *request, void *context) {
    (void)context;
    upload.request = request;
    int error = oklo_http_read_multipart(request, &handler, &upload);
    if (error)
        oklo_http_respond_text(request, 415, oklo_strerror(error));
}

static void start(void) {
    upload = (struct upload){0};
    server_start(&client, NULL);
    assert_ok(oklo_http_route_stream(test_server, "POST", "/form", receive, NULL));
}

static const char *whole_request(bool chunked) {
    return chunked ? test_format(POST("/form", CHUNKED) "3\r\n%.3s\r\n%zx\r\n%s\r\n0\r\n\r\n", BODY,
                                 strlen(BODY) - 3, &BODY[3])
                   : test_format(POST("/form", "Content-Length: %zu\r\n") BODY, strlen(BODY));
}

static void resume(void) {
    if (upload.is_paused && !upload.ends) {
        upload.is_paused = false;
        oklo_http_resume(upload.request);
    }
}

static void resume_until_end(void) {
    while (!upload.ends) {
        peer_turn(&client);
        resume();
    }
}

TEST_EACH(a_form_is_the_same_however_it_is_split_framed_and_paused, 0, 4) {
    start();
    for (size_t cut = 0; cut < strlen(whole_request(_i & 1)); cut++) {
        upload = (struct upload){.pauses = _i & 2};
        peer_send_split(&client, oklo_slice_of(whole_request(_i & 1)), cut);
        resume_until_end();
        reply_expect(&client, 200, WHOLE);
        ck_assert_int_eq(upload.ends, 1);
    }
    peer_close(&client);
}

TEST(a_paused_form_outlasts_a_half_close) {
    start();
    upload.pauses = true;
    peer_send(&client, whole_request(false));
    peer_shutdown(&client);
    test_settle();
    ck_assert_str_eq(upload.text, "<a>");
    resume_until_end();
    reply_expect(&client, 200, WHOLE);
    peer_close(&client);
}

TEST_EACH(an_answer_from_any_callback_ends_the_form_and_keeps_the_connection, 1, 7) {
    start();
    for (size_t cut = 1; cut < strlen(whole_request(false)); cut++) {
        upload = (struct upload){.refuses_at = _i};
        peer_send_split(&client, oklo_slice_of(whole_request(false)), cut);
        reply_expect(&client, 403, NULL);
        assert_error(upload.error, -ECANCELED);
        ck_assert_int_eq(upload.ends, 1);
    }
    server_expect_alive(&client);
    peer_close(&client);
}

TEST(an_answer_between_turns_ends_a_paused_form) {
    start();
    upload.pauses = true;
    peer_send(&client, whole_request(true));
    run_until(upload.is_paused);
    assert_ok(oklo_http_respond_text(upload.request, 507, "full"));
    assert_error(upload.error, -ECANCELED);
    reply_expect(&client, 507, "full");
    server_expect_alive(&client);
    ck_assert_int_eq(upload.ends, 1);
    peer_close(&client);
}

TEST_EACH(a_form_that_is_cut_off_ends_once_with_the_reason, 0, 5) {
    static const int reasons[] = {OKLO_ETRUNCATED, -ECONNRESET, OKLO_EDEADLINE, -ECANCELED,
                                  -ECANCELED};
    start();
    peer_send(&client, POST("/form", "Content-Length: 999\r\n") PART("a") "1");
    run_until(upload.events == 2);
    if (_i == 0)
        peer_shutdown(&client);
    else if (_i == 1)
        peer_reset(&client);
    else if (_i == 2)
        oklo_http_set_deadline(upload.request, 0);
    else if (_i == 3)
        oklo_http_abort(upload.request);
    else
        test_destroy_loop();
    run_until(upload.ends);
    assert_error(upload.error, reasons[_i]);
    ck_assert_str_eq(upload.text, "<a>1");
    ck_assert_int_eq(upload.ends, 1);
    if (_i != 1)
        peer_close(&client);
}

TEST(a_bad_form_is_reported_and_keeps_the_connection) {
    start();
    peer_send(&client, POST("/form", "Content-Length: 0\r\n"));
    reply_expect(&client, 400, oklo_strerror(OKLO_ETRUNCATED));
    peer_send(&client, POST("/form", "Content-Length: 10\r\n") "--b\r\n\r\nabc");
    reply_expect(&client, 400, oklo_strerror(OKLO_EPART));
    peer_send(&client, HEAD_OF("POST /form", ""));
    reply_expect(&client, 415, oklo_strerror(OKLO_EBOUNDARY));
    ck_assert_int_eq(upload.ends, 2);
    peer_close(&client);
}

TEST(reading_may_begin_later_and_misuse_is_refused) {
    start();
    oklo_http_request *request = server_await_parked(&client, POST("/park", ""));
    assert_error(oklo_http_read_multipart(request, &handler, &upload), -EINVAL);
    oklo_http_respond_text(request, 200, NULL);
    reply_expect(&client, 200, NULL);

    request = server_await_parked(&client, POST("/stream", "Content-Length: 5\r\n") "--b--");
    assert_error(oklo_http_read_multipart(request, &(oklo_multipart_handler){0}, NULL), -EINVAL);
    assert_ok(oklo_http_read_multipart(request, &handler, &upload));
    assert_error(oklo_http_read_multipart(request, &handler, &upload), -EINVAL);
    ck_assert_int_eq(upload.ends, 0);
    reply_expect(&client, 200, "");

    request = server_await_parked(&client, POST("/stream", "Content-Length: 5\r\n"));
    peer_reset(&client);
    run_until(parked.aborts);
    assert_error(oklo_http_read_multipart(request, &handler, &upload), -EPIPE);
    oklo_http_abort(request);
}

TEST(a_large_file_comes_to_a_user_that_pauses_in_flat_memory) {
    enum { SIZE = 64 * 1024 * 1024, PIECE = 64 * 1024 };
    start();
    upload.pauses = true;
    size_t before = allocations.peak_bytes;
    peer_send(&client, test_format(POST("/form", "Content-Length: %zu\r\n") PART("a"),
                                   SIZE + strlen(PART("a") "\r\n--b--")));
    for (size_t sent = 0; sent < SIZE; resume()) {
        sent += peer_offer(&client, pattern_bytes(PIECE), PIECE - sent % PIECE);
        assert_ok(oklo_loop_step(loop, 0));
    }
    upload.pauses = false;
    resume();
    peer_send(&client, "\r\n--b--");
    reply_expect(&client, 200, NULL);
    ck_assert_uint_eq(upload.size, SIZE + strlen("<a>;"));
    ck_assert_uint_lt(allocations.peak_bytes - before, 512 * 1024);
    peer_close(&client);
}

static void upload_with_pauses(void) {
    upload = (struct upload){.pauses = true};
    if (server_try_start(NULL) ||
        oklo_http_route_stream(test_server, "POST", "/form", receive, NULL))
        return;
    server_connect(&client);
    peer_send(&client, whole_request(true));
    while (!client.size && !client.ended) {
        peer_turn(&client);
        resume();
    }
    if (!allocations.failed || (upload.ends && !upload.error))
        ck_assert_str_eq(upload.text, WHOLE);
    ck_assert_int_le(upload.ends, 1);
    peer_close(&client);
}

TEST(any_allocation_may_fail) {
    test_fail_each_allocation(upload_with_pauses);
}

static oklo_sse *progress;

static void answer_with_events(oklo_http_request *request, const oklo_multipart_part *part,
                               void *context) {
    on_part(request, part, context);
    assert_ok(oklo_sse_open(&progress, request, NULL));
}

/* A large file is such an answer too. The form goes on to a bad part, which must not disturb it. */
TEST(an_answer_that_takes_a_while_stops_the_form_at_once) {
    static const char body[] = PART("a") "1\r\n--b\r\n\r\n";
    oklo_multipart_handler answering = handler;
    answering.on_part = answer_with_events;
    start();
    oklo_http_request *request = server_await_parked(
        &client, test_format(POST("/stream", "Content-Length: %zu\r\n") "%s", strlen(body), body));
    assert_ok(oklo_http_read_multipart(request, &answering, &upload));
    run_until(progress);
    ck_assert_str_eq(upload.text, "<a>");
    oklo_sse_close(progress);
    reply_expect(&client, 200, ":\n");
    assert_error(upload.error, -ECANCELED);
    ck_assert_int_eq(upload.ends, 1);
    server_expect_alive(&client);
    peer_close(&client);
}
