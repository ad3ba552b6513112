/* Fetches as futures.
 *
 * The value is an oklo_http_response that owns all that it points to. The errors are those of
 * oklo_http_fetch_start and of on_done, and `not_started` is set if nothing was sent. Cancelling
 * the future cancels the fetch. */
#ifndef OKLO_HTTP_FUTURE_H
#define OKLO_HTTP_FUTURE_H

#include "../reactor/future.h"
#include "client.h"

OKLO_BEGIN_DECLS

/* Both bodies are whole: with any callback or an upgrade in `options` it fails with -EINVAL. */
oklo_future *oklo_http_fetch_future(oklo_http_client *client,
                                    const oklo_http_fetch_options *options);

/* The short form: a GET. It copies the URL. */
oklo_future *oklo_http_get_future(oklo_http_client *client, const char *url);

OKLO_END_DECLS
#endif
