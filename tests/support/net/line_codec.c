#include "line_codec.h"

static int scan_line(oklo_slice input, oklo_frame *frame) {
    const char *end = memchr(input.data + frame->mark, '\n', input.size - frame->mark);
    frame->mark = input.size;
    frame->size = end ? (size_t)(end + 1 - input.data) : input.size + 1;
    return end ? 0 : -EAGAIN;
}

static int write_line(oklo_stream *stream, const char *text) {
    int error = oklo_stream_write_text(stream, text);
    return error ? error : oklo_stream_write(stream, "\n", 1);
}

static int copy_line(oklo_loop *loop, oklo_slice frame, void **text) {
    if (memchr(frame.data, '\0', frame.size))
        return OKLO_EFRAME;
    *text = oklo_loop_allocate(loop, frame.size);
    if (!*text)
        return -ENOMEM;
    memcpy(*text, frame.data, frame.size - 1);
    return 0;
}

/* ---- The client ---- */

static int prepare(oklo_codec_call *call) {
    const char *text = call->request;
    call->size = strlen(text) + 1;
    call->oneway = text[0] == '!';
    return strchr(text, '\n') ? -EINVAL : 0;
}

static int encode(oklo_stream *stream, const oklo_codec_call *call) {
    return write_line(stream, call->request);
}

static int decode(oklo_loop *loop, oklo_slice frame, oklo_codec_call *call, oklo_result *reply) {
    (void)call;
    reply->destroy = oklo_loop_free;
    return copy_line(loop, frame, &reply->value);
}

const oklo_client_codec line_client_codec = {
    .name = "line", .prepare = prepare, .encode = encode, .scan = scan_line, .decode = decode};

/* ---- The server ---- */

static int decode_request(oklo_loop *loop, oklo_slice frame, oklo_codec_request *request) {
    request->destroy = oklo_loop_free;
    request->oneway = frame.data[0] == '!';
    return copy_line(loop, frame, &request->value);
}

static int encode_reply(oklo_stream *stream, const void *request, const oklo_result *result) {
    (void)request;
    return write_line(stream, result->error ? oklo_strerror(result->error) : result->value);
}

const oklo_server_codec line_server_codec = {
    .scan = scan_line, .decode = decode_request, .encode = encode_reply};
