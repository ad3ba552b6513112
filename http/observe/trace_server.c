/* An observer that gives each of a server's requests a span. */
#include "trace_private.h"

typedef struct server_tracing {
    oklo_http_observer observer;
    oklo_tracing *tracing;
    oklo_resource resource;
} server_tracing;

static OKLO_NOINLINE void begin_record(oklo_http_request *request) {
    oklo_span *span = request->trace;
    oklo_span_begin_record(span, NULL, OKLO_SPAN_SERVER, request->started_at);
    oklo_http_trace_describe(span, request->head->method, request->route, request->head->path);
}

static OKLO_NOINLINE void join_caller(oklo_tracing *tracing, oklo_http_request *request) {
    request->trace = oklo_http_trace_take(tracing, request->head->fields);
    if (oklo_span_is_sampled(request->trace))
        begin_record(request);
}

static bool may_have_caller(oklo_http_fields fields) {
    for (size_t i = 0; i < fields.count; i++)
        if (oklo_may_be_trace_field(fields.items[i].name))
            return true;
    return false;
}

/* What is rare is left to calls in tail position, so that the rest needs no stack frame. */
static void on_request(oklo_http_observer *observer, oklo_http_request *request) {
    oklo_tracing *tracing = OKLO_CONTAINER_OF(observer, server_tracing, observer)->tracing;
    if (!tracing->spares.first || may_have_caller(request->head->fields)) {
        join_caller(tracing, request);
        return;
    }
    request->trace = oklo_span_take(tracing, &(oklo_trace_ids){0});
    if (OKLO_UNLIKELY(oklo_span_is_sampled(request->trace)))
        begin_record(request);
}

/* The handler knows best why it failed, and the server's error says more than a status. */
static OKLO_NOINLINE void finish_record(const oklo_http_request *request, int error) {
    oklo_span *span = request->trace;
    oklo_span_text given = span->record->error;
    if (request->status)
        oklo_http_trace_describe_status(span, request->status);
    if (given.size)
        span->record->error = given;
    else if (error)
        oklo_span_set_error(span, oklo_slice_of(oklo_strerror(error)));
    oklo_span_finish(span);
}

static void on_complete(oklo_http_observer *observer, const oklo_http_request *request, int error) {
    (void)observer;
    oklo_span *span = request->trace;
    if (!span)
        return;
    if (OKLO_UNLIKELY(span->record))
        finish_record(request, error);
    else
        oklo_span_give_back(span);
}

static void free_observer(oklo_resource *resource) {
    server_tracing *self = OKLO_CONTAINER_OF(resource, server_tracing, resource);
    oklo_loop_free(self->tracing->loop, self);
}

int oklo_http_server_add_tracing(oklo_http_server *server, oklo_tracing *tracing) {
    static const oklo_resource_type type = {.free = free_observer};
    if (!tracing)
        return 0;
    if (oklo_loop_is_closing(tracing->loop))
        return -ECANCELED;
    server_tracing *self = oklo_loop_allocate(tracing->loop, sizeof *self);
    if (!self)
        return -ENOMEM;
    self->observer = (oklo_http_observer){.on_request = on_request, .on_complete = on_complete};
    self->tracing = tracing;
    oklo_resource_attach(tracing->loop, &self->resource, &type);
    return oklo_http_server_observe(server, &self->observer);
}
