/* Tracing over HTTP: ids in W3C's traceparent and in both forms of B3, and spans for a server's
 * requests and an endpoint's calls. docs/tracing.md has the rules. */
#ifndef OKLO_HTTP_TRACE_H
#define OKLO_HTTP_TRACE_H

#include "../net/service/trace.h"
#include "server.h"

OKLO_BEGIN_DECLS

/* Gives each request a span, named by its method and its route's pattern. A handler finds it in
 * request->trace, and reads that afresh in each callback, for it is NULL once the client has gone.
 * Work that goes on after that needs a child span. A service gets it in its context. Call this
 * once, before the loop runs. With a NULL `tracing` it adds nothing. Errors: -ENOMEM, -ECANCELED
 * during teardown. */
int oklo_http_server_add_tracing(oklo_http_server *server, oklo_tracing *tracing);

/* Wraps an HTTP endpoint in the filter of oklo_service_add_tracing, for client spans. It replaces
 * whatever tracing fields a request has. Also: -EINVAL for an unknown format. */
int oklo_http_endpoint_add_tracing(oklo_service **service, oklo_tracing *tracing, unsigned formats);

/* ---- The fields themselves, as for a plain fetch ---- */

/* The caller's trace, span and decision. What is absent or malformed is zero. */
oklo_trace_ids oklo_http_trace_read(oklo_http_fields fields);

typedef oklo_trace_room oklo_http_trace_room;

/* The fields that make a request part of `span`; none for NULL. They borrow it and `room`. */
oklo_http_fields oklo_http_trace_write(const oklo_span *span, unsigned formats,
                                       oklo_http_trace_room *room);

OKLO_END_DECLS
#endif
