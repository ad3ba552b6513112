#include "stream_recorder.h"

#include <stdio.h>
#include <string.h>

stream_recorder recorder;

static size_t on_data(oklo_stream *stream, const char *data, size_t size, void *context) {
    (void)context;
    if (recorder.by_lines) {
        const char *end = memchr(data, '\n', size);
        size = end ? (size_t)(end + 1 - data) : 0;
    }
    if (recorder.size + size < sizeof recorder.text)
        memcpy(recorder.text + recorder.size, data, size);
    recorder.size += size;
    recorder.calls++;
    if (size && recorder.after_data)
        recorder.after_data(stream);
    return size;
}

static void on_end(oklo_stream *stream, oklo_slice unused, void *context) {
    (void)stream, (void)context;
    recorder.ends++;
    (void)snprintf(recorder.unused, sizeof recorder.unused, "%.*s", OKLO_SLICE_FORMAT(unused));
}

static void on_drain(oklo_stream *stream, void *context) {
    (void)stream, (void)context;
    recorder.drains++;
}

static void on_close(oklo_stream *stream, int reason, void *context) {
    (void)context;
    ck_assert_int_eq(oklo_stream_fd(stream), -1);
    recorder.stream = NULL;
    recorder.closes++;
    recorder.reason = reason;
}

void recorder_count_timeout(oklo_stream *stream, void *context) {
    (void)stream, (void)context;
    recorder.timeouts++;
}

void recorder_count_release(void *context) {
    (void)context;
    ck_assert_int_eq(recorder.closes, 0);
    recorder.releases++;
}

void recorder_reset(void) {
    recorder = (stream_recorder){
        .handler = {
            .on_data = on_data, .on_end = on_end, .on_drain = on_drain, .on_close = on_close}};
}

oklo_stream *recorder_open(int fd) {
    recorder_reset();
    assert_ok(oklo_stream_open(&recorder.stream, loop, fd, &recorder.handler, NULL));
    return recorder.stream;
}

oklo_stream *recorder_connect(raw_peer *peer) {
    return recorder_open(peer_connect_pair(peer));
}

void recorder_expect_close(int reason) {
    run_until(recorder.closes);
    test_settle();
    ck_assert_int_eq(recorder.closes, 1);
    assert_error(recorder.reason, reason);
}
