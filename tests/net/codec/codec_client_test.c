#include "../../support/net/line_codec.h"
#include "../../support/net/raw_peer.h"
#include "../../support/net/watched_call.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BIG = 12 * 1024 * 1024 }; /* More than the kernel takes at once. */

static oklo_service *client;
static oklo_endpoint endpoint;
static raw_peer peer;
static watched_call calls[4];

static void start(oklo_codec_client_options options) {
    endpoint = peer_server_open();
    assert_ok(oklo_codec_client_create(&client, loop, &line_client_codec, &endpoint, &options));
}

static void start_pipelined(void) {
    start((oklo_codec_client_options){.max_pipeline = 2});
}

static void stop(void) {
    peer_close(&peer);
    peer_server_close();
}

static void call(size_t index, char *text) {
    watch_call(&calls[index], oklo_service_call(client, text, NULL));
}

static void expect_reply(size_t index, const char *text) {
    ck_assert_str_eq(await_call(&calls[index], 0), text);
    oklo_result_free(loop, &calls[index].result);
}

/* Leaves "a" and "b" sent, and "c" waiting for room. */
static void fill_pipeline(void) {
    call(0, "a");
    call(1, "b");
    call(2, "c");
    peer_accept(&peer);
    peer_expect(&peer, "a\nb\n");
    peer_expect_silence(&peer);
}

static void exchange(void) {
    peer_expect(&peer, "next\n");
    peer_send(&peer, "fine\n");
    expect_reply(3, "fine");
}

static void expect_new_connection(void) {
    call(3, "next");
    peer_close(&peer);
    peer_accept(&peer);
    exchange();
}

static char *long_line(char first, size_t size) {
    char *text = calloc(1, size + 1);
    memset(text, 'x', size);
    text[0] = first;
    return text;
}

/* ---- Calls ---- */

TEST(it_is_named_for_its_endpoint) {
    const char *names[][2] = {{"localhost", "localhost:7"},
                              {"127.0.0.1", "127.0.0.1:7"},
                              {"::1", "[::1]:7"},
                              {"unix:/a", "unix:/a"}};
    for (size_t i = 0; i < COUNT(names); i++) {
        endpoint = (oklo_endpoint){.host = names[i][0], .port = 7};
        assert_ok(oklo_codec_client_create(&client, loop, &line_client_codec, &endpoint, NULL));
        ck_assert_str_eq(client->name, names[i][1]);
    }
    endpoint.host = "localhost:7";
    assert_error(oklo_codec_client_create(&client, loop, &line_client_codec, &endpoint, NULL),
                 OKLO_EADDRESS);
}
END_TEST

TEST(a_pipeline_keeps_its_order_and_its_depth) {
    start_pipelined();
    fill_pipeline();
    peer_send(&peer, "A\nB");
    expect_reply(0, "A");
    peer_expect(&peer, "c\n");
    peer_send(&peer, "\nC\n");
    expect_reply(1, "B");
    expect_reply(2, "C");
    ck_assert(!peer_server_has_caller());
    stop();
}
END_TEST

TEST(serial_calls_each_take_a_connection_or_wait_for_one) {
    start((oklo_codec_client_options){.max_connections = 2});
    raw_peer first;
    call(0, "a");
    peer_accept(&first);
    call(1, "b");
    call(2, "c");
    peer_accept(&peer);
    peer_expect(&first, "a\n");
    peer_expect(&peer, "b\n");
    peer_expect_silence(&peer);
    peer_send(&peer, "B\n");
    expect_reply(1, "B");
    peer_expect(&peer, "c\n");
    peer_send(&peer, "C\n");
    peer_send(&first, "A\n");
    expect_reply(2, "C");
    expect_reply(0, "A");
    peer_close(&first);
    stop();
}
END_TEST

/* A transport that only counts writes. */
static int writes;

static int open_counter(const oklo_transport *transport, int fd, const char *host, void **session) {
    (void)transport, (void)host;
    *session = (void *)(intptr_t)fd;
    return 0;
}

static int succeed(void *session) {
    (void)session;
    return 0;
}

static ssize_t read_plainly(void *session, void *data, size_t size) {
    ssize_t count = read((int)(intptr_t)session, data, size);
    return count < 0 ? -errno : count;
}

static ssize_t count_write(void *session, const void *data, size_t size) {
    writes++;
    return write((int)(intptr_t)session, data, size);
}

static void close_counter(void *session) {
    (void)session;
}

TEST(calls_that_alternate_between_services_leave_in_one_send_each) {
    static const oklo_transport counter = {open_counter, succeed,       read_plainly, count_write,
                                           succeed,      close_counter, NULL};
    endpoint = peer_server_open();
    endpoint.transport = &counter;
    oklo_service *clients[2];
    raw_peer peers[2];
    for (size_t i = 0; i < 2; i++) {
        assert_ok(oklo_codec_client_create(&clients[i], loop, &line_client_codec, &endpoint,
                                           &(oklo_codec_client_options){.max_pipeline = 8}));
        ck_assert_ptr_nonnull(oklo_service_call(clients[i], "first", NULL));
        peer_accept(&peers[i]);
        peer_expect(&peers[i], "first\n");
    }
    writes = 0;
    for (size_t i = 0; i < 6; i++)
        ck_assert_ptr_nonnull(oklo_service_call(clients[i % 2], "x", NULL));
    for (size_t i = 0; i < 2; i++) {
        peer_expect(&peers[i], "x\nx\nx\n");
        peer_close(&peers[i]);
    }
    ck_assert_int_eq(writes, 2);
    peer_server_close();
}
END_TEST

TEST(an_idle_client_keeps_its_connection_but_not_the_loop) {
    test_keep_spares();
    start((oklo_codec_client_options){0});
    call(3, "next");
    peer_accept(&peer);
    exchange();
    assert_ok(oklo_loop_run(loop));
    call(3, "next");
    exchange();
    size_t made = allocations.made;
    call(3, "next");
    exchange();
    ck_assert_uint_eq(allocations.made - made, 1); /* The reply. */
    stop();
}
END_TEST

TEST(closing_lets_calls_finish_and_then_hangs_up) {
    start_pipelined();
    call(3, "next");
    oklo_service_close(client);
    peer_accept(&peer);
    exchange();
    peer_expect_end(&peer);
    stop();
}
END_TEST

TEST(a_shared_pool_passes_connections_between_clients) {
    oklo_pool *pool;
    assert_ok(oklo_pool_create(&pool, loop, NULL));
    oklo_codec_client_options options = {.pool = pool};
    start(options);
    call(3, "next");
    peer_accept(&peer);
    exchange();
    oklo_service_close(client);
    assert_ok(oklo_codec_client_create(&client, loop, &line_client_codec, &endpoint, &options));
    call(3, "next");
    exchange();
    stop();
}
END_TEST

TEST_EACH(a_oneway_call_succeeds_once_it_has_all_been_sent, 1, 3) {
    start((oklo_codec_client_options){.max_pipeline = (size_t)_i});
    char *text = long_line('!', BIG);
    call(0, text);
    peer_accept(&peer);
    test_settle();
    ck_assert(!calls[0].is_done);
    oklo_service_close(client);
    peer.discards = true;
    peer_await_end(&peer);
    ck_assert_uint_eq(peer.received, BIG + 1);
    ck_assert_ptr_null(await_call(&calls[0], 0));
    free(text);
    stop();
}
END_TEST

TEST_EACH(an_early_success_waits_for_its_request_and_fails_if_that_is_cut, 0, 4) {
    start((oklo_codec_client_options){.max_pipeline = 1 + (size_t)_i % 2});
    char *text = long_line('x', BIG);
    call(0, text);
    peer_accept(&peer);
    test_settle();
    ck_assert_uint_eq(peer_offer(&peer, "A\n", 2), 2);
    test_settle();
    ck_assert(!calls[0].is_done);
    if (_i / 2) {
        peer_reset(&peer);
        ck_assert_int_ne(await_outcome(&calls[0]), 0);
        peer_server_close();
    } else {
        oklo_service_close(client);
        peer.discards = true;
        peer_await_end(&peer);
        ck_assert_uint_eq(peer.received, BIG + 1);
        expect_reply(0, "A");
        stop();
    }
    free(text);
}
END_TEST

/* Takes only `room` more bytes, as a kernel whose buffer is nearly full does. */
static size_t room;

static ssize_t write_little(void *session, const void *data, size_t size) {
    ssize_t count = room ? count_write(session, data, size < room ? size : room) : -EAGAIN;
    room -= count > 0 ? (size_t)count : 0;
    return count;
}

TEST_EACH(an_early_success_waits_though_a_later_call_has_been_written, 0, 2) {
    static const oklo_transport choked = {open_counter, succeed,       read_plainly, write_little,
                                          succeed,      close_counter, NULL};
    endpoint = peer_server_open();
    endpoint.transport = &choked;
    assert_ok(oklo_codec_client_create(&client, loop, &line_client_codec, &endpoint,
                                       &(oklo_codec_client_options){.max_pipeline = 3}));
    room = strlen("a\nb");
    call(0, "a");
    call(1, "bb");
    call(2, "c");
    peer_accept(&peer);
    peer_expect(&peer, "a\nb");
    peer_send(&peer, "A\nB\n");
    expect_reply(0, "A");
    ck_assert(!calls[1].is_done);
    if (_i) {
        peer_shutdown(&peer);
        await_failure(&calls[1], OKLO_ECLOSED, false);
    } else {
        room = SIZE_MAX;
        peer_expect(&peer, "b\nc\n");
        expect_reply(1, "B");
    }
    stop();
}
END_TEST

static void reply_and_reset(oklo_loop *current, oklo_task *task) {
    (void)current, (void)task;
    ck_assert_uint_eq(peer_offer(&peer, "A\n", 2), 2);
    peer_reset(&peer);
}

/* The reset comes after the turn's wait, so that a send is the first to meet it. */
TEST_EACH(a_whole_reply_is_delivered_though_a_later_send_meets_a_reset, 0, 2) {
    start_pipelined();
    call(0, "a");
    peer_accept(&peer);
    peer_expect(&peer, "a\n");
    oklo_task task = {0};
    oklo_task_defer(loop, &task, reply_and_reset);
    char *text = long_line(_i ? '!' : 'x', BIG);
    call(1, text);
    expect_reply(0, "A");
    ck_assert_int_ne(await_outcome(&calls[1]), 0);
    free(text);
    peer_server_close();
}
END_TEST

TEST(requests_are_not_copied_faster_than_the_server_reads) {
    enum { SIZE = 100 * 1000, CALLS = 200 };
    start((oklo_codec_client_options){.max_pipeline = CALLS});
    char *text = long_line('x', SIZE - 1);
    for (size_t i = 0; i < CALLS; i++)
        ck_assert_ptr_nonnull(oklo_service_call(client, text, NULL));
    peer_accept(&peer);
    test_settle();
    peer.discards = true;
    while (peer.received < SIZE * CALLS)
        peer_turn(&peer);
    ck_assert_uint_lt(allocations.peak_bytes, 1000 * 1000);
    free(text);
    stop();
}
END_TEST

/* ---- Failures ---- */

TEST(what_is_refused_is_never_sent) {
    start((oklo_codec_client_options){.max_pending = 1, .max_frame = 5});
    expect_refusal(oklo_service_call(client, "a\nb", NULL), -EINVAL);
    expect_refusal(oklo_service_call(client, "12345", NULL), OKLO_EFRAME_TOO_LARGE);
    ck_assert(!peer_server_has_caller());
    call(3, "next");
    expect_refusal(oklo_service_call(client, "more", NULL), OKLO_EQUEUE_FULL);
    peer_accept(&peer);
    exchange();
    stop();
    test_settle();
    expect_refusal(oklo_service_call(client, "late", NULL), -ECONNREFUSED);
}
END_TEST

static const struct {
    oklo_slice sent;
    bool closes;
    int error;
} faults[] = {
    {{"\0\n", 2}, false, OKLO_EFRAME},
    {{"12345678", 8}, false, OKLO_EFRAME_TOO_LARGE},
    {{"12345678\n", 9}, false, OKLO_EFRAME_TOO_LARGE},
    {{"", 0}, true, OKLO_ECLOSED},
    {{"A", 1}, true, OKLO_ETRUNCATED},
};

TEST_EACH(a_fault_fails_the_connections_calls_and_no_later_one, 0, COUNT(faults)) {
    start((oklo_codec_client_options){.max_pipeline = 2, .max_frame = 8});
    fill_pipeline();
    peer_send_slice(&peer, faults[_i].sent);
    if (faults[_i].closes)
        peer_shutdown(&peer);
    await_failure(&calls[0], faults[_i].error, false);
    await_failure(&calls[1], faults[_i].error, false);
    bool too_large = faults[_i].error == OKLO_EFRAME_TOO_LARGE;
    await_failure(&calls[2], too_large ? OKLO_ECLOSED : faults[_i].error, true);
    ck_assert(oklo_service_has_failed(client, &calls[2].result)); /* So it can be retried. */
    peer_await_end(&peer);
    expect_new_connection();
    stop();
}
END_TEST

TEST(unasked_bytes_never_become_a_reply) {
    start_pipelined();
    fill_pipeline();
    peer_send(&peer, "A\nB\nunasked\n");
    expect_reply(0, "A");
    expect_reply(1, "B");
    await_failure(&calls[2], OKLO_EFRAME, true);
    expect_new_connection();
    peer_send(&peer, "while idle\n");
    peer_await_end(&peer);
    expect_new_connection();
    stop();
}
END_TEST

TEST(each_reply_has_the_timeout_however_it_trickles) {
    test_freeze_clock();
    start_pipelined();
    fill_pipeline();
    pass_time(9 * OKLO_SECOND);
    peer_send(&peer, "A\n");
    expect_reply(0, "A");
    peer_expect(&peer, "c\n");
    pass_time(9 * OKLO_SECOND);
    peer_send(&peer, "B");
    test_settle();
    ck_assert(!calls[1].is_done);
    test_advance_clock(OKLO_SECOND);
    await_failure(&calls[1], OKLO_ERESPONSE_TIMEOUT, false);
    await_failure(&calls[2], OKLO_ERESPONSE_TIMEOUT, false);
    expect_new_connection();
    stop();
}
END_TEST

TEST(waiting_for_a_connection_times_out) {
    test_freeze_clock();
    start((oklo_codec_client_options){.max_connections = 1});
    call(0, "a");
    call(1, "b");
    peer_accept(&peer);
    pass_time(OKLO_SECOND);
    test_advance_clock(9 * OKLO_SECOND);
    await_failure(&calls[1], OKLO_ECONNECT_TIMEOUT, true);
    await_failure(&calls[0], OKLO_ERESPONSE_TIMEOUT, false);
    stop();
}
END_TEST

TEST(a_server_that_does_not_read_times_a_oneway_call_out) {
    start_pipelined();
    char *text = long_line('!', BIG);
    call(0, text);
    peer_accept(&peer);
    test_settle();
    pass_time(11 * OKLO_SECOND);
    await_failure(&calls[0], OKLO_ERESPONSE_TIMEOUT, false);
    free(text);
    stop();
}
END_TEST

/* ---- Cancelling ---- */

TEST_EACH(cancelling_a_pipelined_call_leaves_the_others_their_own_replies, 0, 3) {
    start_pipelined();
    fill_pipeline();
    oklo_future_cancel(calls[_i].future);
    await_call(&calls[_i], -ECANCELED);
    peer_send(&peer, "A\nB\n");
    if (_i != 2) {
        peer_expect(&peer, "c\n");
        peer_send(&peer, "C\n");
    }
    const char *replies[] = {"A", "B", "C"};
    for (size_t i = 0; i < 3; i++)
        if (i != (size_t)_i)
            expect_reply(i, replies[i]);
    call(3, "next");
    exchange();
    stop();
}
END_TEST

TEST_EACH(cancelling_at_any_turn_lets_go_of_the_request_and_the_loop, 0, 10) {
    start((oklo_codec_client_options){.max_pipeline = 1 + (size_t)_i % 2});
    char *text = long_line('x', 100);
    call(0, text);
    for (int turn = 0; turn < _i / 2; turn++)
        assert_ok(oklo_loop_step(loop, 0));
    oklo_future_cancel(calls[0].future);
    free(text);
    assert_ok(oklo_loop_run(loop));
    ck_assert(calls[0].is_done && calls[0].result.cancelled);
    peer_server_close();
}
END_TEST

TEST_EACH(a_cancelled_calls_late_reply_goes_to_no_one, 1, 3) {
    start((oklo_codec_client_options){.max_pipeline = (size_t)_i});
    call(0, "a");
    peer_accept(&peer);
    peer_expect(&peer, "a\n");
    oklo_future_cancel(calls[0].future);
    test_settle();
    if (_i == 1) {
        peer_expect_end(&peer);
        expect_new_connection();
    } else {
        call(3, "next");
        peer_send(&peer, "A\n");
        exchange();
    }
    stop();
}
END_TEST

TEST_EACH(teardown_at_any_turn_cancels_each_call_once, 0, 20) {
    start((oklo_codec_client_options){.max_pipeline = 1 + (size_t)_i % 2, .max_connections = 1});
    for (size_t i = 0; i < 3; i++)
        call(i, "a");
    if (_i / 2 % 2)
        oklo_service_close(client);
    for (int turn = 0; turn < _i / 4; turn++)
        assert_ok(oklo_loop_step(loop, 0));
    test_destroy_loop();
    for (size_t i = 0; i < 3; i++)
        assert_error(calls[i].result.error, -ECANCELED);
    peer_server_close();
}
END_TEST
