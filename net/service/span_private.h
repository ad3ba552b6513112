/* What the library's own protocols need of tracing beyond its public calls. A span may be NULL. */
#ifndef OKLO_NET_SERVICE_SPAN_PRIVATE_H
#define OKLO_NET_SERVICE_SPAN_PRIVATE_H

#include "../text/text_private.h"
#include "trace.h"

#include <arpa/inet.h>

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

/* ---- Ids as hexadecimal text ----
 * Every hop of every request reads and writes them, so eight digits are done at once, one in each
 * byte of a word. The highest byte is the first. */

enum { OKLO_ID_DIGITS = 16 };

#define OKLO_EACH_BYTE(value) ((value) * (uint64_t)0x0101010101010101)

/* From values of 0 to 15. Adding 6 carries in just those that need a letter. */
static inline uint64_t oklo_hex_digits(uint64_t values) {
    uint64_t letters = (values + OKLO_EACH_BYTE(6)) >> 4 & OKLO_EACH_BYTE(1);
    return values + OKLO_EACH_BYTE('0') + letters * ('a' - '0' - 10);
}

static inline char *oklo_put_half_id(char *out, uint32_t half) {
    uint64_t spread = ((uint64_t)half << 16 | half) & 0x0000ffff0000ffff;
    spread = (spread << 8 | spread) & 0x00ff00ff00ff00ff;
    uint64_t digits = oklo_hex_digits((spread << 4 | spread) & OKLO_EACH_BYTE(15));
    uint32_t halves[] = {htonl((uint32_t)(digits >> 32)), htonl((uint32_t)digits)};
    return oklo_put(out, halves, sizeof halves);
}

static inline char *oklo_put_id(char *out, uint64_t id) {
    return oklo_put_half_id(oklo_put_half_id(out, (uint32_t)(id >> 32)), (uint32_t)id);
}

/* Says whether the eight bytes are all digits, in lower case: then they come back when written. */
static inline bool oklo_read_half_id(const char *text, uint64_t *half) {
    uint32_t halves[2];
    memcpy(halves, text, sizeof halves);
    uint64_t digits = (uint64_t)ntohl(halves[0]) << 32 | ntohl(halves[1]);
    uint64_t values = (digits + (digits >> 6 & OKLO_EACH_BYTE(1)) * 9) & OKLO_EACH_BYTE(15);
    uint64_t packed = (values >> 4 | values) & 0x00ff00ff00ff00ff;
    packed = (packed >> 8 | packed) & 0x0000ffff0000ffff;
    *half = (uint32_t)(packed >> 16 | packed);
    return oklo_hex_digits(values) == digits;
}

static inline bool oklo_read_id(const char *text, uint64_t *id) {
    uint64_t high, low;
    if (!oklo_read_half_id(text, &high) || !oklo_read_half_id(text + OKLO_ID_DIGITS / 2, &low))
        return false;
    *id = high << 32 | low;
    return true;
}

/* As B3 and Zipkin have it: 16 digits, or 32. */
static inline char *oklo_put_trace_id(char *out, const oklo_trace_ids *ids) {
    return oklo_put_id(ids->trace_high ? oklo_put_id(out, ids->trace_high) : out, ids->trace_low);
}

#endif
