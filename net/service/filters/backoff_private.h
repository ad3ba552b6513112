/* A backoff as an option of a filter. */
#ifndef OKLO_NET_SERVICE_FILTERS_BACKOFF_PRIVATE_H
#define OKLO_NET_SERVICE_FILTERS_BACKOFF_PRIVATE_H

#include "../backoff.h"

#define OKLO_BACKOFF_START (5 * OKLO_MILLISECOND)

/* Gives it this `start` if it has none and is meant to grow.
 * Errors: -EINVAL if it is custom and has no function, or has one and is not custom. */
int oklo_backoff_prepare(oklo_backoff *backoff, oklo_time start);

#endif
