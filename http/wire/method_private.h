/* What a method says about its request (RFC 9110 9.2). */
#ifndef OKLO_HTTP_WIRE_METHOD_PRIVATE_H
#define OKLO_HTTP_WIRE_METHOD_PRIVATE_H

#include "../../net/slice.h"

enum { OKLO_HTTP_METHOD_SIZE = 32 }; /* The longest that the client sends. */

static inline bool oklo_http_is_idempotent(oklo_slice method) {
    return oklo_slice_is(method, "GET") || oklo_slice_is(method, "HEAD") ||
           oklo_slice_is(method, "PUT") || oklo_slice_is(method, "DELETE") ||
           oklo_slice_is(method, "OPTIONS") || oklo_slice_is(method, "TRACE");
}

/* Statistics and spans name only these, since a client can make up any number of others. */
enum { OKLO_HTTP_STANDARD_METHODS = 9 };

static inline const char *oklo_http_method_name(unsigned index, const char *other) {
    static const char *const names[OKLO_HTTP_STANDARD_METHODS] = {
        "GET", "POST", "HEAD", "PUT", "DELETE", "PATCH", "OPTIONS", "CONNECT", "TRACE"};
    return index < OKLO_HTTP_STANDARD_METHODS ? names[index] : other;
}

/* OKLO_HTTP_STANDARD_METHODS for any other. */
static inline unsigned oklo_http_method_index(oklo_slice method) {
    if (oklo_slice_is(method, "GET")) /* Against a constant, the comparison is inlined. */
        return 0;
    unsigned index = 1;
    while (index < OKLO_HTTP_STANDARD_METHODS &&
           !oklo_slice_is(method, oklo_http_method_name(index, "")))
        index++;
    return index;
}

#endif
