/* Answering from a handler with a file. */
#include "../../support/http/site.h"

#include <oklo/http/guard.h>
#include <stdio.h>
#include <unistd.h>

enum { LARGE = 32 * 1024 * 1024 }; /* More than sockets hold. */

static raw_peer client;
static int result;

static void download(oklo_http_request *request, void *options) {
    char path[64];
    ck_assert_int_gt(oklo_http_parameter(request, "name", path, sizeof path), 0);
    oklo_http_add_field(request, "Content-Disposition", "attachment");
    oklo_http_add_field(request, "ETag", "\"own\"");
    result = oklo_http_respond_file(request, path, options);
}

static void make_files(void) {
    site_enter();
    site_write_text("root/a.txt", "text");
    site_write_text("root/a.txt.gz", "packed");
    site_write_text("outside", "outside");
    site_write_text("large", "");
    assert_ok(truncate("large", LARGE));
}

static void start(oklo_http_files_options *options) {
    make_files();
    server_start(&client, NULL);
    assert_ok(oklo_http_route(test_server, NULL, "/files/:name", download, options));
}

TEST(the_file_has_ranges_validators_and_the_fields_of_the_handler) {
    char fields[128];
    start(NULL);
    site_ask(&client, "GET", "root%2Fa.txt", "Range: bytes=1-\r\nAccept-Encoding: gzip\r\n");
    server_reply reply = reply_expect(&client, 206, "ext");
    assert_ok(result);
    ck_assert_str_eq(site_field(&reply, "Content-Disposition"), "attachment");
    ck_assert_str_eq(site_field(&reply, "Content-Type"), "text/plain; charset=utf-8");
    ck_assert(reply_has(&reply, "Last-Modified") && !reply_has(&reply, "own"));
    snprintf(fields, sizeof fields, "If-None-Match: %s\r\n", site_field(&reply, "ETag"));
    site_ask(&client, "GET", "root%2Fa.txt", fields);
    reply_expect(&client, 304, "");
    site_ask(&client, "POST", "root%2Fa.txt", fields);
    reply_expect(&client, 200, "text");
    site_expect(&client, "absent", 404, NULL);
    assert_error(result, -ENOENT);
    site_expect(&client, "root", 404, NULL);
    assert_error(result, -EISDIR);
    peer_close(&client);
}

TEST_EACH(a_root_or_a_table_confines_the_path_and_offers_siblings, 0, 2) {
    static const oklo_http_asset assets[] = {{"a.txt", "text", 4}, {"a.txt.gz", "packed", 6}, {0}};
    oklo_http_files_options options = {.root = _i ? NULL : "root", .assets = _i ? assets : NULL};
    start(&options);
    site_ask(&client, "GET", "a.txt", "Accept-Encoding: gzip\r\n");
    reply_expect(&client, 200, "packed");
    static const char *const paths[] = {"../outside", "/a.txt", "./a.txt", ""};
    for (size_t i = 0; i < COUNT(paths); i++) {
        oklo_http_request *request = server_await_parked(&client, GET("/park"));
        ck_assert_int_lt(oklo_http_respond_file(request, paths[i], &options), 0);
        reply_expect(&client, 404, NULL);
    }
    peer_close(&client);
}

TEST_EACH(a_later_answer_ends_the_deadline_and_the_events, 0, 2) {
    const bool client_leaves = _i;
    start(NULL);
    test_freeze_clock();
    oklo_http_request *request = server_await_parked(&client, GET("/park"));
    oklo_http_set_deadline(request, oklo_loop_now(loop) + OKLO_SECOND);
    assert_ok(oklo_http_add_field(request, "Content-Type", "text/own"));
    int before = test_open_descriptors();
    assert_ok(oklo_http_respond_file(request, "large", NULL));
    test_advance_clock(2 * OKLO_SECOND);
    server_reply reply = reply_read_head(&client);
    ck_assert_str_eq(site_field(&reply, "Content-Type"), "text/own");
    if (!client_leaves)
        peer_await(&client, LARGE);
    peer_reset(&client);
    run_until(test_open_descriptors() == before - 2);
    ck_assert_int_eq(parked.aborts + parked.drains, 0);
}

TEST_EACH(an_answer_for_a_client_that_has_gone_is_harmless, 0, 2) {
    start(NULL);
    oklo_http_request *request = server_await_parked(&client, GET("/park"));
    peer_reset(&client);
    run_until(parked.aborts);
    assert_error(oklo_http_respond_file(request, _i ? "large" : "outside", NULL), -EPIPE);
}

static void answer_and_pass(oklo_http_request *request, void *context) {
    (void)context;
    assert_ok(oklo_http_respond_file(request, "large", NULL));
    result = oklo_http_pass(request);
}

TEST(a_guard_that_has_answered_with_a_large_file_cannot_pass) {
    start(NULL);
    assert_ok(oklo_http_guard(test_server, "/*", answer_and_pass, NULL));
    site_ask(&client, "GET", "outside", "");
    ck_assert_int_eq(reply_read_head(&client).status, 200);
    assert_error(result, -EINVAL);
    peer_await(&client, LARGE);
    peer_close(&client);
}

static void download_one(void) {
    if (server_try_start(NULL) || oklo_http_route(test_server, NULL, "/:name", download, NULL))
        return;
    server_connect(&client);
    peer_send(&client, GET("/outside") HEAD_OF("GET /large", "Range: bytes=0-99999\r\n"));
    peer_shutdown(&client);
    peer_await_end(&client);
    if (!allocations.failed) {
        reply_expect(&client, 200, "outside");
        ck_assert_uint_eq(reply_read(&client).body_size, 100000);
    }
    peer_close(&client);
}

TEST(any_allocation_may_fail) {
    make_files();
    test_fail_each_allocation(download_one);
}
