/* The inside of a span. Starting and finishing are inline, because a server does both for every
 * request, and nearly always has nothing to record. */
#ifndef OKLO_NET_SERVICE_TRACE_TRACE_PRIVATE_H
#define OKLO_NET_SERVICE_TRACE_TRACE_PRIVATE_H

#include "../../../reactor/support/spares_private.h"
#include "../../buffer.h"
#include "../random_private.h"
#include "../trace.h"

struct oklo_span {
    oklo_trace_ids ids;
    oklo_tracing *tracing;
    oklo_span_record *record; /* NULL unless it is recording. */
    /* Added to the loop's clock, it gives the date. A child takes its parent's, so that setting
     * the system's clock cannot pull them apart. */
    oklo_time clock_offset;
    oklo_buffer state;    /* Other vendors' data, which children inherit: W3C's tracestate. */
    oklo_service *filter; /* That started it, if one did. */
    void *next_spare;
    oklo_link made_link;
};

struct oklo_tracing {
    oklo_spares spares;
    oklo_link made;     /* Every span, in use or spare. */
    uint64_t random[2]; /* One generator for each half of a trace's id. */
    uint64_t threshold; /* The rate, in units of 2^-63. */
    oklo_loop *loop;
    oklo_resource resource;
    oklo_span_text service;
    oklo_tracer tracers[OKLO_MOST_TRACERS];
};

oklo_span *oklo_span_allocate(oklo_tracing *tracing);

/* For a span that is sampled. `parent` may be NULL. */
void oklo_span_begin_record(oklo_span *span, const oklo_span *parent, oklo_span_kind kind,
                            oklo_time started_at);
void oklo_span_end_record(oklo_span *span);

void oklo_span_set_number(oklo_span *span, const char *key, uint64_t number);

/* The generator gives each value once in 2^64 turns. Zero means "none", so it is skipped. */
static inline uint64_t oklo_tracing_next_id(oklo_tracing *tracing) {
    uint64_t id;
    do
        id = oklo_random_next(&tracing->random[0]);
    while (OKLO_UNLIKELY(!id));
    return id;
}

/* A span with its ids and decision, and no record yet. `parent` is as for oklo_span_join. */
static OKLO_INLINE oklo_span *oklo_span_take(oklo_tracing *tracing, const oklo_trace_ids *parent) {
    void **spare = oklo_spares_pop(&tracing->spares);
    oklo_span *span =
        spare ? OKLO_CONTAINER_OF(spare, oklo_span, next_spare) : oklo_span_allocate(tracing);
    if (!span)
        return NULL;
    uint64_t id = oklo_tracing_next_id(tracing);
    oklo_sampling sampling = parent->sampling;
    if (sampling == OKLO_SAMPLING_UNDECIDED) {
        /* Scrambled, or sampled ids would all be small, and skew whoever samples them further. */
        bool chosen = (id * 0x9e3779b97f4a7c15) >> 1 < tracing->threshold;
        sampling = chosen ? OKLO_SAMPLING_YES : OKLO_SAMPLING_NO;
    }
    if (parent->span)
        span->ids =
            (oklo_trace_ids){parent->trace_high, parent->trace_low, id, parent->span, sampling};
    else
        span->ids = (oklo_trace_ids){oklo_random_next(&tracing->random[1]), id, id, 0, sampling};
    return span;
}

static inline bool oklo_span_is_sampled(const oklo_span *span) {
    return span && span->ids.sampling >= OKLO_SAMPLING_YES;
}

static OKLO_INLINE void oklo_span_give_back(oklo_span *span) {
    if (OKLO_UNLIKELY(span->record))
        oklo_span_end_record(span);
    span->state.size = 0;
    oklo_spares_give(span->tracing->loop, &span->tracing->spares, &span->next_spare);
}

#endif
