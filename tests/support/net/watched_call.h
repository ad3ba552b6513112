/* The end of a chain of futures that waits on I/O, which keeps the result for the test. */
#ifndef OKLO_TESTS_SUPPORT_NET_WATCHED_CALL_H
#define OKLO_TESTS_SUPPORT_NET_WATCHED_CALL_H

#include "../test.h"

#include <oklo/reactor/future.h>

typedef struct watched_call {
    oklo_future *future;
    oklo_result result; /* The value is the test's to free. */
    bool is_done;
} watched_call;

/* A second callback fails the test. A NULL future is done at once. */
void watch_call(watched_call *call, oklo_future *future);

/* Steps the loop until the call is done and a second callback would have come. Returns its error.
 */
int await_outcome(const watched_call *call);

/* Steps the loop until the call is done, requires that error, and returns the value. */
void *await_call(watched_call *call, int error);

/* The same for a call that must fail with no value, and say whether any of it was sent. */
void await_failure(watched_call *call, int error, bool not_started);

/* The future must fail with that error before anything is sent. */
void expect_refusal(oklo_future *future, int error);

#endif
