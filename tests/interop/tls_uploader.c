/* Usage: tls_uploader AUTHORITY URL whole|sized|chunked
 * Posts its standard input, of up to 8 MiB, over TLS, and prints the response's body. */
#include <oklo/http/client.h>
#include <oklo/net/openssl.h>
#include <stdio.h>

static char body[8 * 1024 * 1024];
static size_t size, written;

/* Pieces of many sizes, so that a write which OpenSSL has to repeat ends in many places. */
static void on_drain(oklo_http_fetch *fetch, void *context) {
    (void)context;
    while (written < size && !oklo_http_fetch_is_full(fetch)) {
        size_t piece = 1 + written % 40009;
        piece = piece < size - written ? piece : size - written;
        if (oklo_http_fetch_write(fetch, body + written, piece))
            return;
        written += piece;
    }
    if (written == size)
        oklo_http_fetch_end(fetch);
}

static void on_done(const oklo_http_response *response, int error, void *result) {
    fwrite(response->body.data, 1, response->body.size, stdout);
    *(int *)result = error;
}

int main(int argc, char **argv) {
    oklo_transport *tls;
    if (argc != 4 || oklo_openssl_client(&tls, &(oklo_openssl_options){.trusted = argv[1]}, NULL))
        return 2;
    size = fread(body, 1, sizeof body, stdin);
    int result = 0;
    oklo_http_fetch_options options = {
        .url = argv[2], .method = "POST", .on_done = on_done, .context = &result};
    if (strcmp(argv[3], "whole") == 0)
        options.body = oklo_slice_make(body, size);
    else
        options.on_drain = on_drain;
    options.body_length = strcmp(argv[3], "sized") == 0 ? size : 0;

    oklo_loop *loop;
    oklo_http_client *client;
    int error = oklo_loop_create(&loop, NULL);
    if (!error)
        error = oklo_http_client_create(&client, loop, &(oklo_http_client_options){.tls = tls});
    if (!error)
        error = oklo_http_fetch_start(NULL, client, &options);
    if (!error)
        error = oklo_loop_run(loop);
    oklo_loop_destroy(loop);
    oklo_openssl_destroy(tls);
    if (error || result)
        fprintf(stderr, "%s\n", oklo_strerror(error ? error : result));
    return error || result;
}
