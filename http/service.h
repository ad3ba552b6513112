/* HTTP as services. The request and the reply's value are each an oklo_http_message, on the client
 * side and the server side alike, so any stack of filters can stand between the two. */
#ifndef OKLO_HTTP_SERVICE_H
#define OKLO_HTTP_SERVICE_H

#include "../net/service/service.h"
#include "client.h"
#include "message.h"
#include "server.h"

OKLO_BEGIN_DECLS

/* A request is idempotent if its method is and it is not spent. A reply of 5xx is a failure. */
extern const oklo_protocol oklo_http_protocol;

/* ---- The client as a service ---- */

/* A service, named `address`, that sends each request to "https://HOST[:PORT]",
 * "http://HOST[:PORT]" or "unix:PATH". An https server is verified as HOST, whatever the request's
 * Host field says. "HOST:PORT" means http, and is refused if the client has `tls`.
 * It adds no field but a missing Host, and follows no redirect. The client's timeouts and pool
 * apply, and once it is destroyed calls fail with -ECANCELED.
 *
 * The future settles at the reply's head, with the body as its `rest`, and the context's deadline
 * applies until then. A reply of up to 64 KiB that declares its length is awaited whole instead,
 * unless the request is streamed. A request's `rest` is taken only once there is a connection, and
 * waiting for it is the caller's time. After an early 2xx it is still sent, and the reply's `rest`
 * ends only then, with any error. A call fails as a fetch does, and with -EINVAL for a spent
 * request.
 *
 * Errors: OKLO_EADDRESS; OKLO_EURL_SCHEME for "HOST:PORT" on a client with `tls`, and
 * OKLO_ENO_TRANSPORT for https on one without; those of oklo_service_create. */
int oklo_http_endpoint_create(oklo_service **service, oklo_http_client *client,
                              const char *address);

/* ---- A function as a service ---- */

typedef oklo_future *oklo_http_function(oklo_http_message *request, const oklo_context *call,
                                        void *context);

/* The function gets each request with its body whole; one above `max_body`, or 1 MiB given 0, is
 * answered with 413. To stream requests, write an oklo_service_type instead.
 * Errors: those of oklo_service_create. */
int oklo_http_function_create(oklo_service **service, oklo_loop *loop, size_t max_body,
                              oklo_http_function *function, void *context);

/* A future of a whole reply. `content_type` may be NULL. */
oklo_future *oklo_http_reply(oklo_loop *loop, int status, const char *content_type,
                             oklo_slice body);

/* ---- A service as a route ----
 * The service is borrowed until the server has closed. It is called once the head is in, with as
 * much of the body as came along, and the call is cancelled if the exchange fails. A timeout is
 * answered with 504, a lack of room or of endpoints with 503, and any other error with 502.
 * A service that has taken the request's `rest` gets all of it, even after its own 2xx.
 * Any service but a function, with or without filters, may pass requests on. So a path that another
 * server could read as lying outside its route, such as "/users/7%2Fkey", is answered with 400.
 * Errors: those of oklo_http_route. */

int oklo_http_route_service(oklo_http_server *server, const char *method, const char *pattern,
                            oklo_service *service);

/* The same for every method, as a reverse proxy: it adds itself to each request's Via, and the
 * client's address to X-Forwarded-For, and replaces X-Forwarded-Proto with "http" or "https".
 * It counts down the Max-Forwards of OPTIONS and TRACE, and answers them itself at 0.
 * It passes on upgrades such as WebSocket, but none that carries HTTP. Call it before the loop
 * runs. */
int oklo_http_route_proxy(oklo_http_server *server, const char *pattern, oklo_service *service);

OKLO_END_DECLS
#endif
