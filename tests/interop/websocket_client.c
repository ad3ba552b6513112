/* Usage: websocket_client CACERT URL COUNT
 *
 * Opens that many WebSockets, one after another, and sends back every message but "close", which it
 * obeys. It prints the subprotocol, the close code and the outcome of each. */
#include <oklo/http/websocket.h>
#include <oklo/net/openssl.h>
#include <stdio.h>

static void on_open(oklo_websocket *websocket, const oklo_http_request *request, void *protocol) {
    (void)request;
    *(const char **)protocol = oklo_websocket_protocol(websocket);
}

static void on_message(oklo_websocket *websocket, oklo_slice data, bool is_text, void *context) {
    (void)context;
    if (oklo_slice_is(data, "close"))
        oklo_websocket_close(websocket, 4001, "as asked");
    else if (is_text)
        oklo_websocket_send_text(websocket, data);
    else
        oklo_websocket_send_binary(websocket, data);
}

static void on_close(oklo_websocket *websocket, int code, int error, void *context) {
    (void)websocket;
    const char *protocol = *(const char **)context;
    printf("%s %d %s\n", protocol ? protocol : "-", code, error ? "failed" : "clean");
}

int main(int argc, char **argv) {
    static const char *const protocols[] = {"other", "echo", NULL};
    static const oklo_websocket_handler handler = {
        .on_open = on_open, .on_message = on_message, .on_close = on_close, .protocols = protocols};
    oklo_transport *tls;
    uint64_t count;
    if (argc != 4 || oklo_slice_to_number(oklo_slice_of(argv[3]), &count) ||
        oklo_openssl_client(&tls, &(oklo_openssl_options){.trusted = argv[1]}, NULL))
        return 2;
    oklo_loop *loop;
    oklo_http_client *client;
    const char *protocol;
    int error = oklo_loop_create(&loop, NULL);
    if (!error)
        error = oklo_http_client_create(&client, loop, &(oklo_http_client_options){.tls = tls});
    while (!error && count--) {
        protocol = NULL;
        error = oklo_websocket_connect(NULL, client, &(oklo_http_fetch_options){.url = argv[2]},
                                       &handler, (void *)&protocol);
        if (!error)
            error = oklo_loop_run(loop);
    }
    oklo_loop_destroy(loop);
    oklo_openssl_destroy(tls);
    if (error)
        fprintf(stderr, "%s\n", oklo_strerror(error));
    return error != 0;
}
