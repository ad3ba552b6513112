/* What the tracing of servers and of endpoints share. trace_server.c and trace_endpoint.c
 * make the spans, and trace_http.c describes them. */
#ifndef OKLO_HTTP_OBSERVE_TRACE_PRIVATE_H
#define OKLO_HTTP_OBSERVE_TRACE_PRIVATE_H

#include "../../net/service/trace_fields_private.h"
#include "../trace.h"

/* Names a recording span and tags it. `route` may be NULL. */
void oklo_http_trace_describe(oklo_span *span, oklo_slice method, const char *route,
                              oklo_slice path);

/* Tags it with the status. With `sets_error`, a 5xx becomes its error too. */
void oklo_http_trace_describe_status(oklo_span *span, int status, bool sets_error);

#endif
