/* The input is what a client sends to an echoing WebSocket. The answer and the close must be the
 * same whole or split, and the answer must be frames that a client would take. */
#include "../../http/websocket/websocket_private.h"
#include "fuzz.h"

#include <sys/socket.h>
#include <unistd.h>

enum { MAX_INPUT = 4096, MAX_MESSAGE = 300 };

typedef struct outcome {
    int closes, code, error;
    size_t size;
    char output[2 * MAX_INPUT];
} outcome;

static void echo(oklo_websocket *websocket, oklo_slice data, bool is_text, void *context) {
    (void)context;
    require(data.size <= MAX_MESSAGE);
    require(!(is_text ? oklo_websocket_send_text : oklo_websocket_send_binary)(websocket, data));
}

static void on_close(oklo_websocket *websocket, int code, int error, void *context) {
    (void)websocket;
    outcome *result = context;
    result->closes++;
    result->code = code;
    result->error = error;
}

static void converse(oklo_loop *loop, oklo_slice input, size_t piece, outcome *result) {
    oklo_websocket_handler handler = {
        .on_message = echo, .on_close = on_close, .max_message = MAX_MESSAGE};
    oklo_websocket_settings settings = {0};
    require(!oklo_websocket_configure(&settings, &handler));
    oklo_websocket *websocket = oklo_loop_allocate(loop, sizeof *websocket);
    oklo_stream *stream;
    int fds[2];
    require(websocket && !socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    require(!oklo_stream_open(&stream, loop, fds[0], &settings.upgrade.stream, websocket));
    websocket->context = result;
    oklo_websocket_open(stream, NULL, websocket);
    while (!result->closes) {
        size_t size = OKLO_MIN(piece, input.size);
        require(size ? write(fds[1], input.data, size) == (ssize_t)size
                     : !shutdown(fds[1], SHUT_WR));
        oklo_slice_skip(&input, size);
        require(!oklo_loop_step(loop, 0));
        ssize_t count = recv(fds[1], result->output + result->size,
                             sizeof result->output - result->size, MSG_DONTWAIT);
        result->size += count > 0 ? (size_t)count : 0;
    }
    close(fds[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static oklo_loop *loop;
    require(loop || !oklo_loop_create(&loop, NULL));
    oklo_slice input = oklo_slice_make((const char *)data, OKLO_MIN(size, MAX_INPUT));
    outcome whole = {0};
    outcome split = {0};
    converse(loop, input, MAX_INPUT, &whole);
    converse(loop, input, 1 + fuzz_seed(input) % 16, &split);
    oklo_slice output = oklo_slice_make(whole.output, whole.size);
    require(whole.closes == 1 && whole.code == split.code && whole.error == split.error);
    require(oklo_slice_equals(output, oklo_slice_make(split.output, split.size)));
    while (output.size) {
        oklo_websocket_frame frame;
        int head =
            oklo_websocket_parse_head(output, (oklo_websocket_rules){.room = MAX_MESSAGE}, &frame);
        require(head > 0 && (size_t)head + frame.size <= output.size);
        oklo_slice_skip(&output, (size_t)head + frame.size);
        require(frame.opcode != OKLO_OPCODE_CLOSE || !output.size);
    }
    return 0;
}
