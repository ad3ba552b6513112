/* The inside of a span. */
#ifndef OKLO_NET_SERVICE_TRACE_TRACE_PRIVATE_H
#define OKLO_NET_SERVICE_TRACE_TRACE_PRIVATE_H

#include "../../../reactor/resource_private.h"
#include "../span_private.h"

struct oklo_span {
    oklo_trace_ids ids;
    oklo_tracing *tracing;
    oklo_link link;           /* In the list of unfinished spans. */
    oklo_span_record *record; /* NULL unless it is recording. */
    /* Added to the loop's clock, it gives the date. A child takes its parent's, so that setting
     * the system's clock cannot pull them apart. */
    oklo_time clock_offset;
    oklo_service *filter; /* The filter that started it, if one did. */
    size_t state_size;
    char state[OKLO_SPAN_STATE_SIZE];
};

static inline bool oklo_span_is_sampled(const oklo_span *span) {
    return span && span->ids.sampling >= OKLO_SAMPLING_YES;
}

#endif
