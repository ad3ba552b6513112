/* Usage: traced_thrift_driver ZIPKIN_URL|- [PORT]
 * Without a port, a Thrift server that answers each call with its trace, its caller's span and the
 * milliseconds that it has left. With one, an HTTP server that calls `echo` there with a deadline
 * of 20 s, and answers with the result. Each runs until SIGTERM. */
#include <inttypes.h>
#include <oklo/http/service.h>
#include <oklo/http/trace.h>
#include <oklo/http/zipkin.h>
#include <oklo/net/codec/thrift.h>
#include <oklo/net/service/filters.h>
#include <oklo/reactor/signal.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

/* A struct of one string has a type, an id and a size before the text, and a stop byte after. */
enum { BEFORE_TEXT = 7 };

static void require(int error) {
    if (!error)
        return;
    (void)fprintf(stderr, "traced_thrift_driver: %s\n", oklo_strerror(error));
    exit(EXIT_FAILURE);
}

static oklo_future *describe(oklo_service *service, void *request, const oklo_context *context) {
    (void)request;
    const oklo_trace_ids *ids = oklo_span_ids(context->span);
    char result[128] = {11};
    int size = snprintf(result + BEFORE_TEXT, sizeof result - BEFORE_TEXT,
                        "%016" PRIx64 "%016" PRIx64 " %016" PRIx64 " %" PRIu64, ids->trace_high,
                        ids->trace_low, ids->parent,
                        (context->deadline - oklo_loop_now(service->loop)) / OKLO_MILLISECOND);
    result[BEFORE_TEXT - 1] = (char)size;
    oklo_slice bytes = {result, BEFORE_TEXT + (size_t)size + 1};
    return oklo_future_of(service->loop, oklo_thrift_result(service->loop, bytes));
}

static const oklo_address *start_thrift_server(oklo_loop *loop, oklo_tracing *tracing) {
    static const oklo_service_type type = {.call = describe};
    oklo_service *service;
    oklo_codec_server *server;
    require(oklo_service_create(&service, loop, &type));
    require(oklo_thrift_service_add_tracing(&service, tracing));
    require(oklo_thrift_server_create(&server, service, NULL));
    return oklo_codec_server_address(server);
}

static oklo_future *to_http(oklo_loop *loop, oklo_result *result, void *context) {
    (void)context;
    if (result->error)
        return oklo_http_reply(loop, 502, NULL, oklo_slice_of(oklo_strerror(result->error)));
    oklo_slice bytes = ((const oklo_thrift_reply *)result->value)->result;
    return oklo_http_reply(loop, 200, NULL,
                           oklo_slice_make(bytes.data + BEFORE_TEXT, bytes.size - BEFORE_TEXT - 1));
}

static oklo_future *call_echo(oklo_http_message *message, const oklo_context *call, void *client) {
    (void)message;
    static const char arguments[] = "\13\0\1\0\0\0\5hello";
    oklo_thrift_request request = {.method = oklo_slice_of("echo"),
                                   .arguments = {arguments, sizeof arguments}};
    return oklo_future_transform(((oklo_service *)client)->loop,
                                 oklo_thrift_call_with(client, &request, call), to_http, NULL);
}

static const oklo_address *start_http_server(oklo_loop *loop, oklo_tracing *tracing,
                                             const char *port) {
    oklo_endpoint endpoint = {.host = "127.0.0.1", .port = (uint16_t)strtoul(port, NULL, 10)};
    oklo_service *client, *function;
    oklo_http_server *server;
    require(oklo_thrift_header_client_create(&client, loop, &endpoint, NULL));
    require(oklo_thrift_client_add_tracing(&client, tracing, 0));
    require(oklo_service_add_deadline(&client, 20 * OKLO_SECOND));
    require(oklo_http_function_create(&function, loop, 0, call_echo, client));
    require(oklo_http_server_create(&server, loop, NULL));
    require(oklo_http_route_service(server, "GET", "/echo", function));
    require(oklo_http_server_add_tracing(server, tracing));
    return oklo_http_server_address(server);
}

static void on_signal(oklo_loop *loop, oklo_signal *signal, int number) {
    (void)signal, (void)number;
    oklo_loop_stop(loop);
}

int main(int argc, char **argv) {
    oklo_loop *loop = NULL;
    oklo_zipkin *zipkin = NULL;
    oklo_tracing *tracing;
    static oklo_signal terminate;
    require(argc < 2 ? -EINVAL : oklo_loop_create(&loop, NULL));
    if (strcmp(argv[1], "-") != 0)
        require(oklo_zipkin_create(&zipkin, loop, &(oklo_zipkin_options){.url = argv[1]}));
    bool is_front = argc > 2;
    /* The back samples nothing itself, so it has a span only if the front's decision arrives. */
    oklo_tracing_options options = {.service = is_front ? "front" : "back",
                                    .sample_rate = is_front ? 1 : -1,
                                    .tracers = {oklo_zipkin_tracer(zipkin)}};
    require(oklo_tracing_create(&tracing, loop, &options));
    require(oklo_signal_start(loop, &terminate, SIGTERM, on_signal));
    const oklo_address *address =
        is_front ? start_http_server(loop, tracing, argv[2]) : start_thrift_server(loop, tracing);
    char text[OKLO_ADDRESS_TEXT_SIZE];
    printf("listening on %s\n", oklo_address_format(address, text));
    (void)fflush(stdout);
    require(oklo_loop_run(loop));
    oklo_loop_destroy(loop);
    return EXIT_SUCCESS;
}
