/* A pool's figures. It keeps most of them itself, for a probe to look at. */
#include "../../connect/pool_observer_private.h"
#include "../stats_sources.h"
#include "stats_private.h"

typedef struct pool_meter {
    oklo_source source;
    oklo_pool_observer observer;
    const oklo_pool *pool;
    oklo_series *connect_time;
} pool_meter;

static const oklo_metric connections = {.name = "oklo_pool_connections",
                                        .help = "Connections in the pool.",
                                        .kind = OKLO_GAUGE,
                                        .labels = {"pool", "state"}};
static const oklo_metric waiters = {.name = "oklo_pool_waiters",
                                    .help = "Borrowers waiting for room in the pool.",
                                    .kind = OKLO_GAUGE,
                                    .labels = {"pool"}};
static const oklo_metric connects = {.name = "oklo_pool_connects_total",
                                     .help = "Attempts to open a connection.",
                                     .labels = {"pool", "outcome"}};
static const oklo_metric connect_time = {
    .name = "oklo_pool_connect_duration_seconds",
    .help = "Time that each successful connect took, without its lookup.",
    .kind = OKLO_HISTOGRAM,
    .is_time = true,
    .labels = {"pool"}};

static void on_connect(oklo_pool_observer *observer, oklo_time duration) {
    pool_meter *meter = OKLO_CONTAINER_OF(observer, pool_meter, observer);
    oklo_source_record(&meter->source, &meter->connect_time, &connect_time, NULL, duration);
}

static void tally(oklo_source *source, oklo_tallies *tallies) {
    oklo_pool_usage usage = oklo_pool_usage_of(OKLO_CONTAINER_OF(source, pool_meter, source)->pool);
    oklo_tallies_add(tallies, &connections, "leased", usage.leased);
    oklo_tallies_add(tallies, &connections, "idle", usage.idle);
    oklo_tallies_add(tallies, &connections, "connecting", usage.connecting);
    oklo_tallies_add(tallies, &waiters, NULL, usage.waiting);
    oklo_tallies_add(tallies, &connects, "success", usage.connects);
    oklo_tallies_add(tallies, &connects, "failure", usage.connect_failures);
}

static void on_destroy(oklo_pool_observer *observer) {
    pool_meter *meter = OKLO_CONTAINER_OF(observer, pool_meter, observer);
    oklo_source_stop(&meter->source);
    oklo_loop_free(meter->source.loop, meter);
}

int oklo_pool_add_stats(oklo_pool *pool, oklo_stats *stats, const char *name) {
    oklo_loop *loop = oklo_pool_loop(pool);
    if (oklo_loop_is_closing(loop))
        return -ECANCELED;
    pool_meter *meter = oklo_loop_allocate(loop, sizeof *meter);
    if (!meter)
        return -ENOMEM;
    meter->pool = pool;
    meter->observer = (oklo_pool_observer){on_connect, on_destroy};
    int error = oklo_pool_observe(pool, &meter->observer);
    if (error)
        oklo_loop_free(loop, meter);
    else
        oklo_source_start(&meter->source, stats, name, tally);
    return error;
}
