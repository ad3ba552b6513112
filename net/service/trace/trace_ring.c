#include "../trace_ring.h"

#include "../../../reactor/resource_private.h"
#include "../trace_json.h"

#include <pthread.h>

enum {
    MINUTE = 60 * 1000 * 1000,
    MINUTES = 6, /* The current one, and five whole ones. */
    SPANS_FOR_EACH_KEPT = 32,
    MAX_KEPT = 8, /* Of one kind, slow or failed, in one minute. */
    MAX_KEPT_SPANS = 8
};

typedef struct kept_trace {
    oklo_trace_ids ids;
    uint64_t minute, duration; /* When it was chosen, and its longest span's. */
    size_t count;
    uint64_t numbers[MAX_KEPT_SPANS];
    oklo_span_record *spans;
} kept_trace;

struct oklo_trace_ring {
    oklo_resource resource;
    oklo_loop *loop;
    size_t capacity, row_size, kept_count;
    pthread_mutex_t lock; /* It guards the members below. */
    uint64_t recorded;    /* Span number N is at N % capacity, until a later one takes its place. */
    /* A row for each kind in each minute, so that no flood can displace another row's traces. */
    kept_trace kept[MINUTES * 2 * MAX_KEPT];
    oklo_span_record spans[]; /* Those of the kept traces come after `capacity`. */
};

static void free_ring(oklo_resource *resource) {
    oklo_trace_ring *ring = OKLO_CONTAINER_OF(resource, oklo_trace_ring, resource);
    pthread_mutex_destroy(&ring->lock);
    oklo_loop_free(ring->loop, ring);
}

int oklo_trace_ring_create(oklo_trace_ring **ring, oklo_loop *loop, size_t capacity) {
    static const oklo_resource_type type = {.free = free_ring};
    *ring = NULL;
    if (oklo_loop_is_closing(loop))
        return -ECANCELED;
    capacity = OKLO_OR_DEFAULT(capacity, 256);
    if (capacity >= SIZE_MAX / 2 / sizeof(oklo_span_record))
        return -ENOMEM;
    size_t row_size = OKLO_MIN(capacity / SPANS_FOR_EACH_KEPT, MAX_KEPT);
    size_t kept_count = row_size * 2 * MINUTES;
    size_t spans = capacity + kept_count * MAX_KEPT_SPANS;
    oklo_trace_ring *self =
        oklo_loop_reallocate(loop, NULL, sizeof *self + spans * sizeof(oklo_span_record));
    if (!self)
        return -ENOMEM;
    *self = (oklo_trace_ring){.loop = loop,
                              .capacity = capacity,
                              .row_size = row_size,
                              .kept_count = kept_count,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < kept_count; i++)
        self->kept[i].spans = &self->spans[capacity + i * MAX_KEPT_SPANS];
    oklo_resource_attach(loop, &self->resource, &type);
    *ring = self;
    return 0;
}

/* ---- Recording ---- */

static bool is_same_trace(const oklo_trace_ids *a, const oklo_trace_ids *b) {
    return a->trace_low == b->trace_low && a->trace_high == b->trace_high;
}

static uint64_t oldest_number(const oklo_trace_ring *ring) {
    return ring->recorded - OKLO_MIN(ring->recorded, ring->capacity);
}

static bool says_less(const oklo_span_record *a, const oklo_span_record *b) {
    return !a->error.size == !b->error.size ? a->duration < b->duration : !a->error.size;
}

/* A trace that is full keeps its failed spans, and then its longest. */
static void keep_span(kept_trace *trace, const oklo_span_record *span, uint64_t number) {
    size_t place = trace->count;
    if (place < MAX_KEPT_SPANS) {
        trace->count++;
    } else {
        place = 0;
        for (size_t i = 1; i < MAX_KEPT_SPANS; i++)
            place = says_less(&trace->spans[i], &trace->spans[place]) ? i : place;
        if (says_less(span, &trace->spans[place]))
            return;
    }
    trace->spans[place] = *span;
    trace->numbers[place] = number;
    trace->duration = OKLO_MAX(trace->duration, span->duration);
}

/* If the span outlasts a trace in its row, its own trace takes that place. */
static void consider(oklo_trace_ring *ring, const oklo_span_record *span) {
    uint64_t minute = (span->timestamp + span->duration) / MINUTE;
    kept_trace *row = &ring->kept[(minute % MINUTES * 2 + !span->error.size) * ring->row_size];
    kept_trace *place = NULL;
    uint64_t least = span->duration;
    for (kept_trace *trace = row; trace < row + ring->row_size; trace++) {
        uint64_t duration = trace->minute == minute ? trace->duration : 0;
        if (duration && is_same_trace(&trace->ids, &span->ids))
            return;
        if (duration < least) {
            least = duration;
            place = trace;
        }
    }
    if (!place)
        return;
    *place = (kept_trace){.ids = span->ids, .minute = minute, .spans = place->spans};
    for (uint64_t number = oldest_number(ring); number < ring->recorded; number++)
        if (is_same_trace(&ring->spans[number % ring->capacity].ids, &span->ids))
            keep_span(place, &ring->spans[number % ring->capacity], number);
}

static void record(const oklo_span_record *span, void *context) {
    oklo_trace_ring *ring = context;
    pthread_mutex_lock(&ring->lock);
    for (size_t i = 0; i < ring->kept_count; i++)
        if (is_same_trace(&ring->kept[i].ids, &span->ids))
            keep_span(&ring->kept[i], span, ring->recorded);
    ring->spans[ring->recorded++ % ring->capacity] = *span;
    consider(ring, span);
    pthread_mutex_unlock(&ring->lock);
}

oklo_tracer oklo_trace_ring_tracer(oklo_trace_ring *ring) {
    return (oklo_tracer){.record = ring ? record : NULL, .context = ring};
}

/* ---- Reading ---- */

/* Copies the first span that is left from number *next on, and says whether there was one. */
static bool copy_next(oklo_trace_ring *ring, uint64_t *next, oklo_span_record *span) {
    pthread_mutex_lock(&ring->lock);
    uint64_t number = OKLO_MAX(*next, oldest_number(ring));
    const oklo_span_record *first = &ring->spans[number % ring->capacity];
    for (size_t i = 0; i < ring->kept_count && number > *next; i++) {
        const kept_trace *trace = &ring->kept[i];
        for (size_t j = 0; j < trace->count; j++) {
            if (trace->numbers[j] >= *next && trace->numbers[j] < number) {
                number = trace->numbers[j];
                first = &trace->spans[j];
            }
        }
    }
    bool found = number < ring->recorded;
    if (found)
        *span = *first;
    *next = number + 1;
    pthread_mutex_unlock(&ring->lock);
    return found;
}

/* The count is bounded, since other loops may record as fast as this writes. */
static void write_spans(oklo_json *json, oklo_trace_ring *ring, const oklo_trace_ids *wanted) {
    size_t most = ring->capacity + ring->kept_count * MAX_KEPT_SPANS;
    oklo_span_record span;
    uint64_t next = 0;
    oklo_json_open(json, NULL, '[');
    for (size_t i = 0; i < most && copy_next(ring, &next, &span); i++)
        if (!wanted || is_same_trace(&span.ids, wanted))
            oklo_span_write_json(&span, json);
    oklo_json_close(json, ']');
}

void oklo_trace_ring_write_json(oklo_json *json, void *ring) {
    write_spans(json, ring, NULL);
}

void oklo_trace_ring_write_trace(oklo_json *json, void *ring, uint64_t id_high, uint64_t id_low) {
    write_spans(json, ring, &(oklo_trace_ids){.trace_high = id_high, .trace_low = id_low});
}
