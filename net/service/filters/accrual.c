/* Failure accrual: a service that keeps failing is called dead for a while, then given a trial
 * call. */
#include "../filters.h"

typedef struct accrual_filter {
    oklo_accrual_options options;
    unsigned failures; /* In a row. At the limit, the service is dead. */
    oklo_time wait, dead_until;
    size_t trials; /* Under way. */
    uint64_t removals;
} accrual_filter;

static bool is_dead(const accrual_filter *filter) {
    return filter->failures == filter->options.failures;
}

/* A trial that waits for its caller does not keep the next from going. */
static bool is_due_a_trial(oklo_service *service) {
    const accrual_filter *filter = service->state;
    return filter->trials <= oklo_service_awaiting_callers(service) &&
           oklo_loop_now(service->loop) >= filter->dead_until;
}

/* When the backoff runs out its last delay goes on: no service is dead for good. */
static void start_waiting(oklo_loop *loop, accrual_filter *filter) {
    oklo_time next = oklo_backoff_next(&filter->options.backoff);
    filter->wait = next == OKLO_NEVER ? filter->wait : next;
    filter->dead_until = oklo_time_add(oklo_loop_now(loop), filter->wait);
}

static void count_failure(oklo_loop *loop, accrual_filter *filter) {
    filter->failures++;
    if (!is_dead(filter))
        return;
    filter->removals++;
    start_waiting(loop, filter);
}

/* A call that began while the service was alive says nothing about it once it is dead. */
static void on_ordinary_call(oklo_loop *loop, oklo_result *result, void *context) {
    oklo_service *service = context;
    accrual_filter *filter = service->state;
    if (!is_dead(filter)) {
        if (oklo_service_has_failed(service, result))
            count_failure(loop, filter);
        else if (!result->error)
            filter->failures = 0;
    }
    oklo_service_close(service);
}

static void on_call_while_dead(oklo_loop *loop, oklo_result *result, void *context) {
    (void)loop;
    oklo_service *service = context;
    accrual_filter *filter = service->state;
    if (!result->error && !oklo_service_has_failed(service, result))
        filter->failures = filter->options.backoff.index = 0;
    oklo_service_close(service);
}

static void on_trial(oklo_loop *loop, oklo_result *result, void *context) {
    oklo_service *service = context;
    accrual_filter *filter = service->state;
    filter->trials--;
    if (is_dead(filter) && oklo_service_has_failed(service, result))
        start_waiting(loop, filter);
    on_call_while_dead(loop, result, context);
}

static oklo_future *call_and_judge(oklo_service *service, void *request,
                                   const oklo_context *context) {
    accrual_filter *filter = service->state;
    oklo_result_callback *judge = is_dead(filter) ? on_call_while_dead : on_ordinary_call;
    if (is_dead(filter) && is_due_a_trial(service)) {
        filter->trials++;
        judge = on_trial;
    }
    oklo_service_hold(service);
    return oklo_future_ensure(service->loop, oklo_service_call(service->inner, request, context),
                              judge, service);
}

static oklo_status accrual_status(oklo_service *service) {
    if (is_dead(service->state) && !is_due_a_trial(service))
        return OKLO_STATUS_DEAD;
    return oklo_service_status(service->inner);
}

static void tally_removals(const oklo_service *service, oklo_tallies *tallies) {
    static const oklo_metric removals = {.name = "oklo_accrual_removals_total",
                                         .help = "Times that it was called dead.",
                                         .labels = {"service"}};
    static const oklo_metric revivals = {.name = "oklo_accrual_revivals_total",
                                         .help = "Times that it revived.",
                                         .labels = {"service"}};
    static const oklo_metric dead = {.name = "oklo_accrual_dead",
                                     .help = "Loops on which it is dead, or due a trial.",
                                     .kind = OKLO_GAUGE,
                                     .labels = {"service"}};
    static const oklo_metric failures = {
        .name = "oklo_accrual_failures",
        .help = "Failures in a row, up to the number that makes it dead.",
        .kind = OKLO_GAUGE,
        .labels = {"service"}};
    static const oklo_metric trial = {.name = "oklo_accrual_trial_timestamp_seconds",
                                      .help = "While it is dead, when its next trial is due.",
                                      .kind = OKLO_GAUGE,
                                      .labels = {"service"},
                                      .is_moment = true};
    const accrual_filter *filter = service->state;
    oklo_tallies_add(tallies, &failures, NULL, filter->failures);
    oklo_tallies_add(tallies, &trial, NULL, is_dead(filter) ? filter->dead_until : 0);
    oklo_tallies_add(tallies, &removals, NULL, filter->removals);
    oklo_tallies_add(tallies, &revivals, NULL, filter->removals - is_dead(filter));
    oklo_tallies_add(tallies, &dead, NULL, is_dead(filter));
}

int oklo_service_add_accrual(oklo_service **service, const oklo_accrual_options *options) {
    static const oklo_service_type type = {.call = call_and_judge,
                                           .status = accrual_status,
                                           .tally = tally_removals,
                                           .state_size = sizeof(accrual_filter)};
    oklo_accrual_options given = options ? *options : (oklo_accrual_options){0};
    oklo_backoff defaults = {.start = 5 * OKLO_SECOND, .cap = 300 * OKLO_SECOND};
    int error = oklo_backoff_prepare(&given.backoff, *service, defaults);
    if (!error)
        error = oklo_service_wrap(service, &type);
    if (error)
        return error;
    given.failures = given.failures ? given.failures : 5;
    ((accrual_filter *)(*service)->state)->options = given;
    return 0;
}
