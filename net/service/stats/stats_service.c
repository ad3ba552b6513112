/* The filter that measures a service, and reports what the filters inside it have counted. */
#include "../../../reactor/support/spares_private.h"
#include "../stats_sources.h"
#include "stats_private.h"

/* For how long an outcome says something about a service's health. */
#define LATELY (10 * OKLO_SECOND)

typedef struct stats_filter {
    oklo_source source;
    oklo_service *service;
    uint64_t pending;
    oklo_spares timed_calls;
    oklo_series *duration, *outcomes[OKLO_CAUSES], *late_outcomes[OKLO_CAUSES];
    /* When it last had each outcome, of those that are its own doing, and any failure; or 0. */
    oklo_time heard_at[OKLO_CAUSES], failed_at;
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
static const oklo_metric calls = {.name = "oklo_service_calls_total",
                                  .help = "Calls, by success or cause of failure.",
                                  .labels = {"service", "outcome"}};
static const oklo_metric pending = {.name = "oklo_service_calls_pending",
                                    .help = "Calls under way.",
                                    .kind = OKLO_GAUGE,
                                    .labels = {"service"}};
static const oklo_metric status = {.name = "oklo_service_status",
                                   .help = "Loops on which the service has this status.",
                                   .kind = OKLO_GAUGE,
                                   .labels = {"service", "status"}};
static const oklo_metric late_failures = {
    .name = "oklo_service_late_failures_total",
    .help = "Calls that succeeded, and whose replies were then cut.",
    .labels = {"service", "cause"}};
static const oklo_metric health = {.name = "oklo_service_health",
                                   .help = "Loops on which the service is ok, failing or unknown.",
                                   .kind = OKLO_GAUGE,
                                   .labels = {"service", "health"}};
static const oklo_metric heard = {.name = "oklo_service_outcome_timestamp_seconds",
                                  .help =
                                      "When the service last succeeded, or failed for this cause.",
                                  .kind = OKLO_GAUGE,
                                  .labels = {"service", "outcome"},
                                  .is_moment = true};

/* ---- Calls ---- */

static void hear(stats_filter *filter, int error) {
    oklo_time now = oklo_loop_now(filter->source.loop);
    filter->heard_at[error ? oklo_cause_of(error) : 0] = now;
    if (error)
        filter->failed_at = now;
}

static void on_late_failure(oklo_service *service, int error) {
    stats_filter *filter = service->state;
    hear(filter, error);
    oklo_source_count(&filter->source, filter->late_outcomes, &late_failures, error);
}

/* The error whose cause the call is counted under. */
static int outcome_of(const oklo_service *service, const oklo_result *result) {
    if (!result->error && oklo_service_has_failed(service, result))
        return OKLO_EREMOTE;
    return result->by_caller ? -ECANCELED : result->error;
}

static void on_result(oklo_loop *loop, oklo_result *result, void *context) {
    timed_call call = *(timed_call *)context;
    stats_filter *filter = call.filter;
    oklo_source *source = &filter->source;
    oklo_spares_give(loop, &filter->timed_calls, context);
    filter->pending--;
    int outcome = outcome_of(filter->service, result);
    if (!outcome || oklo_service_has_failed(filter->service, result))
        hear(filter, outcome);
    if (!oklo_stats_is_off(source->stats)) {
        oklo_source_count(source, filter->outcomes, &calls, outcome);
        oklo_source_record(source, &filter->duration, &duration, NULL,
                           oklo_service_time(result, oklo_loop_peek_clock(loop) - call.started_at));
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
    *call = (timed_call){filter, oklo_loop_peek_clock(service->loop)};
    filter->pending++;
    oklo_service_hold(service);
    return oklo_future_ensure(service->loop, oklo_service_call(service->inner, request, context),
                              on_result, call);
}

/* ---- Tallies ---- */

/* A failure stands until a success follows, and for a while after: else a service that fails every
 * other call would look well half of the time. */
static void tally_health(const stats_filter *filter, oklo_tallies *tallies) {
    oklo_time now = oklo_loop_now(filter->source.loop);
    oklo_time succeeded_at = filter->heard_at[0];
    bool is_failing = filter->failed_at &&
                      (filter->failed_at >= succeeded_at || now - filter->failed_at < LATELY);
    bool is_ok = !is_failing && succeeded_at && now - succeeded_at < LATELY;
    oklo_tallies_add(tallies, &health, "ok", is_ok);
    oklo_tallies_add(tallies, &health, "failing", is_failing);
    oklo_tallies_add(tallies, &health, "unknown", !is_ok && !is_failing);
    for (size_t i = 0; i < OKLO_CAUSES; i++)
        if (filter->heard_at[i])
            oklo_tallies_add(tallies, &heard, oklo_cause_name(i), filter->heard_at[i]);
}

static void tally(oklo_source *source, oklo_tallies *tallies) {
    static const char *const statuses[] = {"open", "busy", "dead"};
    stats_filter *filter = OKLO_CONTAINER_OF(source, stats_filter, source);
    oklo_status now = oklo_service_status(filter->service);
    oklo_tallies_add(tallies, &pending, NULL, filter->pending);
    for (size_t i = 0; i < OKLO_COUNT(statuses); i++)
        oklo_tallies_add(tallies, &status, statuses[i], now == i);
    tally_health(filter, tallies);
    const oklo_service *part = filter->service->inner;
    for (; part && part->type != filter->service->type; part = part->inner)
        if (part->type->tally)
            part->type->tally(part, tallies);
}

static void free_filter(oklo_service *service) {
    stats_filter *filter = service->state;
    oklo_source_stop(&filter->source);
    oklo_spares_free(service->loop, &filter->timed_calls);
}

int oklo_service_add_stats(oklo_service **service, oklo_stats *stats, const char *name) {
    static const oklo_service_type type = {.call = call_measured,
                                           .free = free_filter,
                                           .state_size = sizeof(stats_filter),
                                           .on_late_failure = on_late_failure};
    int error = oklo_service_wrap(service, &type);
    if (error)
        return error;
    stats_filter *filter = (*service)->state;
    filter->service = *service;
    oklo_source_start(&filter->source, stats, OKLO_OR_DEFAULT(name, (*service)->name), tally);
    return 0;
}
