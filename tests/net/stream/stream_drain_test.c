/* The calls with which a protocol of the user's own drains its connections. */
#include "../../support/net/stream_recorder.h"

enum { LARGE = 4 * 1024 * 1024 };

static raw_peer peer;

TEST(send_now_needs_no_turn) {
    oklo_stream *stream = recorder_connect(&peer);
    assert_ok(oklo_stream_write_text(stream, "bye"));
    ck_assert_uint_eq(oklo_stream_unsent(stream), 3);
    assert_ok(oklo_stream_send_now(stream));
    ck_assert_uint_eq(oklo_stream_unsent(stream), 0);
    oklo_stream_abort(stream, 0);
    peer_expect(&peer, "bye");
    peer_expect_end(&peer);
    peer_close(&peer);
}

TEST(unsent_counts_what_the_kernel_has_not_taken) {
    oklo_stream *stream = recorder_connect(&peer);
    assert_ok(oklo_stream_write_reference(stream, pattern_bytes(LARGE), LARGE, NULL, NULL));
    assert_ok(oklo_stream_write_text(stream, "end"));
    ck_assert_uint_eq(oklo_stream_unsent(stream), LARGE + 3);
    assert_ok(oklo_stream_send_now(stream));
    uint64_t unsent = oklo_stream_unsent(stream);
    ck_assert(unsent > 0 && unsent < LARGE);
    oklo_stream_abort(stream, 0);
    ck_assert_uint_eq(oklo_stream_unsent(stream), 0);
    peer_await_end(&peer);
    ck_assert_uint_eq(peer.received, LARGE + 3 - unsent);
    peer_close(&peer);
}

TEST(send_now_returns_the_failure) {
    oklo_stream *stream = recorder_connect(&peer);
    oklo_stream_abort(stream, -EPROTO);
    assert_error(oklo_stream_send_now(stream), -EPROTO);
    recorder_expect_close(-EPROTO);
    peer_close(&peer);
}

static void answer_in_two_sends(oklo_stream *stream) {
    assert_ok(oklo_stream_write_text(stream, "a"));
    assert_ok(oklo_stream_send_now(stream));
    ck_assert_uint_eq(oklo_stream_unsent(stream), 0);
    assert_ok(oklo_stream_write_text(stream, "b"));
}

TEST(send_now_inside_on_data_keeps_the_input_and_the_order) {
    recorder_connect(&peer);
    recorder.by_lines = true;
    recorder.after_data = answer_in_two_sends;
    peer_send(&peer, "on");
    run_until(recorder.calls);
    peer_send(&peer, "e\ntwo\n");
    peer_expect(&peer, "abab");
    ck_assert_str_eq(recorder.text, "one\ntwo\n");
    peer_close(&peer);
}

TEST_EACH(a_requested_drain_comes_once_however_little_was_written, 0, 2) {
    oklo_stream *stream = recorder_connect(&peer);
    assert_ok(oklo_stream_write(stream, "x", (size_t)_i));
    oklo_stream_request_drain(stream);
    ck_assert(oklo_stream_is_full(stream));
    ck_assert_int_eq(recorder.drains, 0);
    test_settle();
    ck_assert_int_eq(recorder.drains, 1);
    ck_assert(!oklo_stream_is_full(stream));
    peer_close(&peer);
}

TEST(a_quiet_stream_closes_without_waiting_for_its_peer) {
    test_freeze_clock();
    ck_assert(oklo_stream_close_if_quiet(recorder_connect(&peer)));
    recorder_expect_close(0);
    peer_expect_end(&peer);
    peer_close(&peer);
}

TEST(a_quiet_stream_first_delivers_its_output) {
    oklo_stream *stream = recorder_connect(&peer);
    assert_ok(oklo_stream_write(stream, pattern_bytes(LARGE), LARGE));
    ck_assert(oklo_stream_close_if_quiet(stream));
    ck_assert(!oklo_stream_close_if_quiet(stream));
    peer_await_end(&peer);
    ck_assert_uint_eq(peer.received, LARGE);
    peer_close(&peer);
    recorder_expect_close(0);
}

TEST(a_stream_with_half_a_message_is_not_closed) {
    oklo_stream *stream = recorder_connect(&peer);
    recorder.by_lines = true;
    peer_send(&peer, "hal");
    run_until(recorder.calls);
    ck_assert(!oklo_stream_close_if_quiet(stream));
    peer_send(&peer, "f\n");
    run_until(recorder.size == 5);
    ck_assert(oklo_stream_close_if_quiet(stream));
    peer_close(&peer);
}

static const oklo_stream_handler mine = {0};

static void abort_if_mine(oklo_stream *stream, void *count) {
    if (oklo_stream_handler_of(stream) != &mine)
        return;
    ck_assert_uint_eq(((raw_peer *)oklo_stream_context(stream))->size, 0);
    ++*(int *)count;
    oklo_stream_abort(stream, 0);
}

TEST(a_walk_finds_each_open_stream_once) {
    raw_peer peers[3];
    oklo_stream *other = recorder_connect(&peer);
    for (int i = 0; i < 3; i++) {
        oklo_stream *stream;
        assert_ok(oklo_stream_open(&stream, loop, peer_connect_pair(&peers[i]), &mine, &peers[i]));
    }
    int count = 0;
    oklo_streams_each(loop, abort_if_mine, &count);
    oklo_streams_each(loop, abort_if_mine, &count);
    ck_assert_int_eq(count, 3);
    ck_assert_int_ge(oklo_stream_fd(other), 0);
    for (int i = 0; i < 3; i++) {
        peer_expect_end(&peers[i]);
        peer_close(&peers[i]);
    }
    peer_close(&peer);
}
