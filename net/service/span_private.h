/* What the library's own protocols need of tracing beyond its public calls. A span may be NULL. */
#ifndef OKLO_NET_SERVICE_SPAN_PRIVATE_H
#define OKLO_NET_SERVICE_SPAN_PRIVATE_H

#include "trace.h"

/* Keeps it working, even if it is destroyed, until one more oklo_tracing_destroy. The loop's
 * teardown frees it regardless, so a holder that is freed by the teardown must not touch it. */
oklo_tracing *oklo_tracing_hold(oklo_tracing *tracing);

/* For work that began before its span did. `started_at` is a moment on the loop's clock. */
void oklo_span_set_start(oklo_span *span, oklo_time started_at);

void oklo_span_set_number(oklo_span *span, const char *key, uint64_t number);
bool oklo_span_has_error(const oklo_span *span);

/* Other vendors' data, which children inherit: W3C's tracestate. What does not fit is ignored. */
enum { OKLO_SPAN_STATE_SIZE = 512 };
void oklo_span_set_state(oklo_span *span, oklo_slice state);
oklo_slice oklo_span_state(const oklo_span *span);

#endif
