/* An observer that measures a server. Of what a client sends, nothing becomes a label: a route is
 * its pattern, and methods, statuses and causes come from fixed sets. */
#include "../stats.h"

#include "../../net/service/source_private.h"
#include "../../net/service/stats_sources.h"
#include "../../net/text/text_private.h"
#include "../../reactor/resource_private.h"
#include "../../reactor/support/table_private.h"
#include "../server/extension_private.h"
#include "../wire/wire_private.h"

/* Finding a series by its labels takes far longer than recording in it, so they are remembered. */
typedef struct request_kind {
    oklo_table_entry entry;
    const char *route;
    oklo_series *requests, *duration;
} request_kind;

typedef struct server_meter {
    oklo_source source;
    oklo_http_observer observer;
    const oklo_http_server *server; /* NULL once it is being freed. */
    uint64_t pending, received, sent;
    oklo_listener_meter *connections;
    oklo_series *failures[OKLO_CAUSES];
    oklo_table kinds;
} server_meter;

static const oklo_metric requests = {.name = "oklo_http_requests_total",
                                     .help = "Requests that are over, answered or not.",
                                     .labels = {"server", "route", "method", "status"}};
static const oklo_metric duration = {
    .name = "oklo_http_request_duration_seconds",
    .help = "Time from a request's first byte to the end of its response.",
    .kind = OKLO_HISTOGRAM,
    .is_time = true,
    .labels = {"server", "route"}};
static const oklo_metric failures = {.name = "oklo_http_failures_total",
                                     .help = "Requests that were refused or cut short.",
                                     .labels = {"server", "cause"}};
static const oklo_metric pending = {.name = "oklo_http_requests_pending",
                                    .help = "Requests under way.",
                                    .kind = OKLO_GAUGE,
                                    .labels = {"server"}};
static const oklo_metric bytes = {.name = "oklo_http_body_bytes_total",
                                  .help = "Bytes in the bodies of requests that are over.",
                                  .labels = {"server", "direction"}};
static const oklo_metric draining = {
    .name = "oklo_http_draining",
    .help = "Loops on which the server is finishing its last requests.",
    .kind = OKLO_GAUGE,
    .labels = {"server"}};

/* It takes the place of a status that would pass for success. */
enum { CUT = 1 };

static server_meter *meter_of(oklo_http_observer *observer) {
    return OKLO_CONTAINER_OF(observer, server_meter, observer);
}

static void record(server_meter *meter, const oklo_http_request *request,
                   const request_kind *kind) {
    oklo_stats *stats = meter->source.stats;
    /* oklo_loop_now stands still during a turn, and would hide a handler that blocks. */
    oklo_time now = oklo_loop_peek_clock(meter->source.loop);
    oklo_stats_record(stats, kind->requests, 1);
    oklo_stats_record(stats, kind->duration, (int64_t)(now - request->started_at));
}

/* A kind is remembered only if it has a series of its own, unlike the statuses that share "5xx".
 * So the registry's limit on series bounds the kinds too. */
static void record_new_kind(server_meter *meter, const oklo_http_request *request, int status,
                            uint64_t hash) {
    oklo_stats *stats = meter->source.stats;
    char code[OKLO_NUMBER_SIZE] = {0};
    oklo_put_number(code, (uint64_t)status, 10);
    bool is_class = status > CUT && !oklo_http_reason(status)[0];
    if (is_class)
        code[1] = code[2] = 'x';
    unsigned method = oklo_http_method_index(request->head->method);
    const char *labels[] = {meter->source.name, OKLO_OR_DEFAULT(request->route, "none"),
                            oklo_http_method_name(method, "other"),
                            status == CUT ? "cut"
                            : status      ? code
                                          : "none"};
    request_kind kind = {.route = request->route};
    oklo_stats_find(&kind.requests, stats, &requests, labels);
    oklo_stats_find(&kind.duration, stats, &duration, labels);
    record(meter, request, &kind);
    if (!kind.requests || !kind.duration || is_class)
        return;
    request_kind *kept = oklo_loop_allocate(meter->source.loop, sizeof *kept);
    if (kept)
        *kept = kind;
    if (kept && oklo_table_add(meter->source.loop, &meter->kinds, &kept->entry, hash))
        oklo_loop_free(meter->source.loop, kept);
}

/* The hash has the method and the status whole in its top half, so only the route is compared. */
static void record_by_kind(server_meter *meter, const oklo_http_request *request, int status) {
    uint64_t key = oklo_http_method_index(request->head->method) << 16 | (unsigned)status;
    uint64_t hash = key << 32 | ((uintptr_t)request->route + key) * 0x9e3779b97f4a7c15U >> 32;
    OKLO_TABLE_EACH (entry, &meter->kinds, hash) {
        const request_kind *kind = OKLO_CONTAINER_OF(entry, request_kind, entry);
        if (kind->route == request->route) {
            record(meter, request, kind);
            return;
        }
    }
    record_new_kind(meter, request, status, hash);
}

static void on_request(oklo_http_observer *observer, oklo_http_request *request) {
    (void)request;
    meter_of(observer)->pending++;
}

/* A client that leaves or stalls is no error of the server's. */
static bool is_clients_doing(int error) {
    return error == OKLO_ECLOSED || error == OKLO_ETRUNCATED || error == -ECONNRESET ||
           error == -EPIPE || error == -ETIMEDOUT || error == OKLO_EREAD_TIMEOUT ||
           error == OKLO_EWRITE_TIMEOUT;
}

static void on_complete(oklo_http_observer *observer, const oklo_http_request *request, int error) {
    server_meter *meter = meter_of(observer);
    meter->pending--;
    if (!oklo_stats_is_on(meter->source.stats))
        return;
    meter->received += request->bytes_received;
    meter->sent += request->bytes_sent;
    int status = request->status;
    if (OKLO_UNLIKELY(error)) {
        oklo_source_count(&meter->source, meter->failures, &failures, error);
        if (status && status < 400 && !is_clients_doing(error))
            status = CUT;
    }
    record_by_kind(meter, request, status);
}

static void on_open(oklo_http_observer *observer, const oklo_http_connection *connection) {
    (void)connection;
    oklo_listener_meter_opened(meter_of(observer)->connections);
}

static void on_close(oklo_http_observer *observer, const oklo_http_connection *connection,
                     int reason) {
    oklo_connection_totals totals = {connection->opened_at, connection->requests,
                                     connection->bytes_received, connection->bytes_sent};
    oklo_listener_meter_closed(meter_of(observer)->connections, &totals, reason);
}

static void tally(oklo_source *source, oklo_tallies *tallies) {
    const server_meter *meter = OKLO_CONTAINER_OF(source, server_meter, source);
    oklo_tallies_add(tallies, &pending, NULL, meter->pending);
    oklo_tallies_add(tallies, &draining, NULL,
                     meter->server && oklo_server_is_draining(meter->server));
    oklo_tallies_add(tallies, &bytes, "received", meter->received);
    oklo_tallies_add(tallies, &bytes, "sent", meter->sent);
}

static void free_meter(oklo_loop *loop, oklo_http_observer *observer) {
    server_meter *meter = meter_of(observer);
    for (size_t i = 0; i < meter->kinds.capacity; i++) {
        for (oklo_table_entry *entry; (entry = meter->kinds.chains[i]);) {
            oklo_table_remove(&meter->kinds, entry);
            oklo_loop_free(loop, OKLO_CONTAINER_OF(entry, request_kind, entry));
        }
    }
    oklo_table_free(loop, &meter->kinds);
    if (!oklo_loop_is_closing(loop)) /* The teardown frees it, and may have already. */
        oklo_listener_meter_destroy(meter->connections);
    meter->server = NULL;
    oklo_source_stop(&meter->source);
    oklo_loop_free(loop, meter);
}

int oklo_http_server_add_stats(oklo_http_server *server, oklo_stats *stats, const char *name) {
    oklo_loop *loop = oklo_http_server_loop(server);
    server_meter *meter = oklo_loop_allocate(loop, sizeof *meter);
    int error = meter ? oklo_listener_meter_create(&meter->connections, stats, name) : -ENOMEM;
    if (error) {
        oklo_loop_free(loop, meter);
        return error;
    }
    meter->server = server;
    oklo_source_start(&meter->source, stats, name, tally);
    meter->observer = (oklo_http_observer){on_open, on_request, on_complete, on_close};
    return oklo_server_add_observer(server, &meter->observer, free_meter);
}
