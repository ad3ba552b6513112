/* A stream over a transport. */
#include "../../support/net/awkward_transport.h"
#include "../../support/net/stream_recorder.h"

#include <unistd.h>

static raw_peer peer;

static oklo_stream *open_over_transport(void) {
    oklo_stream *stream = recorder_connect(&peer);
    assert_ok(oklo_stream_set_transport(stream, &awkward_transport, "name"));
    peer_expect(&peer, "hello");
    return stream;
}

TEST(writes_wait_for_the_handshake_and_bytes_pass_in_small_pieces) {
    awkward.most = 3;
    oklo_stream *stream = open_over_transport();
    ck_assert_str_eq(awkward.host, "name");
    assert_ok(oklo_stream_write(stream, "written early", 13));
    peer_expect_silence(&peer);
    peer_send(&peer, "!and an answer");
    peer_expect(&peer, "written early");
    run_until(recorder.size == 13);
    ck_assert_str_eq(recorder.text, "and an answer");
    ck_assert_uint_eq(awkward.bytes_read, 13);
    ck_assert_uint_eq(awkward.bytes_written, 13);

    oklo_stream_close(stream);
    peer_expect(&peer, "bye");
    peer_expect_end(&peer);
    peer_close(&peer);
    recorder_expect_close(0);
    ck_assert_int_eq(awkward.closes, 1);
}

TEST_EACH(a_head_shares_a_write_with_a_body_of_any_kind, 0, 3) {
    enum { HEAD = 100, SIZE = 2 * 64 * 1024 };
    int ends[2], room = 2 * SIZE;
    assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    assert_ok(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &room, sizeof room));
    peer_adopt(&peer, ends[1]);
    static const oklo_stream_handler handler = {0};
    oklo_stream *stream;
    assert_ok(oklo_stream_open(&stream, loop, ends[0], &handler, NULL));
    assert_ok(oklo_stream_set_transport(stream, &awkward_transport, NULL));
    peer_expect(&peer, "hello");
    peer_send(&peer, "!x");
    run_until(awkward.bytes_read);

    const char *bytes = pattern_bytes(SIZE);
    int file = pattern_file(SIZE);
    assert_ok(oklo_stream_write(stream, bytes, HEAD));
    if (_i == 0)
        assert_ok(oklo_stream_write(stream, bytes + HEAD, SIZE - HEAD));
    else if (_i == 1)
        assert_ok(oklo_stream_write_reference(stream, bytes + HEAD, SIZE - HEAD, NULL, NULL));
    else
        assert_ok(oklo_stream_write_file(stream, file, HEAD, SIZE - HEAD, NULL, NULL));
    peer_expect_slice(&peer, oklo_slice_make(bytes, SIZE));
    ck_assert_int_eq(awkward.writes, 2);
    close(file);
    peer_close(&peer);
}

TEST(what_the_peer_said_is_read_to_its_end_after_a_failed_write) {
    awkward.most = 3;
    awkward.write_error = -ECONNRESET;
    oklo_stream *stream = open_over_transport();
    assert_ok(oklo_stream_write(stream, "unwanted", 8));
    peer_send(&peer, "!the reason why");
    peer_close(&peer);
    recorder_expect_close(-ECONNRESET);
    ck_assert_str_eq(recorder.text, "the reason why");
}

TEST_EACH(a_failure_at_any_stage_ends_the_stream, 0, 4) {
    int *errors[] = {&awkward.handshake_error, &awkward.read_error, &awkward.write_error,
                     &awkward.shutdown_error};
    *errors[_i] = OKLO_ECERTIFICATE;
    oklo_stream *stream = open_over_transport();
    assert_ok(oklo_stream_write(stream, "secret", 6));
    oklo_stream_shutdown(stream);
    peer_send(&peer, "!data");
    recorder_expect_close(OKLO_ECERTIFICATE);
    ck_assert_int_eq(awkward.closes, 1);
    ck_assert(!awkward.handshake_error || !awkward.bytes_written);
    peer_close(&peer);
}

TEST(a_stalled_handshake_times_out) {
    test_freeze_clock();
    oklo_stream_pause(open_over_transport());
    pass_time(50 * OKLO_SECOND);
    ck_assert_int_eq(recorder.closes, 0);
    pass_time(30 * OKLO_SECOND);
    recorder_expect_close(OKLO_EWRITE_TIMEOUT);
    peer_close(&peer);
}

TEST(a_farewell_that_has_to_wait_gets_a_whole_write_timeout) {
    test_freeze_clock();
    oklo_stream *stream = open_over_transport();
    peer_send(&peer, "!x");
    run_until(recorder.size);
    oklo_stream_pause(stream);
    pass_time(600 * OKLO_SECOND);
    awkward.shutdown_error = -EAGAIN;
    oklo_stream_close(stream);
    pass_time(50 * OKLO_SECOND);
    ck_assert_int_eq(recorder.closes, 0);
    awkward.shutdown_error = 0;
    peer_expect(&peer, "bye");
    peer_close(&peer);
    recorder_expect_close(0);
}

TEST_EACH(a_quiet_close_has_a_farewell_and_an_abort_has_none, 0, 2) {
    oklo_stream *stream = open_over_transport();
    peer_send(&peer, "!x");
    run_until(recorder.size);
    if (_i)
        ck_assert(oklo_stream_close_if_quiet(stream));
    else
        oklo_stream_abort(stream, 0);
    peer_expect(&peer, _i ? "bye" : "");
    peer_expect_end(&peer);
    peer_close(&peer);
}

TEST(a_transport_is_refused_by_a_busy_or_closed_stream) {
    oklo_stream *stream = recorder_connect(&peer);
    assert_ok(oklo_stream_write(stream, "clear", 5));
    assert_error(oklo_stream_set_transport(stream, &awkward_transport, NULL), -EBUSY);
    peer_expect(&peer, "clear");
    awkward.open_error = OKLO_ETRANSPORT;
    assert_error(oklo_stream_set_transport(stream, &awkward_transport, NULL), OKLO_ETRANSPORT);
    awkward.open_error = 0;
    assert_ok(oklo_stream_set_transport(stream, &awkward_transport, NULL));
    assert_error(oklo_stream_set_transport(stream, &awkward_transport, NULL), -EBUSY);
    oklo_stream_close(stream);
    assert_error(oklo_stream_set_transport(stream, &awkward_transport, NULL), -EPIPE);
    test_destroy_loop();
    ck_assert_int_eq(awkward.closes, 1);
    peer_close(&peer);
}

static void start_transport(oklo_stream *stream) {
    recorder.after_data = NULL;
    assert_ok(oklo_stream_set_transport(stream, &awkward_transport, NULL));
}

static void ask_for_transport(const char *end_of_line) {
    recorder_connect(&peer);
    recorder.by_lines = true;
    recorder.after_data = start_transport;
    peer_send(&peer, "START");
    run_until(recorder.calls);
    peer_send(&peer, end_of_line);
}

TEST(on_data_may_start_a_transport) {
    ask_for_transport("\n");
    peer_expect(&peer, "hello");
    peer_send(&peer, "!inside\n");
    run_until(recorder.size == 13);
    ck_assert_str_eq(recorder.text, "START\ninside\n");
    peer_close(&peer);
}

TEST(clear_text_behind_the_request_for_a_transport_ends_the_stream) {
    ask_for_transport("\nclear\n");
    recorder_expect_close(OKLO_ETRANSPORT);
    ck_assert_str_eq(recorder.text, "START\n");
    peer_close(&peer);
}

static void try_transport(oklo_stream *stream, void *context) {
    recorder_count_timeout(stream, context);
    assert_error(oklo_stream_set_transport(stream, &awkward_transport, NULL), -EBUSY);
}

TEST(no_other_callback_may_put_a_transport_over_held_input) {
    recorder_connect(&peer);
    recorder.by_lines = true;
    recorder.handler.on_timeout = try_transport;
    peer_send(&peer, "clear");
    run_until(recorder.calls);
    pass_time(100 * OKLO_SECOND);
    ck_assert_int_eq(recorder.timeouts, 1);
    peer_close(&peer);
}
