/* Filters for any protocol. Each wraps *service, as oklo_service_wrap does, so a stack is built
 * from the inside out. `options` may be NULL. */
#ifndef OKLO_NET_SERVICE_FILTERS_H
#define OKLO_NET_SERVICE_FILTERS_H

#include "backoff.h"
#include "service.h"

OKLO_BEGIN_DECLS

/* Gives each call `timeout`, or less if its context has an earlier deadline, and then cancels it
 * with OKLO_EDEADLINE. With OKLO_NEVER it only enforces the context's. */
int oklo_service_add_deadline(oklo_service **service, oklo_time timeout);

typedef struct oklo_retry_options {
    /* Asked after each attempt, successful ones too. Default: retry an error that
     * counts against the service, if the request was never sent or is idempotent. */
    bool (*should_retry)(const void *request, const oklo_result *result, void *context);
    void *context;
    /* One retry for each delay. Default: three, jittered, from 5 ms. */
    oklo_backoff backoff;
    /* Over any 10 s, retries are at most this share of requests, plus this many a second, so that
     * they cannot multiply an outage's load. Defaults 20 and 10; -1 stands for 0. */
    int budget_percent, budget_per_second;
} oklo_retry_options;

/* When it may not retry, or the next delay would pass the deadline, the last result stands. So it
 * does when a retry would overtake a later call: see `access` in oklo_protocol. Of several such
 * filters in a stack, only the first to retry a call does so. */
int oklo_service_add_retry(oklo_service **service, const oklo_retry_options *options);

typedef struct oklo_limit_options {
    size_t max_pending; /* Calls under way at once. Default 100. */
    size_t max_waiting; /* Calls queued behind them, in order. Default 1,000. */
    bool no_queue;
} oklo_limit_options;

/* Past both limits a call fails with OKLO_EQUEUE_FULL. At the first, the status is busy. */
int oklo_service_add_limit(oklo_service **service, const oklo_limit_options *options);

typedef struct oklo_accrual_options {
    unsigned failures;    /* In a row, after which the service is dead. Default 5. */
    oklo_backoff backoff; /* For how long, each time. Default: jittered, from 5 s up to 300 s. */
} oklo_accrual_options;

/* Failure accrual. When a dead service's time is up its status is open for one call, the trial,
 * which revives it or starts the next wait. Calls are never refused, and any that begins while it
 * is dead and succeeds revives it too. */
int oklo_service_add_accrual(oklo_service **service, const oklo_accrual_options *options);

/* For a filter of your own, before it wraps `inner`. It gives the backoff the `start` of `defaults`
 * if it has none, their `cap` and `take` too if its kind is the default, and a seed.
 * Errors: -EINVAL if it is custom and has no function, or has one and is not custom. */
int oklo_backoff_prepare(oklo_backoff *backoff, const oklo_service *inner, oklo_backoff defaults);

OKLO_END_DECLS
#endif
