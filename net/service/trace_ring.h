/* A tracer that keeps the latest spans in fixed memory, for a look without a collector.
 *
 * Any number of loops may record in one ring, and any thread may read it: a lock is held while one
 * span is copied. Destroy the loop that made it after the others. */
#ifndef OKLO_NET_SERVICE_TRACE_RING_H
#define OKLO_NET_SERVICE_TRACE_RING_H

#include "../json.h"
#include "trace.h"

OKLO_BEGIN_DECLS

typedef struct oklo_trace_ring oklo_trace_ring;

/* It holds `capacity` spans of 3 KiB each, or 256 given 0, and lasts as long as the loop.
 * Errors: -ENOMEM, -ECANCELED during teardown. */
int oklo_trace_ring_create(oklo_trace_ring **ring, oklo_loop *loop, size_t capacity);

/* For oklo_tracing_options. A NULL ring gives a zeroed tracer, which is skipped. */
oklo_tracer oklo_trace_ring_tracer(oklo_trace_ring *ring);

/* Writes one array of Zipkin v2 spans, in the order that they finished; the oldest traces may have
 * lost some. `ring` is an oklo_trace_ring: this fits the admin endpoints' `write_traces`. */
void oklo_trace_ring_write_json(oklo_json *json, void *ring);

OKLO_END_DECLS
#endif
