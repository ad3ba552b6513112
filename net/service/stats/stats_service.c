/* The filter that measures a service, and reports what the filters inside it have counted. */
#include "../../../reactor/support/spares_private.h"
#include "../stats_sources.h"
#include "stats_private.h"

#define SERVICE_METRIC(metric_kind, metric_name, text, ...)                                        \
    {                                                                                              \
        .name = metric_name, .help = text, .kind = metric_kind, .labels = {                        \
            "service",                                                                             \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

enum {
    STATUSES = OKLO_STATUS_DEAD + 1,
    PENDING = OKLO_TALLIES,
    STATUS,
    SHARES = STATUS + STATUSES
};

typedef struct stats_filter {
    oklo_stats_source source;
    oklo_service *service;
    uint64_t pending;
    oklo_spares timed_calls;
    oklo_series *duration, *outcomes[OKLO_CAUSES];
    oklo_share shares[SHARES];
} stats_filter;

typedef struct timed_call {
    stats_filter *filter;
    oklo_time started_at;
} timed_call;

static const oklo_metric duration = {.name = "oklo_service_call_duration_seconds",
                                     .help = "Time from a call to its result.",
                                     .kind = OKLO_HISTOGRAM,
                                     .is_time = true,
                                     .labels = {"service"}};
static const oklo_metric calls = SERVICE_METRIC(
    OKLO_COUNTER, "oklo_service_calls_total", "Calls, by success or cause of failure.", "outcome");
static const oklo_metric pending =
    SERVICE_METRIC(OKLO_GAUGE, "oklo_service_calls_pending", "Calls under way.", NULL);
static const oklo_metric status = SERVICE_METRIC(
    OKLO_GAUGE, "oklo_service_status", "Loops on which the service has this status.", "status");

/* The tallies that are left out share the metric before them. */
static const oklo_metric tallied[OKLO_TALLIES] = {
    [OKLO_TALLY_RETRIES] = SERVICE_METRIC(OKLO_COUNTER, "oklo_retries_total", "Retries.", NULL),
    [OKLO_TALLY_BUDGET_EXHAUSTED] =
        SERVICE_METRIC(OKLO_COUNTER, "oklo_retry_budget_exhausted_total",
                       "Retries that the budget refused.", NULL),
    [OKLO_TALLY_CALLS_BY_RETRIES] = SERVICE_METRIC(
        OKLO_COUNTER, "oklo_retry_calls_total", "Calls, by how many retries they took.", "retries"),
    [OKLO_TALLY_REMOVALS] = SERVICE_METRIC(OKLO_COUNTER, "oklo_accrual_removals_total",
                                           "Times that it was called dead.", NULL),
    [OKLO_TALLY_REVIVALS] =
        SERVICE_METRIC(OKLO_COUNTER, "oklo_accrual_revivals_total", "Times that it revived.", NULL),
    [OKLO_TALLY_DEAD] = SERVICE_METRIC(OKLO_GAUGE, "oklo_accrual_dead",
                                       "Loops on which it is dead, or due a probe.", NULL),
    [OKLO_TALLY_ENDPOINTS] =
        SERVICE_METRIC(OKLO_GAUGE, "oklo_balancer_endpoints", "Endpoints in the balancer.", NULL),
    [OKLO_TALLY_LOAD] = SERVICE_METRIC(OKLO_GAUGE, "oklo_balancer_load",
                                       "Calls under way at the balancer's endpoints.", NULL),
    [OKLO_TALLY_WAITING] = SERVICE_METRIC(OKLO_GAUGE, "oklo_limit_waiting",
                                          "Calls queued at the concurrency limit.", NULL),
};

/* ---- Calls ---- */

static oklo_cause outcome_of(const oklo_service *service, const oklo_result *result) {
    if (!result->error && oklo_service_has_failed(service, result))
        return OKLO_CAUSE_REPLY;
    return oklo_cause_of(result->by_caller ? -ECANCELED : result->error);
}

static void on_result(oklo_loop *loop, oklo_result *result, void *context) {
    timed_call call = *(timed_call *)context;
    stats_filter *filter = call.filter;
    oklo_stats_source *source = &filter->source;
    oklo_spares_give(loop, &filter->timed_calls, context);
    filter->pending--;
    if (!oklo_stats_is_off(source->stats)) {
        oklo_source_count(source, filter->outcomes, &calls, outcome_of(filter->service, result));
        oklo_source_record(
            source, &filter->duration, &duration, NULL,
            oklo_service_time(result, oklo_stats_clock(source->stats) - call.started_at));
    }
    oklo_service_close(filter->service);
}

/* The call is timed even while collection is off, which it may not be by the end. */
static oklo_future *call_measured(oklo_service *service, void *request,
                                  const oklo_context *context) {
    stats_filter *filter = service->state;
    timed_call *call = oklo_spares_take(service->loop, &filter->timed_calls, sizeof *call);
    if (!call)
        return NULL;
    *call = (timed_call){filter, oklo_stats_clock(filter->source.stats)};
    filter->pending++;
    oklo_service_hold(service);
    return oklo_future_ensure(service->loop, oklo_service_call(service->inner, request, context),
                              on_result, call);
}

/* ---- What the filters inside have counted ---- */

static void follow_tallies(stats_filter *filter) {
    static const char *const retries[] = {"0", "1", "2", "3", "4+"};
    oklo_tallies tallies = {0};
    const oklo_service *part = filter->service->inner;
    for (; part && part->type != filter->service->type; part = part->inner)
        if (part->type->tally)
            part->type->tally(part, &tallies);
    for (size_t i = 0, metric = 0; i < OKLO_TALLIES; i++) {
        metric = tallied[i].name ? i : metric;
        if (tallies.given[i])
            oklo_source_follow(&filter->source, &filter->shares[i], &tallied[metric],
                               retries[i - metric], tallies.values[i]);
    }
}

static void probe(oklo_loop *loop, oklo_task *task) {
    static const char *const statuses[STATUSES] = {"open", "busy", "dead"};
    (void)loop;
    stats_filter *filter = OKLO_CONTAINER_OF(task, stats_filter, source.probe);
    oklo_stats_source *source = &filter->source;
    oklo_status now = oklo_service_status(filter->service);
    oklo_source_follow(source, &filter->shares[PENDING], &pending, NULL, filter->pending);
    for (size_t i = 0; i < STATUSES; i++)
        oklo_source_follow(source, &filter->shares[STATUS + i], &status, statuses[i], now == i);
    follow_tallies(filter);
}

/* ---- Beginning and end ---- */

static void close_filter(oklo_service *service) {
    stats_filter *filter = service->state;
    follow_tallies(filter);
    oklo_source_withdraw(&filter->source, filter->shares, SHARES);
}

static void free_filter(oklo_service *service) {
    stats_filter *filter = service->state;
    oklo_task_stop(&filter->source.probe);
    oklo_spares_free(service->loop, &filter->timed_calls);
}

int oklo_service_add_stats(oklo_service **service, oklo_stats *stats, const char *name) {
    static const oklo_service_type type = {.call = call_measured,
                                           .close = close_filter,
                                           .free = free_filter,
                                           .state_size = sizeof(stats_filter)};
    int error = oklo_service_wrap(service, &type);
    if (error)
        return error;
    stats_filter *filter = (*service)->state;
    filter->service = *service;
    oklo_source_start(&filter->source, stats, OKLO_OR_DEFAULT(name, (*service)->name), probe);
    return 0;
}
