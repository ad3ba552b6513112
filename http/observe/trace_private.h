/* What the tracing of servers and of endpoints share. trace_fields.c reads and writes the fields,
 * trace_server.c and trace_endpoint.c make the spans. */
#ifndef OKLO_HTTP_OBSERVE_TRACE_PRIVATE_H
#define OKLO_HTTP_OBSERVE_TRACE_PRIVATE_H

#include "../../net/service/span_private.h"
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

/* A server's span, the child of whatever the fields name, with their tracestate. */
oklo_span *oklo_http_trace_join(oklo_tracing *tracing, oklo_http_fields fields);

/* Names a recording span and tags it. `route` may be NULL. */
void oklo_http_trace_describe(oklo_span *span, oklo_slice method, const char *route,
                              oklo_slice path);

/* Tags it with the status. With `sets_error`, a 5xx becomes its error too. */
void oklo_http_trace_describe_status(oklo_span *span, int status, bool sets_error);

#endif
