/* Work on a worker thread, as a future. */
#ifndef OKLO_REACTOR_FUTURE_JOB_H
#define OKLO_REACTOR_FUTURE_JOB_H

#include "future.h"
#include "worker.h"

OKLO_BEGIN_DECLS

/* Runs on a worker, so it must use neither the loop nor the loop's allocator. It leaves its answer
 * in `data`, and returns zero or an error. */
typedef int oklo_work_function(void *data);

/* Takes `data` in every case; on success it is the future's value. Work that has begun cannot be
 * stopped, so it must borrow nothing from the caller: cancelling settles the future at once, and
 * `destroy`, which may be NULL, runs on the loop when the work has ended.
 * `workers` may be NULL for the loop's own pool. Errors: the work's, and those of oklo_job_start.
 */
oklo_future *oklo_future_job(oklo_loop *loop, oklo_workers *workers, oklo_work_function *work,
                             void *data, oklo_destructor *destroy);

OKLO_END_DECLS
#endif
