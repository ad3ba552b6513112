/* The Thrift client. */
#include "thrift_private.h"

#include "frame_private.h"

static bool is_idempotent(const void *request) {
    return ((const oklo_thrift_request *)request)->idempotent;
}

static bool is_bad_request(const oklo_result *failure) {
    const oklo_thrift_reply *reply = failure->value;
    return oklo_thrift_is_exception(failure) && (reply->exception == OKLO_THRIFT_UNKNOWN_METHOD ||
                                                 reply->exception == OKLO_THRIFT_PROTOCOL_ERROR);
}

static int check(const oklo_thrift_request *request) {
    if (!request->method.size || !request->arguments.size)
        return -EINVAL;
    bool fits = OKLO_MAX(request->method.size, request->arguments.size) <= OKLO_MAX_FRAME;
    return fits ? 0 : OKLO_EFRAME_TOO_LARGE;
}

static int prepare(oklo_codec_call *call) {
    const oklo_thrift_request *request = call->request;
    call->size = 4 * sizeof(uint32_t) + request->method.size + request->arguments.size;
    call->oneway = request->oneway;
    return check(request);
}

static int encode(oklo_stream *stream, const oklo_codec_call *call) {
    const oklo_thrift_request *request = call->request;
    oklo_thrift_message message = {.type = request->oneway ? OKLO_THRIFT_ONEWAY : OKLO_THRIFT_CALL,
                                   .name = request->method,
                                   .sequence = call->sequence,
                                   .body = request->arguments};
    return oklo_thrift_write(stream, &message);
}

static bool answers(const oklo_thrift_message *message, const oklo_codec_call *call) {
    oklo_slice method = ((const oklo_thrift_request *)call->request)->method;
    if (message->sequence != call->sequence)
        return false;
    /* A server that could not make a call out may not know its name. */
    if (message->type == OKLO_THRIFT_EXCEPTION)
        return true;
    return message->type == OKLO_THRIFT_REPLY &&
           (oklo_slice_equals(message->name, method) ||
            oklo_slice_equals(message->name, oklo_thrift_bare_method(method)));
}

static int decode(oklo_loop *loop, oklo_slice frame, oklo_codec_call *call, oklo_result *reply) {
    oklo_thrift_message message;
    if (oklo_thrift_read(frame, &message) || !answers(&message, call))
        return OKLO_EFRAME;
    *reply = message.type == OKLO_THRIFT_EXCEPTION
                 ? oklo_thrift_make_exception(loop, message.exception, message.body)
                 : oklo_thrift_result(loop, message.body);
    return 0;
}

int oklo_thrift_client_create(oklo_service **service, oklo_loop *loop,
                              const oklo_endpoint *endpoint,
                              const oklo_codec_client_options *options) {
    static const oklo_protocol protocol = {.is_idempotent = is_idempotent,
                                           .is_bad_request = is_bad_request};
    static const oklo_client_codec codec = {.name = "thrift",
                                            .protocol = &protocol,
                                            .prepare = prepare,
                                            .encode = encode,
                                            .scan = oklo_thrift_scan,
                                            .decode = decode};
    return oklo_codec_client_create(service, loop, &codec, endpoint, options);
}

static oklo_future *call_with_copy(oklo_service *service, const char *method, oklo_slice arguments,
                                   bool oneway) {
    oklo_thrift_request request = {
        .method = oklo_slice_of(method), .arguments = arguments, .oneway = oneway};
    int error = check(&request);
    if (error)
        return oklo_service_refuse(service, error);
    return oklo_codec_call_and_free(service, oklo_thrift_copy_request(service->loop, &request),
                                    NULL);
}

oklo_future *oklo_thrift_call(oklo_service *service, const char *method, oklo_slice arguments) {
    return call_with_copy(service, method, arguments, false);
}

oklo_future *oklo_thrift_call_oneway(oklo_service *service, const char *method,
                                     oklo_slice arguments) {
    return call_with_copy(service, method, arguments, true);
}
