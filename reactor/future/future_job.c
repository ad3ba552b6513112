#include "../future_job.h"

typedef struct future_job {
    oklo_job job;
    oklo_work_function *work;
    oklo_result result;   /* The worker's, until the job calls back. */
    oklo_future *promise; /* NULL once it is cancelled. */
} future_job;

static void do_work(oklo_job *job) {
    future_job *self = OKLO_CONTAINER_OF(job, future_job, job);
    self->result.error = self->work(self->result.value);
}

static void on_cancel(oklo_loop *loop, void *context) {
    (void)loop;
    future_job *self = context;
    self->promise = NULL;
    oklo_job_cancel(&self->job);
}

/* `refusal` is why the work was not done, or 0. */
static void finish(oklo_loop *loop, oklo_job *job, int refusal) {
    future_job *self = OKLO_CONTAINER_OF(job, future_job, job);
    oklo_result failure = {.error = refusal ? refusal : self->result.error};
    if (self->promise)
        oklo_future_settle(self->promise,
                           failure.error ? failure : oklo_result_take(&self->result));
    oklo_result_free(loop, &self->result);
    oklo_loop_free(loop, self);
}

oklo_future *oklo_future_job(oklo_loop *loop, oklo_workers *workers, oklo_work_function *work,
                             void *data, oklo_destructor *destroy) {
    oklo_result result = {.value = data, .destroy = destroy};
    future_job *self = oklo_loop_allocate(loop, sizeof *self);
    oklo_future *promise = self ? oklo_future_promise(loop, on_cancel, self) : NULL;
    if (!promise) {
        oklo_loop_free(loop, self);
        oklo_result_free(loop, &result);
        return NULL;
    }
    *self = (future_job){.work = work, .result = result, .promise = promise};
    int error = workers ? 0 : oklo_workers_default(&workers, loop);
    if (!error)
        error = oklo_job_start(workers, &self->job, do_work, finish);
    if (error)
        finish(loop, &self->job, error);
    return promise;
}
