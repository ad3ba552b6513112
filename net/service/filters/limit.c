/* The concurrency limit: so many places, and a bounded queue for them. */
#include "../filters.h"

typedef struct limit_filter {
    size_t max_pending, max_waiting;
    size_t pending, waiting;
    size_t waking;   /* Waiters that have been given a place, and have yet to use it. */
    oklo_link queue; /* A circular list of waiters, oldest first. */
} limit_filter;

typedef struct waiter {
    oklo_link link;
    oklo_service *service;
    oklo_future *turn;
    bool has_place;
    void *request;
    oklo_context context;
} waiter;

static void leave_queue(oklo_loop *loop, void *context) {
    (void)loop;
    waiter *self = context;
    self->link.previous->next = self->link.next;
    self->link.next->previous = self->link.previous;
    ((limit_filter *)self->service->state)->waiting--;
}

static void give_place(waiter *self) {
    leave_queue(self->service->loop, self);
    self->has_place = true;
    ((limit_filter *)self->service->state)->waking++;
    oklo_future_settle(self->turn, (oklo_result){0});
}

/* The place goes straight to the first waiter, so that no newcomer can take it. */
static void give_up_place(oklo_loop *loop, oklo_result *result, void *context) {
    (void)loop, (void)result;
    oklo_service *service = context;
    limit_filter *filter = service->state;
    if (filter->waiting)
        give_place(OKLO_CONTAINER_OF(filter->queue.next, waiter, link));
    else
        filter->pending--;
    oklo_service_close(service);
}

/* The caller has a place, and a hold on the service. */
static oklo_future *use_place(oklo_service *service, void *request, const oklo_context *context) {
    return oklo_future_ensure(service->loop, oklo_service_call(service->inner, request, context),
                              give_up_place, service);
}

static oklo_future *on_turn(oklo_loop *loop, oklo_result *result, void *context) {
    waiter self = *(waiter *)context;
    oklo_loop_free(loop, context);
    ((limit_filter *)self.service->state)->waking -= self.has_place;
    if (!result->error)
        return use_place(self.service, self.request, &self.context);
    if (self.has_place)
        give_up_place(loop, result, self.service);
    else
        oklo_service_close(self.service);
    return oklo_future_failed(loop, result->error);
}

static oklo_future *wait_for_place(oklo_service *service, void *request,
                                   const oklo_context *context) {
    limit_filter *filter = service->state;
    waiter *self = oklo_loop_allocate(service->loop, sizeof *self);
    oklo_future *turn = self ? oklo_future_promise(service->loop, leave_queue, self) : NULL;
    if (!turn) {
        oklo_loop_free(service->loop, self);
        return NULL;
    }
    *self = (waiter){.link = {.next = &filter->queue, .previous = filter->queue.previous},
                     .service = oklo_service_hold(service),
                     .turn = turn,
                     .request = request,
                     .context = *context};
    self->link.previous->next = filter->queue.previous = &self->link;
    filter->waiting++;
    if (filter->pending < filter->max_pending) { /* It waits only to stay behind the waking. */
        filter->pending++;
        give_place(self);
    }
    return oklo_context_limit(context, oklo_future_transform(service->loop, turn, on_turn, self));
}

static oklo_future *call_within_limit(oklo_service *service, void *request,
                                      const oklo_context *context) {
    limit_filter *filter = service->state;
    bool has_room = filter->pending < filter->max_pending;
    if (has_room && !filter->waking) {
        filter->pending++;
        return use_place(oklo_service_hold(service), request, context);
    }
    if (has_room || filter->waiting < filter->max_waiting)
        return wait_for_place(service, request, context);
    return oklo_service_refuse(service, OKLO_EQUEUE_FULL);
}

static oklo_status limit_status(oklo_service *service) {
    const limit_filter *filter = service->state;
    oklo_status status = oklo_service_status(service->inner);
    return status == OKLO_STATUS_OPEN && filter->pending == filter->max_pending ? OKLO_STATUS_BUSY
                                                                                : status;
}

static void tally_waiting(const oklo_service *service, oklo_tallies *tallies) {
    static const oklo_metric waiting = {.name = "oklo_limit_waiting",
                                        .help = "Calls queued at the concurrency limit.",
                                        .kind = OKLO_GAUGE,
                                        .labels = {"service"}};
    oklo_tallies_add(tallies, &waiting, NULL, ((limit_filter *)service->state)->waiting);
}

int oklo_service_add_limit(oklo_service **service, const oklo_limit_options *options) {
    static const oklo_service_type type = {.call = call_within_limit,
                                           .status = limit_status,
                                           .tally = tally_waiting,
                                           .state_size = sizeof(limit_filter)};
    int error = oklo_service_wrap(service, &type);
    if (error)
        return error;
    oklo_limit_options given = options ? *options : (oklo_limit_options){0};
    limit_filter *filter = (*service)->state;
    filter->max_pending = given.max_pending ? given.max_pending : 100;
    if (!given.no_queue)
        filter->max_waiting = given.max_waiting ? given.max_waiting : 1000;
    filter->queue.next = filter->queue.previous = &filter->queue;
    return 0;
}
