/* What an adapter, which makes the client into something else, needs beyond the public calls. */
#ifndef OKLO_HTTP_CLIENT_ADAPTER_PRIVATE_H
#define OKLO_HTTP_CLIENT_ADAPTER_PRIVATE_H

#include "../client.h"
#include "../url.h"

/* A client's memory lasts while it is held, even once it is destroyed. Releasing may free it. */
void oklo_client_hold(oklo_http_client *client);
void oklo_client_release(oklo_http_client *client);

bool oklo_client_has_tls(const oklo_http_client *client);

/* A request that goes out with nothing changed or added but a missing Host. The options' URL is
 * then `origin` as text, and both are borrowed. Their body may be the start of a streamed one. */
typedef struct oklo_raw_request {
    const oklo_url *origin;
    oklo_slice method, target; /* The target has been checked, as have the options' fields. */
    bool no_retry;             /* A stale connection fails the fetch, for the adapter to repeat. */
    bool on_new_connection;
} oklo_raw_request;

/* oklo_http_fetch_start, where `raw` may be NULL. */
int oklo_fetch_start(oklo_http_fetch **fetch, oklo_http_client *client,
                     const oklo_http_fetch_options *options, const oklo_raw_request *raw);

/* Forgets the options' deadline. The client's timeouts still apply. */
void oklo_fetch_lift_deadline(oklo_http_fetch *fetch);

/* oklo_http_fetch_cancel, with another error for on_done. */
void oklo_fetch_fail_later(oklo_http_fetch *fetch, int error);

/* Cancels the fetch, unless its response is whole and only the request is left to send. */
void oklo_fetch_refuse_response(oklo_http_fetch *fetch);

/* Whether the fetch has failed only because of `no_retry`. */
bool oklo_fetch_is_stale(const oklo_http_fetch *fetch);

/* The response so far. Outside a callback its slices may be invalid. */
const oklo_http_response *oklo_fetch_response(const oklo_http_fetch *fetch);

#endif
