/* The input is a server's replies to a pipeline of calls, and then a client's requests to a server
 * that echoes. Each is sent whole, and again in pieces. Frames may have headers, which the server
 * reads a trace from. */
#include "codec_fuzzing.h"

#include <oklo/net/codec/thrift.h>

static oklo_slice input;

static uint64_t digest_part(oklo_slice part) {
    require(!part.size || memmem(input.data, input.size, part.data, part.size));
    return fuzz_seed(part);
}

/* ---- The client ---- */

static oklo_future *call(oklo_service *service, size_t index) {
    return oklo_thrift_call(service, index ? "f" : "S:f", oklo_slice_make("", 1));
}

static uint64_t digest_reply(const void *value) {
    const oklo_thrift_reply *reply = value;
    require(!strpbrk(reply->text, "\r\n\x1b"));
    return mix(mix(digest_part(reply->result), (uint32_t)reply->exception),
               fuzz_seed(oklo_slice_of(reply->text)));
}

/* ---- The server ---- */

typedef struct conversation {
    uint64_t requests; /* A digest of those that reached the service. */
    char replies[16 * 1024];
    size_t size;
} conversation;

static oklo_future *echo(oklo_service *service, void *value, const oklo_context *context) {
    const oklo_thrift_request *request = value;
    uint64_t *digest = service->state;
    require(request->method.size && request->arguments.size);
    *digest = mix(mix(*digest, digest_part(request->method)), digest_part(request->arguments));
    *digest = mix(mix(*digest, request->sequence), request->oneway);
    require(request->headers.count <= OKLO_THRIFT_MAX_HEADERS);
    for (size_t i = 0; i < request->headers.count; i++)
        *digest = mix(mix(*digest, digest_part(request->headers.items[i].name)),
                      digest_part(request->headers.items[i].value));
    *digest = mix(*digest, oklo_span_ids(context->span)->parent);
    require(context->deadline <= oklo_loop_now(service->loop) + 30 * OKLO_SECOND);
    return oklo_future_of(service->loop,
                          request->arguments.data[0] == 'x'
                              ? oklo_thrift_exception(service->loop, OKLO_THRIFT_UNKNOWN, "x")
                              : oklo_thrift_result(service->loop, request->arguments));
}

static void play_requests(conversation *heard, uint64_t seed) {
    static const oklo_service_type type = {.call = echo, .state_size = sizeof(uint64_t)};
    oklo_loop *loop;
    oklo_service *service;
    oklo_codec_server *server;
    oklo_codec_server_options options = {.listen.host = "unix:requests.sock",
                                         .max_pipeline = CALLS,
                                         .max_frame = MAX_FRAME,
                                         .oneway_methods = (const char *const[]){"o", NULL}};
    require(oklo_loop_create(&loop, NULL) == 0 && oklo_service_create(&service, loop, &type) == 0);
    const uint64_t *digest = service->state;
    oklo_tracing *tracing;
    require(oklo_tracing_create(&tracing, loop, &(oklo_tracing_options){.sample_rate = 1}) == 0);
    require(oklo_thrift_service_add_tracing(&service, tracing) == 0);
    require(oklo_thrift_server_create(&server, service, &options) == 0);
    const oklo_address *address = oklo_codec_server_address(server);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    require(connect(fd, &address->as.any, address->size) == 0);
    run_while_busy(loop);
    send_input(loop, fd, input, seed);
    shutdown(fd, SHUT_WR);
    run_while_busy(loop);
    heard->size = 0;
    ssize_t count;
    while ((count = recv(fd, heard->replies + heard->size, sizeof heard->replies - heard->size,
                         MSG_DONTWAIT)) > 0)
        heard->size += (size_t)count;
    require(count == 0); /* The server has closed. */
    heard->requests = *digest;
    close(fd);
    oklo_loop_destroy(loop);
}

/* A bad frame cancels the calls that came with it, so one set of replies may stop sooner. */
static void fuzz_server(void) {
    static conversation whole, split;
    play_requests(&whole, 0);
    play_requests(&split, fuzz_seed(input) | 1);
    size_t shorter = whole.size < split.size ? whole.size : split.size;
    require(whole.requests == split.requests);
    require(memcmp(whole.replies, split.replies, shorter) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const client_target target = {oklo_thrift_header_client_create, call, digest_reply};
    input = oklo_slice_make((const char *)data, size);
    fuzz_client(&target, input);
    fuzz_server();
    return 0;
}
