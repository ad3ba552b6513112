/* Starting one of the library's own threads. */
#ifndef OKLO_REACTOR_SYSTEM_THREAD_PRIVATE_H
#define OKLO_REACTOR_SYSTEM_THREAD_PRIVATE_H

#include <pthread.h>
#include <signal.h>

/* The thread has every signal blocked, so that the host's handlers never run on it.
 * Errors: -EAGAIN at the system's limit. */
static inline int oklo_thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return -error;
}

#endif
