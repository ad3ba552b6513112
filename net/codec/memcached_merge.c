/* The filter that merges one turn's gets into multi-gets. */
#include "memcached_private.h"

enum { MAX_MERGED = 100 };

typedef struct merged_get merged_get;

typedef struct member {
    merged_get *batch;
    oklo_future *promise; /* NULL once it is cancelled. */
} member;

struct merged_get {
    oklo_service *service;
    oklo_task sender;
    oklo_memcached_request request;
    oklo_future *future; /* NULL until it is sent. */
    size_t wanted;       /* Members that have not been cancelled. */
    member members[MAX_MERGED];
    oklo_slice keys[MAX_MERGED];
    char key_bytes[MAX_MERGED][OKLO_MEMCACHED_MAX_KEY];
};

/* The batch that has not yet been sent, or NULL. */
static merged_get **open_batch(oklo_service *service) {
    return service->state;
}

static void close_batch(merged_get *batch) {
    oklo_task_stop(&batch->sender);
    *open_batch(batch->service) = NULL;
}

static void free_batch(oklo_loop *loop, merged_get *batch) {
    oklo_service_close(batch->service);
    oklo_loop_free(loop, batch);
}

static void on_reply(oklo_loop *loop, oklo_result *result, void *context) {
    merged_get *batch = context;
    oklo_result failure = {
        .error = result->error, .not_started = result->not_started, .retried = result->retried};
    bool has_reply = !result->error || result->error == OKLO_EREMOTE;
    for (size_t i = 0; i < batch->request.key_count; i++)
        if (batch->members[i].promise)
            oklo_future_settle(batch->members[i].promise,
                               has_reply ? oklo_memcached_extract(loop, result->value, i)
                                         : failure);
    free_batch(loop, batch);
}

static void send_batch(merged_get *batch) {
    close_batch(batch);
    batch->future = oklo_service_call(batch->service->inner, &batch->request, NULL);
    if (oklo_future_then(batch->future, on_reply, batch))
        on_reply(batch->service->loop, &(oklo_result){.error = -ENOMEM}, batch);
}

static void on_turn_over(oklo_loop *loop, oklo_task *task) {
    (void)loop;
    send_batch(OKLO_CONTAINER_OF(task, merged_get, sender));
}

static void on_cancel(oklo_loop *loop, void *context) {
    member *self = context;
    merged_get *batch = self->batch;
    self->promise = NULL;
    if (--batch->wanted)
        return;
    if (batch->future) {
        oklo_future_cancel(batch->future);
        return;
    }
    close_batch(batch);
    free_batch(loop, batch);
}

static merged_get *start_batch(oklo_service *service) {
    merged_get *batch = oklo_loop_reallocate(service->loop, NULL, sizeof *batch);
    if (!batch)
        return NULL;
    /* The arrays are large, and are filled only as far as they are used. */
    batch->service = oklo_service_hold(service);
    batch->sender = (oklo_task){0};
    batch->request = (oklo_memcached_request){.keys = batch->keys};
    batch->future = NULL;
    batch->wanted = 0;
    oklo_task_defer(service->loop, &batch->sender, on_turn_over);
    return *open_batch(service) = batch;
}

static oklo_future *join_batch(merged_get *batch, oklo_slice key) {
    oklo_loop *loop = batch->service->loop;
    size_t index = batch->request.key_count++;
    key.data = memcpy(batch->key_bytes[index], key.data, key.size);
    batch->keys[index] = key;
    batch->wanted++;
    member *self = &batch->members[index];
    *self = (member){batch, oklo_future_promise(loop, on_cancel, self)};
    if (self->promise)
        return self->promise;
    on_cancel(loop, self);
    return NULL;
}

static oklo_future *call_merging(oklo_service *service, void *value, const oklo_context *context) {
    const oklo_memcached_request *request = value;
    bool merges = oklo_memcached_is_plain_get(request) && !oklo_service_is_late(service, context);
    merged_get *batch = *open_batch(service);
    /* A call that is not merged must not overtake the gets that came before it. */
    if (batch && (!merges || batch->request.key_count == MAX_MERGED))
        send_batch(batch);
    if (!merges)
        return oklo_service_call(service->inner, value, context);
    batch = *open_batch(service) ? *open_batch(service) : start_batch(service);
    return batch ? oklo_context_limit(context, join_batch(batch, request->key)) : NULL;
}

int oklo_memcached_add_merging(oklo_service **service) {
    static const oklo_service_type type = {.call = call_merging,
                                           .state_size = sizeof(merged_get *)};
    return oklo_service_wrap(service, &type);
}
