/* Spans, and what a sampled one records. */
#include "trace_private.h"

#include "../../../reactor/support/spares_private.h"
#include "../../text/text_private.h"
#include "../random_private.h"

#include <time.h>
#include <unistd.h>
#ifdef __APPLE__
#include <sys/random.h>
#endif

enum { MICROSECOND = 1000 };

struct oklo_tracing {
    oklo_resource resource;
    oklo_loop *loop;
    size_t holders; /* Its owner until it is destroyed, and each server, filter and span. */
    oklo_link unfinished;
    oklo_spares spares;
    uint64_t random[2]; /* One generator for each half of a trace's id. */
    uint64_t threshold; /* The sample rate, in units of 2^-63. */
    oklo_span_text service;
    oklo_tracer tracers[OKLO_MOST_TRACERS];
};

static const oklo_trace_ids no_ids = {0};

static void set_text(oklo_span_text *text, oklo_slice from) {
    size_t size = OKLO_MIN(from.size, sizeof text->data);
    /* A character has at most three continuation bytes. */
    for (int i = 0; i < 3 && size < from.size && (from.data[size] & 0xc0) == 0x80; i++)
        size--;
    oklo_put(text->data, from.data, size);
    text->size = (unsigned char)size;
}

/* ---- One loop's tracing ---- */

static int seed(oklo_resource *resource) {
    oklo_tracing *tracing = OKLO_CONTAINER_OF(resource, oklo_tracing, resource);
    return getentropy(tracing->random, sizeof tracing->random) ? -errno : 0;
}

static void tell_tracers(const oklo_tracing *tracing, bool in_use) {
    for (size_t i = 0; i < OKLO_MOST_TRACERS; i++)
        if (tracing->tracers[i].on_use)
            tracing->tracers[i].on_use(in_use, tracing->tracers[i].context);
}

static void free_tracing(oklo_resource *resource) {
    oklo_tracing *tracing = OKLO_CONTAINER_OF(resource, oklo_tracing, resource);
    for (oklo_link *link; (link = oklo_list_pop(&tracing->unfinished));) {
        oklo_span *span = OKLO_CONTAINER_OF(link, oklo_span, link);
        oklo_loop_free(tracing->loop, span->record);
        oklo_loop_free(tracing->loop, span);
    }
    oklo_resource_detach(resource);
    oklo_spares_free(tracing->loop, &tracing->spares);
    oklo_loop_free(tracing->loop, tracing);
}

oklo_tracing *oklo_tracing_hold(oklo_tracing *tracing) {
    tracing->holders++;
    return tracing;
}

void oklo_tracing_destroy(oklo_tracing *tracing) {
    if (!tracing || --tracing->holders)
        return;
    tell_tracers(tracing, false);
    free_tracing(&tracing->resource);
}

int oklo_tracing_create(oklo_tracing **tracing, oklo_loop *loop,
                        const oklo_tracing_options *options) {
    static const oklo_resource_type type = {.free = free_tracing, .after_fork = seed};
    oklo_tracing_options given = options ? *options : (oklo_tracing_options){0};
    *tracing = NULL;
    if (!(given.sample_rate <= 1))
        return -EINVAL;
    if (oklo_loop_is_closing(loop))
        return -ECANCELED;
    oklo_tracing *self = oklo_loop_allocate(loop, sizeof *self);
    int error = self ? seed(&self->resource) : -ENOMEM;
    if (error) {
        oklo_loop_free(loop, self);
        return error;
    }
    double rate = given.sample_rate == 0 ? 0.001 : given.sample_rate;
    self->threshold = rate < 0 ? 0 : (uint64_t)(rate * 0x1p63);
    self->loop = loop;
    self->holders = 1;
    oklo_list_init(&self->unfinished);
    set_text(&self->service, oklo_slice_of(OKLO_OR_DEFAULT(given.service, "unknown")));
    memcpy(self->tracers, given.tracers, sizeof self->tracers);
    tell_tracers(self, true);
    oklo_resource_attach(loop, &self->resource, &type);
    *tracing = self;
    return 0;
}

/* ---- Records ---- */

static oklo_time read_clock_offset(oklo_loop *loop) {
    struct timespec date;
    clock_gettime(CLOCK_REALTIME, &date);
    return (oklo_time)date.tv_sec * OKLO_SECOND + (oklo_time)date.tv_nsec -
           oklo_loop_read_clock(loop);
}

static uint64_t read_timestamp(const oklo_span *span) {
    return (oklo_loop_read_clock(span->tracing->loop) + span->clock_offset) / MICROSECOND;
}

static void begin_record(oklo_span *span, const oklo_span *parent, oklo_span_kind kind,
                         const char *name) {
    oklo_tracing *tracing = span->tracing;
    oklo_span_record *record = span->record = oklo_loop_allocate(tracing->loop, sizeof *record);
    if (!record)
        return;
    span->clock_offset =
        oklo_span_is_recording(parent) ? parent->clock_offset : read_clock_offset(tracing->loop);
    record->ids = span->ids;
    record->kind = kind;
    record->service = tracing->service;
    set_text(&record->name, oklo_slice_of(name));
    record->timestamp = read_timestamp(span);
}

static void end_record(oklo_span *span) {
    oklo_tracing *tracing = span->tracing;
    oklo_span_record *record = span->record;
    uint64_t duration = read_timestamp(span) - record->timestamp;
    record->duration = OKLO_MAX(duration, 1); /* To Zipkin, 0 means unfinished. */
    for (size_t i = 0; i < OKLO_MOST_TRACERS; i++)
        if (tracing->tracers[i].record)
            tracing->tracers[i].record(record, tracing->tracers[i].context);
    oklo_loop_free(tracing->loop, record);
}

/* ---- Starting and finishing ---- */

static oklo_trace_ids make_ids(oklo_tracing *tracing, const oklo_trace_ids *parent) {
    uint64_t id = 0;
    while (!id) /* Zero means "none". The generator gives each value once in 2^64 draws. */
        id = oklo_random_next(&tracing->random[0]);
    oklo_sampling sampling = parent->sampling;
    if (sampling == OKLO_SAMPLING_UNDECIDED) {
        /* Scrambled, or sampled ids would all be small, and skew whoever samples them further. */
        bool chosen = (id * 0x9e3779b97f4a7c15) >> 1 < tracing->threshold;
        sampling = chosen ? OKLO_SAMPLING_YES : OKLO_SAMPLING_NO;
    }
    if (parent->span)
        return (oklo_trace_ids){parent->trace_high, parent->trace_low, id, parent->span, sampling};
    return (oklo_trace_ids){oklo_random_next(&tracing->random[1]), id, id, 0, sampling};
}

/* `parent` is NULL unless it is a span of this process. */
static oklo_span *start(oklo_tracing *tracing, const oklo_trace_ids *parent_ids,
                        const oklo_span *parent, oklo_span_kind kind, const char *name) {
    oklo_span *span =
        tracing ? oklo_spares_take(tracing->loop, &tracing->spares, sizeof *span) : NULL;
    if (!span)
        return NULL;
    span->ids = make_ids(tracing, parent_ids);
    span->tracing = oklo_tracing_hold(tracing);
    span->record = NULL;
    span->state_size = 0;
    if (parent)
        oklo_span_set_state(span, oklo_span_state(parent));
    oklo_list_append(&tracing->unfinished, &span->link);
    if (oklo_span_is_sampled(span))
        begin_record(span, parent, kind, name);
    return span;
}

oklo_span *oklo_span_start(oklo_tracing *tracing, const oklo_span *parent, oklo_span_kind kind,
                           const char *name) {
    return start(tracing, oklo_span_ids(parent), parent, kind, name);
}

oklo_span *oklo_span_join(oklo_tracing *tracing, const oklo_trace_ids *caller, const char *name) {
    return start(tracing, caller, NULL, OKLO_SPAN_SERVER, name);
}

void oklo_span_finish(oklo_span *span) {
    if (!span)
        return;
    oklo_tracing *tracing = span->tracing;
    if (span->record)
        end_record(span);
    oklo_list_remove(&span->link);
    oklo_spares_give(tracing->loop, &tracing->spares, span);
    oklo_tracing_destroy(tracing); /* Gives up the span's hold. */
}

const oklo_trace_ids *oklo_span_ids(const oklo_span *span) {
    return span ? &span->ids : &no_ids;
}

void oklo_span_set_state(oklo_span *span, oklo_slice state) {
    if (span && state.size <= sizeof span->state)
        span->state_size = (size_t)(oklo_put_slice(span->state, state) - span->state);
}

oklo_slice oklo_span_state(const oklo_span *span) {
    return span ? oklo_slice_make(span->state, span->state_size) : (oklo_slice){0};
}

/* ---- Describing ---- */

bool oklo_span_is_recording(const oklo_span *span) {
    return span && span->record;
}

bool oklo_span_has_error(const oklo_span *span) {
    return oklo_span_is_recording(span) && span->record->error.size;
}

void oklo_span_set_start(oklo_span *span, oklo_time started_at) {
    if (oklo_span_is_recording(span))
        span->record->timestamp = (started_at + span->clock_offset) / MICROSECOND;
}

void oklo_span_set_name(oklo_span *span, oklo_slice name) {
    if (oklo_span_is_recording(span))
        set_text(&span->record->name, name);
}

void oklo_span_set_peer(oklo_span *span, oklo_slice peer) {
    if (oklo_span_is_recording(span))
        set_text(&span->record->peer, peer);
}

void oklo_span_set_error(oklo_span *span, oklo_slice cause) {
    if (oklo_span_is_recording(span))
        set_text(&span->record->error, cause.size ? cause : oklo_slice_of("failed"));
}

void oklo_span_set_tag(oklo_span *span, const char *key, oklo_slice value) {
    if (!oklo_span_is_recording(span))
        return;
    oklo_span_record *record = span->record;
    size_t index = 0;
    while (index < record->tag_count && strcmp(record->tags[index].key, key) != 0)
        index++;
    if (strcmp(key, "error") == 0) {
        oklo_span_set_error(span, value);
    } else if (index == OKLO_MOST_TAGS) {
        record->dropped++;
    } else {
        record->tag_count += index == record->tag_count;
        record->tags[index].key = key;
        set_text(&record->tags[index].value, value);
    }
}

void oklo_span_set_number(oklo_span *span, const char *key, uint64_t number) {
    char text[OKLO_NUMBER_SIZE];
    size_t size = (size_t)(oklo_put_number(text, number, 10) - text);
    oklo_span_set_tag(span, key, oklo_slice_make(text, size));
}

void oklo_span_annotate(oklo_span *span, oklo_slice event) {
    if (!oklo_span_is_recording(span))
        return;
    oklo_span_record *record = span->record;
    if (record->annotation_count == OKLO_MOST_ANNOTATIONS) {
        record->dropped++;
        return;
    }
    oklo_span_annotation *annotation = &record->annotations[record->annotation_count++];
    annotation->timestamp = read_timestamp(span);
    set_text(&annotation->value, event);
}
