/* The filter that measures a service, and reports what the filters inside it have counted. */
#include "../../../reactor/support/spares_private.h"
#include "../stats_sources.h"
#include "stats_private.h"

typedef struct stats_filter {
    oklo_source source;
    oklo_service *service;
    uint64_t pending;
    oklo_spares timed_calls;
    oklo_series *duration, *outcomes[OKLO_CAUSES];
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
    if (!oklo_stats_is_off(source->stats)) {
        oklo_source_count(source, filter->outcomes, &calls, outcome_of(filter->service, result));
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

static void tally(oklo_source *source, oklo_tallies *tallies) {
    static const char *const statuses[] = {"open", "busy", "dead"};
    stats_filter *filter = OKLO_CONTAINER_OF(source, stats_filter, source);
    oklo_status now = oklo_service_status(filter->service);
    oklo_tallies_add(tallies, &pending, NULL, filter->pending);
    for (size_t i = 0; i < OKLO_COUNT(statuses); i++)
        oklo_tallies_add(tallies, &status, statuses[i], now == i);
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
    static const oklo_service_type type = {
        .call = call_measured, .free = free_filter, .state_size = sizeof(stats_filter)};
    int error = oklo_service_wrap(service, &type);
    if (error)
        return error;
    stats_filter *filter = (*service)->state;
    filter->service = *service;
    oklo_source_start(&filter->source, stats, OKLO_OR_DEFAULT(name, (*service)->name), tally);
    return 0;
}
