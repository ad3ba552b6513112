/* The retry filter, and its budget. */
#include "../filters.h"

#include "../../../reactor/support/compiler_private.h"
#include "../../../reactor/support/spares_private.h"
#include "../random_private.h"
#include "order_private.h"

/* The budget is kept by whole seconds of the clock, and any span of 10 s overlaps eleven. */
enum { BUDGET_SECONDS = 10, SECONDS_KEPT = BUDGET_SECONDS + 1 };

enum { MAX_RETRIES_TALLIED = 4 };

typedef struct budget_second {
    uint64_t second, requests, retries;
} budget_second;

typedef struct retry_filter {
    oklo_retry_options options;
    budget_second recent[SECONDS_KEPT];
    oklo_spares calls;
    oklo_order order;
    uint64_t retries, refusals, calls_by_retries[MAX_RETRIES_TALLIED + 1];
} retry_filter;

typedef struct retry_call {
    oklo_service *service;
    void *request;
    oklo_context context;
    oklo_backoff backoff;
    const oklo_service *last_endpoint;
    bool has_started; /* An attempt may have had an effect. */
    unsigned retries; /* This filter's own, unlike the context's. */
    oklo_place place;
    oklo_result last; /* Kept during a delay, in case a later call overtakes this one. */
} retry_call;

/* ---- The budget ---- */

static budget_second *this_second(oklo_service *service) {
    retry_filter *filter = service->state;
    uint64_t second = oklo_loop_now(service->loop) / OKLO_SECOND;
    budget_second *current = &filter->recent[second % SECONDS_KEPT];
    if (current->second != second)
        *current = (budget_second){.second = second};
    return current;
}

static bool spend_budget(oklo_service *service) {
    retry_filter *filter = service->state;
    budget_second *current = this_second(service);
    uint64_t requests = 0;
    uint64_t retries = 1;
    for (size_t i = 0; i < SECONDS_KEPT; i++) {
        uint64_t age = current->second - filter->recent[i].second;
        requests += age < BUDGET_SECONDS ? filter->recent[i].requests : 0;
        retries += age < SECONDS_KEPT ? filter->recent[i].retries : 0;
    }
    bool affordable = retries <= requests * (unsigned)filter->options.budget_percent / 100 +
                                     (uint64_t)filter->options.budget_per_second * BUDGET_SECONDS;
    current->retries += affordable;
    filter->refusals += !affordable;
    return affordable;
}

/* ---- Calls ---- */

static bool wants_retry(const retry_call *call, const oklo_result *result) {
    const oklo_retry_options *options = &((retry_filter *)call->service->state)->options;
    /* Of several filters, the first to retry a call is the only one that does. */
    if (result->cancelled || result->retried || call->context.retries > call->retries)
        return false;
    if (result->stale)
        return true;
    if (options->should_retry)
        return options->should_retry(call->request, result, options->context);
    if (!result->error || !oklo_service_has_failed(call->service, result))
        return false;
    const oklo_protocol *protocol = oklo_service_protocol(call->service);
    return result->not_started ||
           (protocol->is_idempotent && protocol->is_idempotent(call->request));
}

/* The wait before the next attempt, or OKLO_NEVER if there is to be none. Repeating a stale attempt
 * uses up a step of the backoff, but it neither waits nor spends the budget. */
static oklo_time next_delay(retry_call *call, bool stale) {
    retry_filter *filter = call->service->state;
    if (!call->retries) {
        call->backoff = filter->options.backoff;
        call->backoff.seed = oklo_random_next(&filter->options.backoff.seed);
    }
    oklo_time now = oklo_loop_now(call->service->loop);
    oklo_time step = oklo_backoff_next(&call->backoff);
    oklo_time start = stale ? now : oklo_time_add(now, step);
    oklo_time turn = oklo_order_next_turn(&filter->order, &call->place);
    start = OKLO_MAX(start, turn);
    bool in_time = start < OKLO_OR_DEFAULT(call->context.deadline, OKLO_NEVER);
    return in_time && (stale || spend_budget(call->service)) ? start - now : OKLO_NEVER;
}

static oklo_future *finish(oklo_loop *loop, retry_call *call, oklo_result result) {
    oklo_service *service = call->service;
    retry_filter *filter = service->state;
    result.not_started &= !call->has_started;
    result.stale = false; /* No filter above may take it for leave to repeat its own request. */
    result.retried |= call->retries != 0;
    if (call->has_started)
        oklo_order_commit(&filter->order, &call->place);
    oklo_order_leave(loop, &call->place);
    filter->calls_by_retries[OKLO_MIN(call->retries, MAX_RETRIES_TALLIED)]++;
    oklo_spares_give(loop, &filter->calls, call);
    oklo_service_close(service);
    return oklo_future_of(loop, result);
}

static oklo_future *attempt(retry_call *call);

static oklo_future *on_delay_over(oklo_loop *loop, oklo_result *result, void *context) {
    retry_call *call = context;
    retry_filter *filter = call->service->state;
    if (!result->error && oklo_order_is_overtaken(&filter->order, &call->place))
        return finish(loop, call, call->last);
    oklo_result_free(loop, &call->last);
    if (result->error)
        return finish(loop, call, *result);
    call->place.resumes_at = 0;
    call->retries++;
    call->context.retries++;
    filter->retries++;
    return attempt(call);
}

static oklo_future *on_attempt(oklo_loop *loop, oklo_result *result, void *context) {
    retry_call *call = context;
    call->has_started |= !result->not_started;
    oklo_time delay = wants_retry(call, result) ? next_delay(call, result->stale) : OKLO_NEVER;
    if (delay == OKLO_NEVER)
        return finish(loop, call, oklo_result_take(result));
    if (!result->error) /* This reply may yet be the one that stands. */
        oklo_order_commit(&((retry_filter *)call->service->state)->order, &call->place);
    call->last = call->place.count ? oklo_result_take(result) : (oklo_result){0};
    oklo_future *pause = oklo_future_sleep(loop, delay);
    /* Sleeping has read the clock, so this is when its timer is due. */
    call->place.resumes_at = oklo_time_add(oklo_loop_now(loop), delay);
    return oklo_future_transform(loop, pause, on_delay_over, call);
}

static oklo_future *attempt(retry_call *call) {
    oklo_future *reply = oklo_service_call(call->service->inner, call->request, &call->context);
    return oklo_future_transform(call->service->loop, reply, on_attempt, call);
}

static oklo_future *call_with_retries(oklo_service *service, void *request,
                                      const oklo_context *context) {
    retry_filter *filter = service->state;
    retry_call *call = oklo_spares_take(service->loop, &filter->calls, sizeof *call);
    if (!call || oklo_order_enter(&filter->order, &call->place, service, request)) {
        oklo_loop_free(service->loop, call);
        return NULL;
    }
    call->service = oklo_service_hold(service);
    call->request = request;
    call->context = *context;
    call->retries = 0;
    call->context.last_endpoint = &call->last_endpoint;
    call->context.retried_request = request;
    call->last_endpoint = NULL;
    call->has_started = false;
    this_second(service)->requests++;
    return attempt(call);
}

static void tally_retries(const oklo_service *service, oklo_tallies *tallies) {
    static const oklo_metric retries = {
        .name = "oklo_retries_total", .help = "Retries.", .labels = {"service"}};
    static const oklo_metric refusals = {.name = "oklo_retry_budget_exhausted_total",
                                         .help = "Retries that the budget refused.",
                                         .labels = {"service"}};
    static const oklo_metric calls = {.name = "oklo_retry_calls_total",
                                      .help = "Calls, by how many retries they took.",
                                      .labels = {"service", "retries"}};
    static const char *const counts[MAX_RETRIES_TALLIED + 1] = {"0", "1", "2", "3", "4+"};
    const retry_filter *filter = service->state;
    oklo_tallies_add(tallies, &retries, NULL, filter->retries);
    oklo_tallies_add(tallies, &refusals, NULL, filter->refusals);
    for (size_t i = 0; i <= MAX_RETRIES_TALLIED; i++)
        oklo_tallies_add(tallies, &calls, counts[i], filter->calls_by_retries[i]);
}

static void free_filter(oklo_service *service) {
    oklo_spares_free(service->loop, &((retry_filter *)service->state)->calls);
}

int oklo_service_add_retry(oklo_service **service, const oklo_retry_options *options) {
    static const oklo_service_type type = {.call = call_with_retries,
                                           .free = free_filter,
                                           .tally = tally_retries,
                                           .state_size = sizeof(retry_filter)};
    oklo_retry_options given = options ? *options : (oklo_retry_options){0};
    int error = oklo_backoff_prepare(&given.backoff, *service, (oklo_backoff){.take = 3});
    if (!error)
        error = oklo_service_wrap(service, &type);
    if (error)
        return error;
    given.budget_percent = given.budget_percent < 0 ? 0 : OKLO_OR_DEFAULT(given.budget_percent, 20);
    given.budget_per_second =
        given.budget_per_second < 0 ? 0 : OKLO_OR_DEFAULT(given.budget_per_second, 10);
    retry_filter *filter = (*service)->state;
    filter->options = given;
    oklo_order_init(&filter->order);
    return 0;
}
