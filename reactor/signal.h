/* Signals as events: the callback runs on the loop, like any other, and may do anything.
 *
 * A signal's disposition is changed only while it is watched. The previous one returns when its
 * last watcher, on any loop, is stopped or has its loop destroyed. Signal masks are left alone, so
 * some thread must have the signal unblocked. */
#ifndef OKLO_REACTOR_SIGNAL_H
#define OKLO_REACTOR_SIGNAL_H

#include "loop.h"

OKLO_BEGIN_DECLS

/* The caller embeds it, under the rules for watchers in loop.h. Zeroed, it is stopped. */
typedef struct oklo_signal oklo_signal;

/* Arrivals of one signal between two turns may be merged into one call. */
typedef void oklo_signal_callback(oklo_loop *loop, oklo_signal *watcher, int number);

struct oklo_signal {
    oklo_link link;
    oklo_signal_callback *callback;
    int number;
};

/* Every watcher of a signal is called, on every loop. A watcher does not keep its loop alive; see
 * oklo_loop_hold. Errors: -EINVAL without a callback, or if the signal cannot be caught or is a
 * fault, such as SIGSEGV; -EALREADY if the watcher is started, -ENOMEM, -EMFILE, -ECANCELED during
 * teardown. */
int oklo_signal_start(oklo_loop *loop, oklo_signal *watcher, int number,
                      oklo_signal_callback *callback);

/* Harmless on a stopped watcher. */
void oklo_signal_stop(oklo_loop *loop, oklo_signal *watcher);

OKLO_END_DECLS
#endif
