/* The filter that gives each call a span. */
#include "trace_private.h"

typedef struct trace_filter {
    oklo_tracing *tracing;
    oklo_span_options options;
} trace_filter;

static void describe_result(oklo_span *span, const oklo_result *result) {
    const oklo_span_options *options = &((trace_filter *)span->filter->state)->options;
    bool has_failed = oklo_service_has_failed(span->filter, result);
    if (!has_failed && (result->cancelled || result->error == -ECANCELED))
        oklo_span_annotate(span, oklo_slice_of("cancelled"));
    else if (has_failed || result->error)
        oklo_span_set_error(span, oklo_slice_of(result->error ? oklo_strerror(result->error) : ""));
    if (!result->error && options->on_reply)
        options->on_reply(span, result->value, options->context);
}

static void on_result(oklo_loop *loop, oklo_result *result, void *context) {
    (void)loop;
    oklo_span *span = context;
    oklo_service *service = span->filter;
    if (span->record)
        describe_result(span, result);
    oklo_span_finish(span);
    oklo_service_close(service);
}

static oklo_span *start_span(oklo_service *service, const void *request,
                             const oklo_context *context) {
    const trace_filter *filter = service->state;
    const oklo_span_options *options = &filter->options;
    oklo_span *span;
    if (!context->span && options->read_ids) {
        oklo_trace_ids caller = {0};
        options->read_ids(request, &caller, options->context);
        span = oklo_span_join(filter->tracing, &caller, options->name);
    } else {
        span = oklo_span_start(filter->tracing, context->span, options->kind, options->name);
    }
    if (options->kind == OKLO_SPAN_CLIENT)
        oklo_span_set_peer(span, oklo_slice_of(service->name));
    if (context->retries) {
        oklo_span_annotate(span, oklo_slice_of("retry"));
        oklo_span_set_number(span, "retries", context->retries);
    }
    return span;
}

static oklo_future *call_in_span(oklo_service *service, void *request,
                                 const oklo_context *context) {
    const oklo_span_options *options = &((trace_filter *)service->state)->options;
    bool needs_own = !context->span || oklo_span_is_sampled(context->span);
    oklo_span *own = needs_own ? start_span(service, request, context) : NULL;
    oklo_span *span = needs_own ? own : context->span;
    if (span && options->on_request)
        options->on_request(span, request, options->context);
    if (!own)
        return oklo_service_call(service->inner, request, context);
    oklo_context inner = *context;
    inner.span = own;
    own->filter = oklo_service_hold(service);
    return oklo_future_ensure(service->loop, oklo_service_call(service->inner, request, &inner),
                              on_result, own);
}

static void close_filter(oklo_service *service) {
    oklo_tracing_destroy(((trace_filter *)service->state)->tracing);
}

int oklo_service_add_tracing(oklo_service **service, oklo_tracing *tracing,
                             const oklo_span_options *options) {
    static const oklo_service_type type = {
        .call = call_in_span, .close = close_filter, .state_size = sizeof(trace_filter)};
    if (!tracing)
        return 0;
    int error = oklo_service_wrap(service, &type);
    if (error)
        return error;
    trace_filter *filter = (*service)->state;
    filter->tracing = oklo_tracing_hold(tracing);
    filter->options = options ? *options : (oklo_span_options){0};
    filter->options.name = OKLO_OR_DEFAULT(filter->options.name, "call");
    return 0;
}
