/* What the spans of servers, endpoints and plain fetches have in common. */
#include "trace_private.h"

#include "../wire/wire_private.h"

oklo_trace_ids oklo_http_trace_read(oklo_http_fields fields) {
    return oklo_trace_read(fields);
}

oklo_http_fields oklo_http_trace_write(const oklo_span *span, unsigned formats,
                                       oklo_http_trace_room *room) {
    return oklo_trace_write(span, formats, room);
}

/* ---- What a span says of an exchange, by Zipkin's conventions ---- */

void oklo_http_trace_describe(oklo_span *span, oklo_slice method, const char *route,
                              oklo_slice path) {
    char name[sizeof "OPTIONS " + sizeof(oklo_span_text)];
    char *end = oklo_put_text(name, oklo_http_method_name(oklo_http_method_index(method), "HTTP"));
    if (route)
        end = oklo_put(oklo_put_text(end, " "), route, strnlen(route, sizeof(oklo_span_text)));
    oklo_span_set_name(span, oklo_slice_between(name, end));
    oklo_span_set_tag(span, "http.method", method);
    oklo_span_set_tag(span, "http.path", path);
}

void oklo_http_trace_describe_status(oklo_span *span, int status, bool sets_error) {
    char text[sizeof "status " + OKLO_NUMBER_SIZE];
    char *end = oklo_put_number(oklo_put_text(text, "status "), (uint64_t)status, 10);
    oklo_span_set_number(span, "http.status_code", (uint64_t)status);
    if (status >= 500 && sets_error)
        oklo_span_set_error(span, oklo_slice_between(text, end));
}
