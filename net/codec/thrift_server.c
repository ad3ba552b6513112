/* The Thrift server. */
#include "thrift_private.h"

typedef struct received_request {
    oklo_thrift_request request;
    bool has_header;
    uint32_t header_sequence;
    int32_t refusal; /* The kind of exception for a request that could not be read, or 0. */
    oklo_slice cause;
} received_request;

static bool is_listed(const char *const *names, oklo_slice name) {
    while (names && *names && !oklo_slice_is(name, *names))
        names++;
    return names && *names;
}

/* A header has a sequence id of its own, so a fault after that can be answered. The connection
 * still ends: had the request been oneway, its client would pair each later reply wrongly. */
static int decode(oklo_loop *loop, oklo_slice frame, oklo_codec_request *request) {
    oklo_thrift_message message;
    oklo_field fields[OKLO_THRIFT_MAX_HEADERS];
    int error = oklo_thrift_read(frame, &message, fields);
    if (!error && (!message.name.size ||
                   (message.type != OKLO_THRIFT_CALL && message.type != OKLO_THRIFT_ONEWAY)))
        error =
            oklo_thrift_reject(&message, OKLO_THRIFT_PROTOCOL_ERROR, "The message is not a call");
    if (error && !message.header.is_present)
        return error;
    oklo_thrift_request borrowed = {.sequence = message.header.sequence};
    if (!error)
        borrowed = (oklo_thrift_request){.method = message.name,
                                         .arguments = message.body,
                                         .oneway = message.type == OKLO_THRIFT_ONEWAY ||
                                                   is_listed(request->oneway_methods, message.name),
                                         .sequence = message.sequence,
                                         .headers = message.header.fields};
    received_request *received = oklo_thrift_copy_request(loop, &borrowed, sizeof *received);
    if (!received)
        return -ENOMEM;
    *received =
        (received_request){received->request, message.header.is_present, message.header.sequence,
                           message.exception, error ? message.body : (oklo_slice){0}};
    *request = (oklo_codec_request){.value = received,
                                    .destroy = oklo_loop_free,
                                    .oneway = borrowed.oneway,
                                    .timeout = borrowed.oneway ? 0 : message.header.timeout,
                                    .refusal = error};
    return 0;
}

static int encode(oklo_stream *stream, const void *value, const oklo_result *result) {
    const received_request *received = value;
    const oklo_thrift_reply *reply = result->value;
    oklo_thrift_message message = {
        .header = {.is_present = received->has_header, .sequence = received->header_sequence},
        .type = OKLO_THRIFT_EXCEPTION,
        .name = oklo_thrift_bare_method(received->request.method),
        .sequence = received->request.sequence};
    if (received->refusal) {
        message.exception = received->refusal;
        message.body = received->cause;
    } else if (oklo_thrift_is_exception(result)) {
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
