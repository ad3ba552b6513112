/* What a span says of an HTTP exchange, by Zipkin's conventions. */
#include "trace_private.h"

#include "../../net/text/text_private.h"
#include "../wire/method_private.h"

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

void oklo_http_trace_describe_status(oklo_span *span, int status) {
    char text[sizeof "status " + OKLO_NUMBER_SIZE];
    char *end = oklo_put_number(oklo_put_text(text, "status "), (uint64_t)status, 10);
    oklo_span_set_number(span, "http.status_code", (uint64_t)status);
    if (status >= 500)
        oklo_span_set_error(span, oklo_slice_between(text, end));
}
