/* Client spans for an HTTP endpoint's calls. */
#include "trace_private.h"

#include "../message.h"

static bool has_field(oklo_http_fields fields, oklo_trace_field field) {
    for (size_t i = 0; i < fields.count; i++)
        if (fields.items[i].name.data == oklo_trace_field_names[field].data)
            return true;
    return false;
}

static void remove_trace_fields(oklo_http_message *request, oklo_http_fields kept) {
    for (size_t i = 0; i < request->fields.count;) {
        oklo_trace_field field = oklo_trace_field_of(request->fields.items[i].name);
        if (field == OKLO_TRACE_FIELDS || has_field(kept, field))
            i++;
        else
            oklo_http_message_remove_field(request, oklo_trace_field_names[field].data);
    }
}

/* A field that came with the request, or from the last attempt, would name the wrong parent.
 * Setting one writes over it, so a request that is used again does not grow. Without memory none is
 * sent, rather than some. */
static void replace_fields(oklo_http_message *request, oklo_http_fields fresh) {
    remove_trace_fields(request, fresh);
    int error = 0;
    for (size_t i = 0; !error && i < fresh.count; i++)
        error =
            oklo_http_message_set_field(request, fresh.items[i].name.data, fresh.items[i].value);
    if (error)
        remove_trace_fields(request, (oklo_http_fields){0});
}

static void on_request(oklo_span *span, void *request, const void *formats) {
    oklo_http_message *message = request;
    oklo_http_trace_room room;
    replace_fields(message, oklo_http_trace_write(span, (unsigned)(uintptr_t)formats, &room));
    if (oklo_span_is_recording(span)) {
        oklo_slice target = message->target; /* Its query may hold secrets. */
        oklo_http_trace_describe(span, message->method, NULL, oklo_slice_cut(&target, '?'));
    }
}

static void on_reply(oklo_span *span, const void *reply, const void *formats) {
    (void)formats;
    if (reply)
        oklo_http_trace_describe_status(span, ((const oklo_http_message *)reply)->status, true);
}

int oklo_http_endpoint_add_tracing(oklo_service **service, oklo_tracing *tracing,
                                   unsigned formats) {
    if (formats & ~(unsigned)OKLO_TRACE_FORMATS)
        return -EINVAL;
    oklo_span_options options = {.kind = OKLO_SPAN_CLIENT,
                                 .on_request = on_request,
                                 .on_reply = on_reply,
                                 .context = (const void *)(uintptr_t)formats};
    return oklo_service_add_tracing(service, tracing, &options);
}
