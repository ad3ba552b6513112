/* A pool of threads for work that would block the loop. The work runs on a worker, and its
 * completion on the loop. Threads start as they are needed, with every signal blocked. */
#ifndef OKLO_REACTOR_WORKER_H
#define OKLO_REACTOR_WORKER_H

#include "loop.h"

OKLO_BEGIN_DECLS

typedef struct oklo_workers oklo_workers;

typedef struct oklo_workers_options {
    size_t max_threads; /* Default 4. */
    size_t max_jobs;    /* Started and not yet called back. Default 65,536. */
} oklo_workers_options;

/* `options` may be NULL. Errors: -ENOMEM, -ECANCELED during teardown. */
int oklo_workers_create(oklo_workers **workers, oklo_loop *loop,
                        const oklo_workers_options *options);

/* The loop's own pool, made on first use with the defaults.
 * Errors: as oklo_workers_create. */
int oklo_workers_default(oklo_workers **workers, oklo_loop *loop);

/* Cancels the jobs that have not begun, and frees the pool once every job has called back. It does
 * not wait for that, whereas a loop's teardown does. It may be called from a callback. NULL is
 * ignored, and so is the loop's own pool, which others share. */
void oklo_workers_destroy(oklo_workers *workers);

typedef struct oklo_job oklo_job;

/* Runs on a worker, so it must use neither the loop nor the loop's allocator. */
typedef void oklo_job_function(oklo_job *job);

/* Runs once, on the loop, and may free the job or start it again. `error` is 0 if the work was
 * done, or else -ECANCELED. In a child of fork, all work that had not finished is cancelled. */
typedef void oklo_job_callback(oklo_loop *loop, oklo_job *job, int error);

/* The caller embeds it, zeroed at first. Its members are private. */
struct oklo_job {
    oklo_link link, stage_link;
    oklo_job *pending; /* Itself, until it calls back. */
    oklo_workers *workers;
    oklo_job_function *work;
    oklo_job_callback *callback;
    int stage;
};

/* Jobs begin in order. Until it calls back, the job is the pool's and keeps the loop alive.
 * Errors: OKLO_EQUEUE_FULL, -EAGAIN if no thread can start, -EALREADY if the job has yet to call
 * back, -EINVAL without both functions, -ECANCELED during teardown. */
int oklo_job_start(oklo_workers *workers, oklo_job *job, oklo_job_function *work,
                   oklo_job_callback *callback);

/* Says whether the work will not be done. Either way the callback still comes, later.
 * Harmless on a job that is zeroed or has called back. */
bool oklo_job_cancel(oklo_job *job);

OKLO_END_DECLS
#endif
