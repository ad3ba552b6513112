/* Futures: results that will come later, and ways to combine them.
 *
 * A future has one producer and one consumer. Every function here that takes a future consumes it,
 * cancelling aside, so a chain is written as nested or successive calls and ends in
 * oklo_future_then, oklo_future_wait or oklo_future_drop. Callbacks run from the loop, in the
 * chain's order, and a chain of any length uses no stack.
 *
 * NULL is a future that has failed with -ENOMEM, and every consumer takes it; so a chain needs one
 * check, at its end. If there is no memory for a stage, that stage and those before it end during
 * the call that would have added it. That is the only time that a callback runs inside a call. */
#ifndef OKLO_REACTOR_FUTURE_H
#define OKLO_REACTOR_FUTURE_H

#include "loop.h"

OKLO_BEGIN_DECLS

typedef struct oklo_future oklo_future;

/* oklo_loop_free is one. */
typedef void oklo_destructor(oklo_loop *loop, void *value);

typedef struct oklo_result {
    int error;
    bool cancelled;   /* Nobody is waiting: start nothing, and touch nothing that was borrowed. */
    bool not_started; /* The work failed before it could have any effect, so a retry is safe. */
    __extension__ union { /* C99 lacks unnamed unions. */
        void *value;
        uint64_t number;
    };
    oklo_destructor *destroy; /* Optional. It runs on the value unless someone takes that. */
    oklo_time caller_time;    /* How much of its time the work spent waiting for its own caller. */
    bool by_caller;           /* It failed during such a wait, so the caller is to blame. */
    bool retried;             /* It is the last of several attempts, so nobody should make more. */
    bool
        stale; /* A kept connection had gone stale. It is safe to repeat, and nobody is to blame. */
} oklo_result;

/* Moves the result out, so that its value is the caller's to free. */
oklo_result oklo_result_take(oklo_result *result);

/* Destroys the value, if the result still has it. */
void oklo_result_free(oklo_loop *loop, oklo_result *result);

/* ---- Producing ---- */

/* Futures that are already settled. The first destroys the value if it returns NULL. */
oklo_future *oklo_future_of(oklo_loop *loop, oklo_result result);
oklo_future *oklo_future_failed(oklo_loop *loop, int error);

/* The producer must stop, let go of all that it borrowed, and forget the future. */
typedef void oklo_cancel_callback(oklo_loop *loop, void *context);

/* A promise: the producer keeps this pointer too, until it settles the future or `on_cancel` is
 * called, so it needs one unless it settles at once. A promise does not keep the loop alive; what
 * the producer waits on does. */
oklo_future *oklo_future_promise(oklo_loop *loop, oklo_cancel_callback *on_cancel, void *context);

/* Takes the result's value. */
void oklo_future_settle(oklo_future *promise, oklo_result result);

/* Succeeds, with no value, after `delay`. */
oklo_future *oklo_future_sleep(oklo_loop *loop, oklo_time delay);

/* ---- Chaining ----
 * A callback borrows its input, whose value is destroyed afterwards unless it is taken. */

typedef oklo_result oklo_map_callback(oklo_loop *loop, oklo_result *input, void *context);
typedef oklo_future *oklo_step_callback(oklo_loop *loop, oklo_result *input, void *context);
typedef void oklo_result_callback(oklo_loop *loop, oklo_result *result, void *context);

/* These call back only on success, and pass a failure on. */
oklo_future *oklo_future_map(oklo_future *future, oklo_map_callback *map, void *context);
oklo_future *oklo_future_flat_map(oklo_future *future, oklo_step_callback *step, void *context);

/* This calls back only on a failure that is not a cancellation. */
oklo_future *oklo_future_recover(oklo_future *future, oklo_step_callback *step, void *context);

/* These call back exactly once, whatever happens, so they are where a context is freed. After
 * `ensure` the result goes on, with any changes. They take the loop in case `future` is NULL. */
oklo_future *oklo_future_ensure(oklo_loop *loop, oklo_future *future, oklo_result_callback *ensure,
                                void *context);
oklo_future *oklo_future_transform(oklo_loop *loop, oklo_future *future, oklo_step_callback *step,
                                   void *context);

/* Cancels the future, and fails with OKLO_EDEADLINE, if it has not settled in time. Its chain's
 * callbacks see that error too. A result that comes in the deadline's own turn is in time. */
oklo_future *oklo_future_timeout(oklo_future *future, oklo_time delay);
oklo_future *oklo_future_deadline(oklo_future *future, oklo_time deadline);

/* ---- Combining ----
 * Each settles only after every callback in its members' chains has run. The array is copied.
 * Cancelling or freeing groups within groups uses stack for each level. */

typedef struct oklo_results {
    size_t count;
    oklo_result *items; /* In the order of the futures. Their values may be taken. */
} oklo_results;

/* The value is an oklo_results of successes. The first failure is the result instead, and cancels
 * the rest. */
oklo_future *oklo_future_collect(oklo_loop *loop, oklo_future *const *futures, size_t count);

/* The value is an oklo_results with every outcome. */
oklo_future *oklo_future_join(oklo_loop *loop, oklo_future *const *futures, size_t count);

/* The result of the first to settle, which cancels the rest; -EINVAL if there are none. `index` may
 * be NULL, and is otherwise borrowed until then. */
oklo_future *oklo_future_select(oklo_loop *loop, oklo_future *const *futures, size_t count,
                                size_t *index);

/* ---- Consuming ---- */

/* Ends a chain: `done` runs exactly once. Until it does, the future can still be cancelled.
 * Errors, after which `done` is not called: -ENOMEM if the future is NULL. */
int oklo_future_then(oklo_future *future, oklo_result_callback *done, void *context);

/* Runs the loop until the future settles, for straight-line code outside any callback. The value is
 * the caller's. Also fails, cancelling the future, with -EBUSY inside a callback, and with -EDEADLK
 * if nothing is left on the loop that could settle it. */
oklo_result oklo_future_wait(oklo_loop *loop, oklo_future *future);

/* Stops the producers now, so what they borrowed may be freed. The chain's callbacks still run,
 * later, with -ECANCELED. A second call, or NULL, is harmless. */
void oklo_future_cancel(oklo_future *future);

/* As oklo_future_cancel, but the chain's callbacks see the error `reason`, or -ECANCELED for 0. */
void oklo_future_interrupt(oklo_future *future, int reason);

/* Cancels the future, and ends its chain with no callback. */
void oklo_future_drop(oklo_future *future);

OKLO_END_DECLS
#endif
