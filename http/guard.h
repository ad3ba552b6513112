/* Guards: hooks that see a request before its route does, for a login, CORS or a rate limit. */
#ifndef OKLO_HTTP_GUARD_H
#define OKLO_HTTP_GUARD_H

#include "server.h"

OKLO_BEGIN_DECLS

/* `guard` gets each request whose path could be read as matching `pattern`, whatever its method and
 * whether or not it has a route, before any of the body is taken. The pattern is as for a route,
 * but a final "*" also covers the path before it. Guards run in the order in which they were added.
 *
 * A guard answers as a handler would, or passes, now or later. Once it listens for the body it can
 * only answer. Errors: -EINVAL for a bad pattern, -ENOSPC past 64 guards, -ENOMEM. */
int oklo_http_guard(oklo_http_server *server, const char *pattern, oklo_http_handler *guard,
                    void *context);

/* Ends a guard's use of the request, which goes to the next guard or to its route, though never
 * from inside this call. Its added fields, its deadline and request->user stay; its events do not.
 * Errors: -EPIPE if the exchange has failed, which finishes it; -EINVAL if the caller is no guard
 * or has passed or answered, and then the client gets 500 unless it has an answer. */
int oklo_http_pass(oklo_http_request *request);

OKLO_END_DECLS
#endif
