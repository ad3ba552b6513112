/* gateway: a reverse proxy, made of a route and a stack of services. See docs/gateway.md. */
#include "../support/descriptors.h"
#include "../support/observing.h"
#include "../support/options.h"

#include <oklo/http/service.h>
#include <oklo/net/service/balancer.h>
#include <oklo/net/service/filters.h>
#include <oklo/net/service/stats_sources.h>
#include <oklo/reactor/signal.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define GRACE (30 * OKLO_SECOND)

enum { MAX_BACKENDS = 256, MAX_CLIENTS = 65536, SPARE_DESCRIPTORS = 16 };

static const char help[] =
    "Usage: gateway --backend HOST:PORT [--backend HOST:PORT]... [OPTION]...\n"
    "Forwards each request to a healthy, quick backend, and retries when that is safe.\n"
    "SIGTERM or SIGINT finishes what is in flight, for up to 30 s; a second one stops at once.\n"
    "\n"
    "  --backend HOST:PORT  or unix:PATH\n"
    "  --port P             default 8080; 0 picks a free one\n"
    "  --host ADDR          an IP address or unix:PATH; default 127.0.0.1\n"
    "  --timeout S          for a reply to begin, with the upload and any retries;\n"
    "                       default: only a backend that is silent for 60 s fails\n" OBSERVING_HELP
    "  --help\n";

typedef struct settings {
    oklo_http_server_options server;
    oklo_http_client_options client;
    const char *backends[MAX_BACKENDS];
    size_t backend_count;
    oklo_time timeout;
    observing_settings observing;
} settings;

static observers seen; /* Its stats are NULL without --admin-port. */

/* ---- The stack, from the inside out ---- */

static int add_backend(oklo_service *balancer, oklo_http_client *client, const char *address) {
    oklo_service *backend;
    int error = oklo_http_endpoint_create(&backend, client, address);
    if (!error)
        error = oklo_service_add_accrual(&backend, NULL);
    if (!error)
        error = oklo_http_endpoint_add_tracing(&backend, seen.tracing, 0);
    if (!error && seen.stats)
        error = oklo_service_add_stats(&backend, seen.stats, NULL);
    return error ? error : oklo_balancer_add(balancer, backend);
}

static int build_stack(oklo_service **stack, oklo_loop *loop, const settings *chosen) {
    oklo_http_client *client;
    int error = oklo_http_client_create(&client, loop, &chosen->client);
    if (!error && seen.stats)
        error = oklo_pool_add_stats(oklo_http_client_pool(client), seen.stats, "backends");
    if (!error)
        error =
            oklo_balancer_create(stack, loop, &(oklo_balancer_options){.policy = OKLO_PEAK_EWMA});
    for (size_t i = 0; !error && i < chosen->backend_count; i++)
        error = add_backend(*stack, client, chosen->backends[i]);
    if (!error)
        error = oklo_service_add_retry(stack, NULL);
    if (!error)
        error = oklo_service_add_deadline(stack, chosen->timeout);
    return error || !seen.stats ? error : oklo_service_add_stats(stack, seen.stats, "all");
}

/* ---- The server ---- */

static oklo_http_server *server; /* NULL once it has closed. */
static bool stopping;

static void on_closed(void *context) {
    (void)context;
    server = NULL;
    close_admin(&seen);
}

static void on_signal(oklo_loop *loop, oklo_signal *watcher, int number) {
    (void)loop, (void)watcher, (void)number;
    if (server)
        oklo_http_server_close(server, stopping ? 0 : GRACE, on_closed, NULL);
    stopping = true;
}

static bool is_healthy(void *stack) {
    return !stopping && oklo_service_status(stack) != OKLO_STATUS_DEAD;
}

static int serve(oklo_loop *loop, const settings *chosen) {
    static oklo_signal terminate;
    static oklo_signal interrupt;
    oklo_service *stack;
    int error = oklo_http_server_create(&server, loop, &chosen->server);
    if (!error)
        error = start_observing(&seen, loop, server, &chosen->observing);
    if (!error)
        error = build_stack(&stack, loop, chosen);
    if (!error)
        error = oklo_http_route_proxy(server, "/*", stack);
    if (!error)
        error = open_admin(&seen, is_healthy, stack);
    if (!error)
        error = oklo_signal_start(loop, &terminate, SIGTERM, on_signal);
    if (!error)
        error = oklo_signal_start(loop, &interrupt, SIGINT, on_signal);
    if (error)
        return error;
    announce(&seen, server);
    return run_and_flush(&seen);
}

/* ---- The command line ---- */

static void read_backend(const command_line *line, settings *chosen) {
    char host[OKLO_HOST_SIZE];
    uint16_t port;
    if (oklo_address_split(optarg, host, &port))
        usage_error(line, "--backend takes HOST:PORT, not '%s'", optarg);
    if (chosen->backend_count == MAX_BACKENDS)
        usage_error(line, "there can be at most %d backends", MAX_BACKENDS);
    chosen->backends[chosen->backend_count++] = optarg;
}

static settings read_settings(int argc, char **argv) {
    static const struct option options[] = {
        {"backend", required_argument, NULL, 'b'},
        {"port", required_argument, NULL, 'p'},
        {"host", required_argument, NULL, 'H'},
        {"timeout", required_argument, NULL, 't'},
        {"admin-port", required_argument, NULL, 'a'},
        {"zipkin", required_argument, NULL, 'z'},
        {"sample", required_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    command_line line = {
        .program = "gateway", .help = help, .options = options, .argc = argc, .argv = argv};
    settings chosen = {.server.listen.port = 8080, .timeout = OKLO_NEVER};
    for (int option; (option = next_option(&line)) != -1;) {
        if (option == 'a' || option == 'z' || option == 's')
            read_observing_option(&line, option, &chosen.observing);
        else if (option == 'b')
            read_backend(&line, &chosen);
        else if (option == 'p')
            chosen.server.listen.port = (uint16_t)option_number(&line, 0, UINT16_MAX);
        else if (option == 'H')
            chosen.server.listen.host = optarg;
        else
            chosen.timeout = chosen.client.response_timeout = option_seconds(&line);
    }
    if (optind < argc)
        usage_error(&line, "unexpected argument '%s'", argv[optind]);
    if (!chosen.backend_count)
        usage_error(&line, "give at least one --backend");
    check_observing(&line, &chosen.observing);
    return chosen;
}

int main(int argc, char **argv) {
    settings chosen = read_settings(argc, argv);
    /* Every client may need a backend connection of its own, for as long as it likes. The spare
     * descriptors are for the loop, the listeners and name lookups. */
    size_t descriptors = claim_descriptors((size_t)2 * MAX_CLIENTS + SPARE_DESCRIPTORS);
    chosen.server.max_connections = chosen.client.pool.max_connections =
        descriptors < SPARE_DESCRIPTORS + 2 ? 1 : (descriptors - SPARE_DESCRIPTORS) / 2;
    oklo_loop *loop;
    int error = oklo_loop_create(&loop, NULL);
    if (!error)
        error = serve(loop, &chosen);
    if (error)
        (void)fprintf(stderr, "gateway: %s\n", oklo_strerror(error));
    oklo_loop_destroy(loop);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
