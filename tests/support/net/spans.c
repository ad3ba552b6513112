#include "spans.h"

oklo_tracing *tracing;
oklo_span_record spans[8];
size_t span_count;

static void keep(const oklo_span_record *span, void *context) {
    (void)context;
    if (span_count < COUNT(spans))
        spans[span_count] = *span;
    span_count++;
}

int spans_try_start(double sample_rate, oklo_tracer other) {
    oklo_tracing_options options = {"test", sample_rate, {other, {.record = keep}}};
    span_count = 0;
    return oklo_tracing_create(&tracing, loop, &options);
}

void spans_start(double sample_rate) {
    assert_ok(spans_try_start(sample_rate, (oklo_tracer){0}));
}

void spans_make(size_t count, const char *name) {
    while (count--)
        oklo_span_finish(oklo_span_start(tracing, NULL, OKLO_SPAN_LOCAL, name));
}

const char *span_text(const oklo_span_text *text) {
    static char copy[sizeof *text];
    memcpy(copy, text->data, text->size);
    copy[text->size] = '\0';
    return copy;
}

const char *span_tag(const oklo_span_record *span, const char *key) {
    for (size_t i = 0; i < span->tag_count; i++)
        if (strcmp(span->tags[i].key, key) == 0)
            return span_text(&span->tags[i].value);
    return "(none)";
}

void span_expect_child(const oklo_span_record *child, const oklo_span_record *parent) {
    ck_assert(child->ids.trace_high == parent->ids.trace_high);
    ck_assert(child->ids.trace_low == parent->ids.trace_low);
    ck_assert(child->ids.parent == parent->ids.span && child->ids.span != parent->ids.span);
}
