/* The connections that a server accepts. */
#include "../stats_sources.h"
#include "stats_private.h"

struct oklo_listener_meter {
    oklo_stats_source source;
    uint64_t open;
    oklo_share open_share;
    oklo_series *accepted, *duration, *requests, *received, *sent, *closed[OKLO_CAUSES];
};

static const oklo_metric open_now = {.name = "oklo_connections",
                                     .help = "Accepted connections that are open.",
                                     .kind = OKLO_GAUGE,
                                     .labels = {"server"}};
static const oklo_metric accepted = {.name = "oklo_connections_accepted_total",
                                     .help = "Connections accepted.",
                                     .labels = {"server"}};
static const oklo_metric closed = {.name = "oklo_connections_closed_total",
                                   .help = "Connections closed, by how they ended.",
                                   .labels = {"server", "outcome"}};
static const oklo_metric duration = {.name = "oklo_connection_duration_seconds",
                                     .help = "How long each closed connection was open.",
                                     .kind = OKLO_HISTOGRAM,
                                     .is_time = true,
                                     .labels = {"server"}};
static const oklo_metric requests = {.name = "oklo_connection_requests",
                                     .help = "Requests on each closed connection.",
                                     .kind = OKLO_HISTOGRAM,
                                     .labels = {"server"}};
static const oklo_metric bytes = {.name = "oklo_connection_bytes",
                                  .help = "Bytes on each closed connection; for HTTP, of bodies.",
                                  .kind = OKLO_HISTOGRAM,
                                  .labels = {"server", "direction"}};

static void probe(oklo_loop *loop, oklo_task *task) {
    (void)loop;
    oklo_listener_meter *meter = OKLO_CONTAINER_OF(task, oklo_listener_meter, source.probe);
    oklo_source_follow(&meter->source, &meter->open_share, &open_now, NULL, meter->open);
}

int oklo_listener_meter_create(oklo_listener_meter **meter, oklo_stats *stats, const char *name) {
    oklo_stats_source *source;
    int error = oklo_source_allocate(&source, stats, sizeof **meter);
    *meter = (oklo_listener_meter *)source;
    if (error)
        return error;
    oklo_source_start(source, stats, name, probe);
    oklo_source_record(source, &(*meter)->accepted, &accepted, NULL, 0);
    return 0;
}

void oklo_listener_meter_opened(oklo_listener_meter *meter) {
    meter->open++;
    oklo_source_record(&meter->source, &meter->accepted, &accepted, NULL, 1);
}

void oklo_listener_meter_closed(oklo_listener_meter *meter, const oklo_connection_totals *totals,
                                int reason) {
    oklo_stats_source *source = &meter->source;
    meter->open--;
    if (oklo_stats_is_off(source->stats))
        return;
    oklo_time age = oklo_loop_now(source->stats->loop) - totals->opened_at;
    oklo_source_count(source, meter->closed, &closed, oklo_cause_of(reason));
    oklo_source_record(source, &meter->duration, &duration, NULL, age);
    oklo_source_record(source, &meter->requests, &requests, NULL, totals->requests);
    oklo_source_record(source, &meter->received, &bytes, "received", totals->bytes_received);
    oklo_source_record(source, &meter->sent, &bytes, "sent", totals->bytes_sent);
}
