#include "../trace_ring.h"

#include "../../../reactor/resource_private.h"
#include "../trace_json.h"

#include <pthread.h>

struct oklo_trace_ring {
    oklo_resource resource;
    oklo_loop *loop;
    size_t capacity;
    pthread_mutex_t lock; /* It guards the members below. */
    uint64_t recorded;    /* Span number N is at N % capacity, until a later one takes its place. */
    oklo_span_record spans[];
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
    oklo_trace_ring *self =
        oklo_loop_reallocate(loop, NULL, sizeof *self + capacity * sizeof(oklo_span_record));
    if (!self)
        return -ENOMEM;
    *self =
        (oklo_trace_ring){.loop = loop, .capacity = capacity, .lock = PTHREAD_MUTEX_INITIALIZER};
    oklo_resource_attach(loop, &self->resource, &type);
    *ring = self;
    return 0;
}

static void record(const oklo_span_record *span, void *context) {
    oklo_trace_ring *ring = context;
    pthread_mutex_lock(&ring->lock);
    ring->spans[ring->recorded++ % ring->capacity] = *span;
    pthread_mutex_unlock(&ring->lock);
}

oklo_tracer oklo_trace_ring_tracer(oklo_trace_ring *ring) {
    return (oklo_tracer){.record = ring ? record : NULL, .context = ring};
}

/* Copies span number *next, or else the oldest that is left, and says whether there was one. */
static bool copy_next(oklo_trace_ring *ring, uint64_t *next, oklo_span_record *span) {
    pthread_mutex_lock(&ring->lock);
    if (ring->recorded - *next > ring->capacity)
        *next = ring->recorded - ring->capacity;
    bool found = *next < ring->recorded;
    if (found)
        *span = ring->spans[(*next)++ % ring->capacity];
    pthread_mutex_unlock(&ring->lock);
    return found;
}

void oklo_trace_ring_write_json(oklo_json *json, void *ring) {
    oklo_trace_ring *self = ring;
    oklo_span_record span;
    uint64_t next = 0;
    oklo_json_open(json, NULL, '[');
    for (size_t i = 0; i < self->capacity && copy_next(self, &next, &span); i++)
        oklo_span_write_json(&span, json);
    oklo_json_close(json, ']');
}
