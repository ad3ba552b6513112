/* A trace's ids as named fields, for any protocol that has those. docs/tracing.md has the rules. */
#ifndef OKLO_NET_SERVICE_TRACE_FIELDS_PRIVATE_H
#define OKLO_NET_SERVICE_TRACE_FIELDS_PRIVATE_H

#include "span_private.h"

enum { OKLO_TRACE_FORMATS = OKLO_TRACE_W3C | OKLO_TRACE_B3 | OKLO_TRACE_B3_SINGLE };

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

/* The caller's trace, span and decision. What is absent or malformed is zero. */
oklo_trace_ids oklo_trace_read(oklo_fields fields);

/* Gives the span the fields' tracestate, if they have a valid one. */
void oklo_trace_read_state(oklo_span *span, oklo_fields fields);

/* Both at once: a server's span, the child of whatever the fields name, with their tracestate. */
oklo_span *oklo_trace_join(oklo_tracing *tracing, oklo_fields fields);

/* The fields that make a request part of `span`; none for NULL. They borrow it and `room`. */
oklo_fields oklo_trace_write(const oklo_span *span, unsigned formats, oklo_trace_room *room);

#endif
