/* What the tests of tracing share: a tracer that keeps what it is given. */
#ifndef OKLO_TESTS_SUPPORT_NET_SPANS_H
#define OKLO_TESTS_SUPPORT_NET_SPANS_H

#include "../test.h"

#include <oklo/net/service/trace.h>

/* A quote, a backslash, markup, a newline, a NUL and a byte that is not UTF-8; and as JSON. */
#define HOSTILE oklo_slice_make("\"\\</script>\n\0\xff", 14)
#define HOSTILE_JSON "\"\\\"\\\\\\u003c/script>\\u000a\\u0000%FF\""

extern oklo_tracing *tracing;

/* The first to finish, and how many have. */
extern oklo_span_record spans[8];
extern size_t span_count;

/* Makes `tracing`, for the service "test", and forgets all spans. `other` may be zeroed. */
int spans_try_start(double sample_rate, oklo_tracer other);
void spans_start(double sample_rate);

/* Starts and finishes that many traces of one span. */
void spans_make(size_t count, const char *name);

/* These return a buffer that the next call reuses. A tag that is missing is "(none)". */
const char *span_text(const oklo_span_text *text);
const char *span_tag(const oklo_span_record *span, const char *key);

void span_expect_child(const oklo_span_record *child, const oklo_span_record *parent);

#endif
