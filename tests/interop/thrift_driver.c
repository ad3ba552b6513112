/* Usage: thrift_driver serve | thrift_driver PORT DEPTH METHOD=ARGUMENTS...
 * Serves echo.thrift until SIGTERM; or makes the calls together, and prints their results in order.
 * A struct is given and printed in hexadecimal. */
#include <oklo/net/buffer.h>
#include <oklo/net/codec/thrift.h>
#include <oklo/reactor/signal.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- The server ---- */

static oklo_buffer noted;

/* Arguments of one string become a result of that string when the field's id goes from 1 to 0. */
static oklo_result return_argument(oklo_loop *loop, oklo_slice arguments) {
    oklo_result result = oklo_thrift_result(loop, arguments);
    if (!result.error && arguments.size > 2)
        ((char *)((oklo_thrift_reply *)result.value)->result.data)[2] = 0;
    return result;
}

static oklo_future *serve(oklo_service *service, void *value, const oklo_context *context) {
    (void)context;
    const oklo_thrift_request *request = value;
    oklo_loop *loop = service->loop;
    oklo_slice arguments = request->arguments;
    if (oklo_slice_is(request->method, "echo"))
        return oklo_future_of(loop, return_argument(loop, arguments));
    if (oklo_slice_is(request->method, "noted"))
        return oklo_future_of(loop, return_argument(loop, oklo_buffer_slice(&noted)));
    if (oklo_slice_is(request->method, "note") && request->oneway) {
        int error = oklo_buffer_append(loop, &noted, arguments.data, arguments.size);
        return oklo_future_of(loop, (oklo_result){.error = error});
    }
    return oklo_future_of(
        loop, oklo_thrift_exception(loop, OKLO_THRIFT_UNKNOWN_METHOD, "No such method"));
}

static void on_signal(oklo_loop *loop, oklo_signal *signal, int number) {
    (void)signal, (void)number;
    oklo_loop_stop(loop);
}

static int run_server(oklo_loop *loop) {
    static const oklo_service_type type = {.call = serve};
    oklo_service *service;
    oklo_codec_server *server;
    static const char *const oneway_methods[] = {"note", NULL};
    oklo_codec_server_options options = {.oneway_methods = oneway_methods};
    int error = oklo_service_create(&service, loop, &type);
    if (!error)
        error = oklo_thrift_server_create(&server, service, &options);
    static oklo_signal terminate;
    if (!error)
        error = oklo_signal_start(loop, &terminate, SIGTERM, on_signal);
    if (error)
        return error;
    char address[OKLO_ADDRESS_TEXT_SIZE];
    printf("listening on %s\n", oklo_address_format(oklo_codec_server_address(server), address));
    fflush(stdout);
    oklo_loop_run(loop);
    error = oklo_future_wait(loop, oklo_codec_server_close(server, 5 * OKLO_SECOND)).error;
    oklo_buffer_free(loop, &noted);
    return error;
}

/* ---- The client ---- */

static oklo_future *call(oklo_service *client, char *word) {
    const char *method = strsep(&word, "=");
    size_t size = strlen(word) / 2;
    for (size_t i = 0; i < size; i++)
        word[i] = (char)strtoul((char[]){word[2 * i], word[2 * i + 1], '\0'}, NULL, 16);
    oklo_slice arguments = {word, size};
    return strcmp(method, "note") == 0 ? oklo_thrift_call_oneway(client, method, arguments)
                                       : oklo_thrift_call(client, method, arguments);
}

static void print_result(const oklo_result *result) {
    const oklo_thrift_reply *reply = result->value;
    if (result->error == OKLO_EREMOTE)
        printf("exception %d: %s", (int)reply->exception, reply->text);
    else if (result->error || !reply)
        printf("%s", result->error ? oklo_strerror(result->error) : "sent");
    else
        for (size_t i = 0; i < reply->result.size; i++)
            printf("%02x", (unsigned char)reply->result.data[i]);
    putchar('\n');
}

static int run_client(oklo_loop *loop, char **words, size_t count) {
    enum { MAX_CALLS = 200 };
    oklo_endpoint endpoint = {.host = "127.0.0.1", .port = (uint16_t)strtoul(words[0], NULL, 10)};
    oklo_codec_client_options options = {.max_pipeline = strtoul(words[1], NULL, 10),
                                         .max_connections = 4};
    oklo_service *client;
    int error =
        count > MAX_CALLS ? -E2BIG : oklo_thrift_client_create(&client, loop, &endpoint, &options);
    if (error)
        return error;
    oklo_future *calls[MAX_CALLS];
    for (size_t i = 0; i < count; i++)
        calls[i] = call(client, words[2 + i]);
    for (size_t i = 0; i < count; i++) {
        oklo_result result = oklo_future_wait(loop, calls[i]);
        print_result(&result);
        oklo_result_free(loop, &result);
    }
    return 0;
}

int main(int argc, char **argv) {
    oklo_loop *loop;
    if (oklo_loop_create(&loop, NULL))
        return EXIT_FAILURE;
    int error = argc < 3 ? run_server(loop) : run_client(loop, argv + 1, (size_t)argc - 3);
    oklo_loop_destroy(loop);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
