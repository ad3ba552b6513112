/* The Thrift server. */
#include "thrift_private.h"

static int decode(oklo_loop *loop, oklo_slice frame, oklo_codec_request *request) {
    oklo_thrift_message message;
    if (oklo_thrift_read(frame, &message) || !message.name.size ||
        (message.type != OKLO_THRIFT_CALL && message.type != OKLO_THRIFT_ONEWAY))
        return OKLO_EFRAME;
    oklo_thrift_request borrowed = {.method = message.name,
                                    .arguments = message.body,
                                    .oneway = message.type == OKLO_THRIFT_ONEWAY,
                                    .sequence = message.sequence};
    *request = (oklo_codec_request){.value = oklo_thrift_copy_request(loop, &borrowed),
                                    .destroy = oklo_loop_free,
                                    .oneway = borrowed.oneway};
    return request->value ? 0 : -ENOMEM;
}

static int encode(oklo_stream *stream, const void *value, const oklo_result *result) {
    const oklo_thrift_request *request = value;
    const oklo_thrift_reply *reply = result->value;
    oklo_thrift_message message = {.type = OKLO_THRIFT_EXCEPTION,
                                   .name = oklo_thrift_bare_method(request->method),
                                   .sequence = request->sequence};
    if (oklo_thrift_is_exception(result)) {
        message.exception = reply->exception;
        message.body = oklo_slice_of(reply->text);
    } else if (result->error || !reply || !reply->result.size) {
        message.exception = result->error ? OKLO_THRIFT_INTERNAL_ERROR : OKLO_THRIFT_MISSING_RESULT;
        message.body = oklo_slice_of(result->error ? oklo_strerror(result->error)
                                                   : "The service gave no result");
    } else {
        message.type = OKLO_THRIFT_REPLY;
        message.body = reply->result;
    }
    return oklo_thrift_write(stream, &message);
}

int oklo_thrift_server_create(oklo_codec_server **server, oklo_service *service,
                              const oklo_codec_server_options *options) {
    static const oklo_server_codec codec = {
        .scan = oklo_thrift_scan, .decode = decode, .encode = encode};
    return oklo_codec_server_create(server, service, &codec, options);
}
