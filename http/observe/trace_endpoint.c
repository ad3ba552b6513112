/* Client spans for an HTTP endpoint's calls. */
#include "trace_private.h"

#include "../../net/text/text_private.h"
#include "../service/message_private.h"

static void remove_fields(oklo_http_message *request, unsigned bits) {
    for (size_t field = 0; bits >> field; field++)
        if (bits >> field & 1)
            oklo_http_message_remove_field(request, oklo_trace_field_names[field].data);
}

/* Writes over the request's own copy of a field of the same name and size, if `fresh` has one. */
static bool overwrite(oklo_http_field old, oklo_trace_field field, oklo_http_fields fresh) {
    for (size_t i = 0; i < fresh.count; i++) {
        if (fresh.items[i].name.data == oklo_trace_field_names[field].data &&
            fresh.items[i].value.size == old.value.size) {
            oklo_put_slice((char *)old.value.data, fresh.items[i].value);
            return true;
        }
    }
    return false;
}

static bool is_missing(oklo_slice name, const void *kept) {
    return !(*(const unsigned *)kept >> oklo_trace_field_of(name) & 1);
}

/* A field that came with the request, or from the last attempt, would name the wrong parent. Most
 * are written over, which is quick and keeps a request that is used again from growing. Without
 * memory none is sent, rather than some. */
static void replace_fields(oklo_http_message *request, oklo_http_fields fresh) {
    unsigned kept = 0; /* These two have a bit for each oklo_trace_field. */
    unsigned stale = 0;
    size_t overwritten = 0;
    for (size_t i = 0; i < request->fields.count; i++) {
        oklo_http_field old = request->fields.items[i];
        oklo_trace_field field =
            oklo_may_be_trace_field(old.name) ? oklo_trace_field_of(old.name) : OKLO_TRACE_FIELDS;
        if (field == OKLO_TRACE_FIELDS)
            continue;
        if (!(kept >> field & 1) && overwrite(old, field, fresh)) {
            kept |= 1U << field;
            overwritten++;
        } else {
            stale |= 1U << field;
        }
    }
    remove_fields(request, stale);
    bool is_whole = overwritten == fresh.count && !(kept & stale);
    kept &= ~stale;
    if (!is_whole && oklo_message_copy_fields(request, fresh, kept ? is_missing : NULL, &kept))
        remove_fields(request, kept);
}

static void on_request(oklo_span *span, void *request, const void *formats) {
    oklo_http_message *message = request;
    oklo_http_trace_room room;
    replace_fields(message, oklo_http_trace_write(span, *(const unsigned *)formats, &room));
    if (span->record) {
        oklo_slice target = message->target; /* Its query may hold secrets. */
        oklo_http_trace_describe(span, message->method, NULL, oklo_slice_cut(&target, '?'));
    }
}

static void on_reply(oklo_span *span, const void *reply, const void *formats) {
    (void)formats;
    if (reply)
        oklo_http_trace_describe_status(span, ((const oklo_http_message *)reply)->status);
}

int oklo_http_endpoint_add_tracing(oklo_service **service, oklo_tracing *tracing,
                                   unsigned formats) {
    /* The filter borrows its context, so each value of `formats` needs a lasting place. */
    static const unsigned combinations[] = {0, 1, 2, 3, 4, 5, 6, 7};
    if (formats >= OKLO_COUNT(combinations))
        return -EINVAL;
    oklo_span_options options = {.kind = OKLO_SPAN_CLIENT,
                                 .on_request = on_request,
                                 .on_reply = on_reply,
                                 .context = &combinations[formats]};
    return oklo_service_add_tracing(service, tracing, &options);
}
