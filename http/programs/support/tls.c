#include "tls.h"

#include <oklo/net/openssl.h>
#include <oklo/reactor/signal.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- The command line ---- */

bool read_tls_option(int option, tls_settings *chosen) {
    const char **files[] = {
        &chosen->client.trusted, &chosen->client.certificate, &chosen->client.key,
        &chosen->server.trusted, &chosen->server.certificate, &chosen->server.key,
    };
    if (option < TLS_CLIENT_TRUSTED || option > TLS_SERVER_KEY)
        return false;
    *files[option - TLS_CLIENT_TRUSTED] = optarg;
    return true;
}

static const char *name_of(const command_line *line, int value) {
    const struct option *option = line->options;
    while (option->val != value)
        option++;
    return option->name;
}

static void check_pair(const command_line *line, bool is_alone, int given, int needed) {
    if (is_alone)
        usage_error(line, "--%s needs --%s", name_of(line, given), name_of(line, needed));
}

void check_tls(const command_line *line, const tls_settings *chosen) {
    const tls_files *client = &chosen->client;
    const tls_files *server = &chosen->server;
    check_pair(line, client->key && !client->certificate, TLS_CLIENT_KEY, TLS_CLIENT_CERTIFICATE);
    check_pair(line, server->key && !server->certificate, TLS_SERVER_KEY, TLS_SERVER_CERTIFICATE);
    check_pair(line, server->trusted && !server->certificate, TLS_SERVER_TRUSTED,
               TLS_SERVER_CERTIFICATE);
}

/* ---- Transports ---- */

__attribute__((noreturn)) static void give_up(const char *program, const char *reason) {
    (void)fprintf(stderr, "%s: %s\n", program, reason);
    exit(EXIT_FAILURE);
}

#ifdef HAVE_OPENSSL

static struct {
    const char *program;
    oklo_openssl_options options;
    oklo_transport *transport;
    oklo_signal renewal;
} server;

static oklo_openssl_options options_for(const tls_files *files) {
    return (oklo_openssl_options){
        .certificate = files->certificate, .key = files->key, .trusted = files->trusted};
}

static int open_on_demand(const oklo_transport *transport, int fd, const char *host,
                          void **session);

/* The system's certificates take tens of milliseconds to read, and a run may meet no https. So a
 * stand-in makes the real transport for the first connection, and takes over its functions. */
static struct {
    oklo_transport stand_in, *real;
    char reason[OKLO_OPENSSL_REASON_SIZE];
} on_demand = {.stand_in.open = open_on_demand};

static int open_on_demand(const oklo_transport *transport, int fd, const char *host,
                          void **session) {
    (void)transport;
    if (!on_demand.real && oklo_openssl_client(&on_demand.real, NULL, on_demand.reason))
        return OKLO_ENO_TRANSPORT;
    const oklo_transport *real = on_demand.real->for_http;
    on_demand.stand_in = *real;
    on_demand.stand_in.open = open_on_demand;
    return real->open(real, fd, host, session);
}

oklo_transport *open_client_tls(const char *program, const tls_files *files, bool is_needed) {
    if (!is_needed && !files->trusted && !files->certificate)
        return &on_demand.stand_in;
    oklo_openssl_options options = options_for(files);
    oklo_transport *transport;
    char reason[OKLO_OPENSSL_REASON_SIZE];
    if (oklo_openssl_client(&transport, &options, reason))
        give_up(program, reason);
    return transport;
}

oklo_transport *open_server_tls(const char *program, const tls_files *files) {
    char reason[OKLO_OPENSSL_REASON_SIZE];
    server.program = program;
    server.options = options_for(files);
    if (files->certificate && oklo_openssl_server(&server.transport, &server.options, reason))
        give_up(program, reason);
    return server.transport;
}

static void on_renewal(oklo_loop *loop, oklo_signal *watcher, int number) {
    (void)loop, (void)watcher, (void)number;
    char reason[OKLO_OPENSSL_REASON_SIZE];
    if (oklo_openssl_replace_certificate(server.transport, &server.options, reason))
        (void)fprintf(stderr, "%s: keeping the old certificate: %s\n", server.program, reason);
    else
        (void)fprintf(stderr, "%s: replaced the certificate\n", server.program);
}

int watch_certificate(oklo_loop *loop) {
    if (!server.transport)
        return 0;
    (void)signal(SIGPIPE, SIG_IGN); /* Whoever read stderr at the start may have gone by then. */
    return oklo_signal_start(loop, &server.renewal, SIGUSR1, on_renewal);
}

void close_tls(oklo_transport *transport) {
    oklo_openssl_destroy(transport == &on_demand.stand_in ? on_demand.real : transport);
}

const char *describe_error(int error) {
    return error == OKLO_ENO_TRANSPORT ? on_demand.reason : oklo_strerror(error);
}

#else

static const char no_tls[] = "this build has no TLS: install OpenSSL 3's development files "
                             "(libssl-dev) and pkg-config, then run make without OPENSSL=0";

oklo_transport *open_client_tls(const char *program, const tls_files *files, bool is_needed) {
    if (is_needed || files->trusted || files->certificate)
        give_up(program, no_tls);
    return NULL;
}

oklo_transport *open_server_tls(const char *program, const tls_files *files) {
    if (files->certificate)
        give_up(program, no_tls);
    return NULL;
}

int watch_certificate(oklo_loop *loop) {
    (void)loop;
    return 0;
}

void close_tls(oklo_transport *transport) {
    (void)transport;
}

const char *describe_error(int error) {
    return error == OKLO_ENO_TRANSPORT ? no_tls : oklo_strerror(error);
}

#endif
