/* A user's program with TLS. Usage: app URL TRUSTED. It prints the body. */
#include <oklo/http/client.h>
#include <oklo/net/openssl.h>
#include <stdio.h>

static void show(const oklo_http_response *response, int error, void *outcome) {
    *(int *)outcome = error;
    if (!error)
        printf("%.*s", OKLO_SLICE_FORMAT(response->body));
}

int main(int argc, char **argv) {
    oklo_transport *tls;
    oklo_loop *loop;
    if (argc != 3 || oklo_openssl_client(&tls, &(oklo_openssl_options){.trusted = argv[2]}, NULL) ||
        oklo_loop_create(&loop, NULL))
        return 2;
    oklo_http_client *client;
    int error = oklo_http_client_create(&client, loop, &(oklo_http_client_options){.tls = tls});
    bool failed = error || oklo_http_get(client, argv[1], show, &error) || oklo_loop_run(loop);
    oklo_loop_destroy(loop);
    oklo_openssl_destroy(tls);
    return failed || error;
}
