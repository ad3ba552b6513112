/* A balancer is a service that passes each call to one of its endpoints, which are services too.
 *
 * It prefers the better status, then an endpoint that this call has not just failed on, then the
 * lower load. With every endpoint dead, one is still tried; with none, a call fails with
 * OKLO_ENO_ENDPOINT. */
#ifndef OKLO_NET_SERVICE_BALANCER_H
#define OKLO_NET_SERVICE_BALANCER_H

#include "service.h"

OKLO_BEGIN_DECLS

typedef enum oklo_balancing {
    OKLO_LEAST_PENDING, /* Of two drawn at random, the one with fewer calls under way. */
    OKLO_PEAK_EWMA,     /* The same, weighing those calls by recent latency. */
    OKLO_ROUND_ROBIN
} oklo_balancing;

typedef struct oklo_balancer_options {
    oklo_balancing policy;
    oklo_time decay; /* How fast OKLO_PEAK_EWMA forgets a slow reply. Default 10 s. */
    uint64_t seed;   /* Default: its own. */
} oklo_balancer_options;

/* `options` may be NULL. Errors: those of oklo_service_create. */
int oklo_balancer_create(oklo_service **balancer, oklo_loop *loop,
                         const oklo_balancer_options *options);

/* Endpoints may come and go at any time. The balancer owns one that has been added.
 * Errors: -ENOMEM, -ECANCELED during teardown. */
int oklo_balancer_add(oklo_service *balancer, oklo_service *endpoint);

/* Closes the endpoint, whose calls under way go on. Errors: -ENOENT. */
int oklo_balancer_remove(oklo_service *balancer, oklo_service *endpoint);

OKLO_END_DECLS
#endif
