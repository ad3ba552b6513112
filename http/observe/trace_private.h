/* What tracing's two ends share. trace_fields.c reads and writes the fields, trace_server.c and
 * trace_endpoint.c make the spans. */
#ifndef OKLO_HTTP_OBSERVE_TRACE_PRIVATE_H
#define OKLO_HTTP_OBSERVE_TRACE_PRIVATE_H

#include "../../net/service/trace/trace_private.h"
#include "../trace.h"

typedef enum oklo_trace_field {
    OKLO_FIELD_TRACEPARENT,
    OKLO_FIELD_TRACESTATE,
    OKLO_FIELD_B3,
    OKLO_FIELD_TRACE_ID,
    OKLO_FIELD_SPAN_ID,
    OKLO_FIELD_PARENT_ID,
    OKLO_FIELD_SAMPLED,
    OKLO_FIELD_FLAGS,
    OKLO_TRACE_FIELDS
} oklo_trace_field;

/* Each is followed by a NUL. */
extern const oklo_slice oklo_trace_field_names[OKLO_TRACE_FIELDS];

/* Returns OKLO_TRACE_FIELDS for any other name. */
oklo_trace_field oklo_trace_field_of(oklo_slice name);

/* Rules out nearly every other name, by its length or by one byte. */
static inline bool oklo_may_be_trace_field(oklo_slice name) {
    if (name.size < strlen("tracestate"))
        return name.size == strlen("b3") && name.data[1] == '3';
    return name.data[3] == '3' || ((name.data[0] | 0x20) == 't' && (name.data[3] | 0x20) == 'c');
}

/* A server's span, the child of whatever the fields name, with their tracestate and no record. */
oklo_span *oklo_http_trace_take(oklo_tracing *tracing, oklo_http_fields fields);

/* Names a recording span and tags it. `route` may be NULL. */
void oklo_http_trace_describe(oklo_span *span, oklo_slice method, const char *route,
                              oklo_slice path);
void oklo_http_trace_describe_status(oklo_span *span, int status);

#endif
