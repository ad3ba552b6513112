/* A pool's figures. It keeps most of them itself, for a probe to look at. */
#include "../../connect/pool_observer_private.h"
#include "../stats_sources.h"
#include "stats_private.h"

enum { LEASED, IDLE, CONNECTING, WAITING, CONNECTS, FAILURES, SHARES };

typedef struct pool_meter {
    oklo_stats_source source;
    oklo_pool_observer observer;
    const oklo_pool *pool;
    oklo_series *connect_time;
    oklo_share shares[SHARES];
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

static void probe(oklo_loop *loop, oklo_task *task) {
    (void)loop;
    pool_meter *meter = OKLO_CONTAINER_OF(task, pool_meter, source.probe);
    oklo_stats_source *source = &meter->source;
    oklo_share *shares = meter->shares;
    oklo_pool_usage usage = oklo_pool_usage_of(meter->pool);
    oklo_source_follow(source, &shares[LEASED], &connections, "leased", usage.leased);
    oklo_source_follow(source, &shares[IDLE], &connections, "idle", usage.idle);
    oklo_source_follow(source, &shares[CONNECTING], &connections, "connecting", usage.connecting);
    oklo_source_follow(source, &shares[WAITING], &waiters, NULL, usage.waiting);
    oklo_source_follow(source, &shares[CONNECTS], &connects, "success", usage.connects);
    oklo_source_follow(source, &shares[FAILURES], &connects, "failure", usage.connect_failures);
}

static void on_destroy(oklo_pool_observer *observer) {
    pool_meter *meter = OKLO_CONTAINER_OF(observer, pool_meter, observer);
    oklo_loop *loop = oklo_pool_loop(meter->pool);
    oklo_task_stop(&meter->source.probe);
    if (!oklo_loop_is_closing(
            loop)) { /* A teardown frees without calling the user, as a receiver would be. */
        probe(loop, &meter->source.probe);
        oklo_source_withdraw(&meter->source, meter->shares, SHARES);
    }
    oklo_loop_free(loop, meter);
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
        oklo_source_start(&meter->source, stats, name, probe);
    return error;
}
