/* The connections that a server accepts. */
#include "../stats_sources.h"
#include "stats_private.h"

struct oklo_listener_meter {
    oklo_source source;
    oklo_resource resource;
    uint64_t open;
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

static void tally(oklo_source *source, oklo_tallies *tallies) {
    oklo_listener_meter *meter = OKLO_CONTAINER_OF(source, oklo_listener_meter, source);
    oklo_tallies_add(tallies, &open_now, NULL, meter->open);
}

void oklo_listener_meter_destroy(oklo_listener_meter *meter) {
    if (!meter)
        return;
    oklo_resource_detach(&meter->resource);
    oklo_source_stop(&meter->source);
    oklo_loop_free(meter->source.loop, meter);
}

static void free_meter(oklo_resource *resource) {
    oklo_listener_meter_destroy(OKLO_CONTAINER_OF(resource, oklo_listener_meter, resource));
}

int oklo_listener_meter_create(oklo_listener_meter **result, oklo_stats *stats, const char *name) {
    static const oklo_resource_type type = {.free = free_meter};
    *result = NULL;
    if (oklo_loop_is_closing(stats->loop))
        return -ECANCELED;
    oklo_listener_meter *meter = *result = oklo_loop_allocate(stats->loop, sizeof *meter);
    if (!meter)
        return -ENOMEM;
    oklo_resource_attach(stats->loop, &meter->resource, &type);
    oklo_source_start(&meter->source, stats, name, tally);
    oklo_source_record(&meter->source, &meter->accepted, &accepted, NULL, 0);
    return 0;
}

void oklo_listener_meter_opened(oklo_listener_meter *meter) {
    meter->open++;
    oklo_source_record(&meter->source, &meter->accepted, &accepted, NULL, 1);
}

void oklo_listener_meter_closed(oklo_listener_meter *meter, const oklo_connection_totals *totals,
                                int reason) {
    oklo_source *source = &meter->source;
    meter->open--;
    if (oklo_stats_is_off(source->stats))
        return;
    oklo_time age = oklo_loop_now(source->loop) - totals->opened_at;
    oklo_source_count(source, meter->closed, &closed, reason);
    oklo_source_record(source, &meter->duration, &duration, NULL, age);
    oklo_source_record(source, &meter->requests, &requests, NULL, totals->requests);
    oklo_source_record(source, &meter->received, &bytes, "received", totals->bytes_received);
    oklo_source_record(source, &meter->sent, &bytes, "sent", totals->bytes_sent);
}
