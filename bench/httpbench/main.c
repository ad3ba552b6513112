/* httpbench: keeps some connections busy until a number of requests have completed. */
#include "../../http/programs/support/descriptors.h"
#include "../../http/programs/support/options.h"
#include "../../http/programs/support/tls.h"
#include "report.h"

#include <inttypes.h>
#include <oklo/http/client.h>
#include <oklo/http/server.h>
#include <oklo/http/url.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Errors may outnumber successes by one for each socket, as when a server restarts, and these. */
enum { ERRORS_TOLERATED = 100, SPARE_DESCRIPTORS = 8 };

/* Connections are opened this many at a time, a millisecond apart. A listener's queue may hold as
 * few as 128, and FreeBSD resets those that come when it is full. */
enum { STARTED_AT_ONCE = 50 };

static const char help[] =
    "Usage: httpbench [OPTION...] [URL]\n"
    "Keeps keep-alive connections busy, one request in flight on each, and reports rate and\n"
    "latency. Without a URL it serves Hello World itself, from the same loop, over loopback TCP.\n"
    "\n"
    "  --requests N  how many must complete (1000000)\n"
    "  --sockets N   connections (100)\n"
    "  --timeout S   seconds for a connection, a response or a stall (10)\n"
    "  --cacert FILE for https, trust only these certificates (the system's)\n"
    "  --cert FILE   show this certificate chain if the server asks for one\n"
    "  --key FILE    its private key (in the same file)\n"
    "  --json        print one JSON object\n"
    "  --help        print this\n"
    "\n"
    "A request that fails, or gets a 4xx or 5xx, counts as an error and is made again. If errors\n"
    "persist it gives up, with exit status 1.\n";

static const char greeting[] = "Hello World\n";

typedef struct benchmark {
    uint64_t requests;
    size_t sockets;
    oklo_time timeout;
    bool json, is_secure;
    tls_settings tls;

    oklo_transport *transport;
    oklo_loop *loop;
    oklo_http_client *client;
    oklo_http_fetch_options fetch;
    char own_url[sizeof "http:///" + OKLO_ADDRESS_TEXT_SIZE];
    uint64_t unsent;
    size_t idle;      /* Sockets whose first request, or first since an error, is still to start. */
    uint64_t trouble; /* Errors that later successes have not made up for. */
    oklo_time started_at, troubled_since;
    bool over;
    char failure[128]; /* Why it gave up, or "". */
    oklo_timer starter, progress;
    results run;
} benchmark;

static void end_run(benchmark *bench, const char *failure) {
    bench->over = true;
    bench->run.elapsed = oklo_loop_read_clock(bench->loop) - bench->started_at;
    snprintf(bench->failure, sizeof bench->failure, "%s", failure);
    oklo_loop_stop(bench->loop);
}

static void send_next(benchmark *bench) {
    if (!bench->unsent)
        return;
    bench->unsent--;
    int error = oklo_http_fetch_start(NULL, bench->client, &bench->fetch);
    if (error)
        end_run(bench, oklo_strerror(error));
}

static void start_some(oklo_loop *loop, oklo_timer *timer) {
    benchmark *bench = OKLO_CONTAINER_OF(timer, benchmark, starter);
    for (int i = 0; i < STARTED_AT_ONCE && bench->idle && !bench->over; i++) {
        bench->idle--;
        send_next(bench);
    }
    if (bench->idle)
        oklo_timer_start(loop, timer, OKLO_MILLISECOND, start_some);
}

static void count_error(benchmark *bench, int error, int status) {
    oklo_time now = oklo_loop_now(bench->loop);
    bench->run.errors++;
    bench->unsent++;
    if (!bench->trouble++)
        bench->troubled_since = now;
    if (bench->trouble <= bench->sockets + ERRORS_TOLERATED &&
        now - bench->troubled_since < bench->timeout) {
        if (!bench->idle++)
            oklo_timer_start(bench->loop, &bench->starter, OKLO_MILLISECOND, start_some);
        return;
    }
    char answer[64];
    snprintf(answer, sizeof answer, "status %d%s", status,
             status == 200 ? " with the wrong body" : "");
    end_run(bench, error ? oklo_strerror(error) : answer);
}

static bool is_expected(const benchmark *bench, const oklo_http_response *response) {
    if (bench->fetch.url != bench->own_url)
        return response->status < 400;
    return response->status == 200 && oklo_slice_is(response->body, greeting);
}

static void on_done(const oklo_http_response *response, int error, void *context) {
    benchmark *bench = context;
    if (bench->over)
        return;
    if (error || !is_expected(bench, response)) {
        count_error(bench, error, response->status);
        return;
    }
    bench->trouble -= bench->trouble > 0;
    latency_record(&bench->run.completed, response->timings.total);
    if (bench->run.completed.histogram.count == bench->requests)
        end_run(bench, "");
    else
        send_next(bench);
}

static void skip_body(oklo_http_fetch *fetch, oklo_slice piece, void *context) {
    (void)fetch, (void)piece, (void)context;
}

static void greet(oklo_http_request *request, void *context) {
    (void)context;
    oklo_http_respond(request, 200, "text/plain", greeting, sizeof greeting - 1);
}

static int serve_itself(benchmark *bench) {
    oklo_http_server *server;
    oklo_http_server_options options = {.max_connections = 2 * bench->sockets};
    int error = oklo_http_server_create(&server, bench->loop, &options);
    if (error)
        return error;
    char address[OKLO_ADDRESS_TEXT_SIZE];
    snprintf(bench->own_url, sizeof bench->own_url, "http://%s/",
             oklo_address_format(oklo_http_server_address(server), address));
    bench->fetch.url = bench->own_url;
    return oklo_http_route(server, "GET", "/", greet, NULL);
}

static int set_up(benchmark *bench) {
    oklo_http_client_options options = {
        .pool = {.max_connections = bench->sockets,
                 .max_waiting = bench->sockets,
                 .connect.timeout = bench->timeout},
        .response_timeout = bench->timeout,
        .stall_timeout = bench->timeout,
        .tls = bench->transport,
        .user_agent = "",
    };
    int error = oklo_loop_create(&bench->loop, NULL);
    if (!error && !bench->fetch.url)
        error = serve_itself(bench);
    return error ? error : oklo_http_client_create(&bench->client, bench->loop, &options);
}

static void show_progress(oklo_loop *loop, oklo_timer *timer) {
    (void)loop;
    const benchmark *bench = OKLO_CONTAINER_OF(timer, benchmark, progress);
    fprintf(stderr, "%" PRIu64 " of %" PRIu64 "\r", bench->run.completed.histogram.count,
            bench->requests);
}

static int run(benchmark *bench) {
    if (isatty(STDERR_FILENO))
        oklo_timer_repeat(bench->loop, &bench->progress, OKLO_SECOND / 4, show_progress);
    bench->unsent = bench->requests;
    bench->started_at = oklo_loop_read_clock(bench->loop);
    bench->idle = bench->sockets;
    start_some(bench->loop, &bench->starter);
    int error = oklo_loop_run(bench->loop);
    if (oklo_timer_is_running(&bench->progress))
        fprintf(stderr, "%40s\r", "");
    return error;
}

static void take_url(benchmark *bench, const command_line *line, const char *text) {
    oklo_url url;
    int error = oklo_url_parse(&url, oklo_slice_of(text));
    if (error)
        usage_error(line, "bad URL: %s", oklo_strerror(error));
    bench->is_secure = url.secure;
    bench->fetch.url = text;
    bench->fetch.on_body = skip_body;
}

static void read_options(benchmark *bench, int argc, char **argv) {
    static const struct option options[] = {
        {"requests", required_argument, NULL, 'r'},
        {"sockets", required_argument, NULL, 's'},
        {"timeout", required_argument, NULL, 't'},
        {"json", no_argument, NULL, 'j'},
        {"cacert", required_argument, NULL, TLS_CLIENT_TRUSTED},
        {"cert", required_argument, NULL, TLS_CLIENT_CERTIFICATE},
        {"key", required_argument, NULL, TLS_CLIENT_KEY},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    command_line line = {"httpbench", help, options, argc, argv, NULL};
    for (int option; (option = next_option(&line)) != -1;) {
        if (option == 'r')
            bench->requests = option_number(&line, 1, 1000000000000);
        else if (option == 's')
            bench->sockets = (size_t)option_number(&line, 1, 1000000);
        else if (option == 't')
            bench->timeout = option_seconds(&line);
        else if (!read_tls_option(option, &bench->tls))
            bench->json = true;
    }
    check_tls(&line, &bench->tls);
    if (argc - optind > 1)
        usage_error(&line, "takes at most one URL");
    if (optind < argc)
        take_url(bench, &line, argv[optind]);
    if (bench->sockets > bench->requests)
        bench->sockets = (size_t)bench->requests;
    size_t needed = (bench->fetch.url ? 1 : 2) * bench->sockets + SPARE_DESCRIPTORS;
    if (claim_descriptors(needed) < needed)
        usage_error(&line, "--sockets %zu needs %zu descriptors; raise ulimit -n", bench->sockets,
                    needed);
}

int main(int argc, char **argv) {
    static benchmark bench = {
        .requests = 1000000,
        .sockets = 100,
        .timeout = 10 * OKLO_SECOND,
        .fetch = {.no_redirects = true, .on_done = on_done, .context = &bench},
    };
    hold_standard_descriptors();
    read_options(&bench, argc, argv);
    bench.transport = open_client_tls("httpbench", &bench.tls.client, bench.is_secure);
    int error = set_up(&bench);
    if (!error)
        error = run(&bench);
    bench.over = true;
    oklo_loop_destroy(bench.loop);
    close_tls(bench.transport);
    if (error) {
        fprintf(stderr, "httpbench: %s\n", oklo_strerror(error));
        return EXIT_FAILURE;
    }
    (bench.json ? report_json : report_text)(&bench.run);
    if (fflush(stdout) || ferror(stdout)) {
        perror("httpbench: cannot write the output");
        return EXIT_FAILURE;
    }
    if (bench.failure[0])
        fprintf(stderr, "httpbench: gave up: %s\n", bench.failure);
    return bench.failure[0] ? EXIT_FAILURE : EXIT_SUCCESS;
}
