/* An observer that gives each of a server's requests a span. */
#include "trace_private.h"

#include "../../reactor/resource_private.h"
#include "../server/extension_private.h"

typedef struct server_tracing {
    oklo_http_observer observer;
    oklo_tracing *tracing;
} server_tracing;

static oklo_tracing *tracing_of(oklo_http_observer *observer) {
    return OKLO_CONTAINER_OF(observer, server_tracing, observer)->tracing;
}

static void on_request(oklo_http_observer *observer, oklo_http_request *request) {
    const oklo_http_head *head = request->head;
    oklo_span *span = request->trace = oklo_trace_join(tracing_of(observer), head->fields);
    if (!oklo_span_is_recording(span))
        return;
    oklo_span_set_start(span, request->started_at);
    oklo_http_trace_describe(span, head->method, request->route, head->path);
}

/* The handler knows best why it failed, and the server's error says more than a status. */
static void on_complete(oklo_http_observer *observer, const oklo_http_request *request, int error) {
    (void)observer;
    oklo_span *span = request->trace;
    if (error && !oklo_span_has_error(span))
        oklo_span_set_error(span, oklo_slice_of(oklo_strerror(error)));
    if (request->status && oklo_span_is_recording(span))
        oklo_http_trace_describe_status(span, request->status, !oklo_span_has_error(span));
    oklo_span_finish(span);
}

static void free_observer(oklo_loop *loop, oklo_http_observer *observer) {
    if (!oklo_loop_is_closing(loop))
        oklo_tracing_destroy(tracing_of(observer));
    oklo_loop_free(loop, OKLO_CONTAINER_OF(observer, server_tracing, observer));
}

int oklo_http_server_add_tracing(oklo_http_server *server, oklo_tracing *tracing) {
    oklo_loop *loop = oklo_http_server_loop(server);
    if (!tracing)
        return 0;
    if (oklo_loop_is_closing(loop))
        return -ECANCELED;
    server_tracing *self = oklo_loop_allocate(loop, sizeof *self);
    if (!self)
        return -ENOMEM;
    self->observer = (oklo_http_observer){.on_request = on_request, .on_complete = on_complete};
    self->tracing = oklo_tracing_hold(tracing);
    return oklo_server_add_observer(server, &self->observer, free_observer);
}
