/* What the files of this folder share. */
#ifndef OKLO_HTTP_SERVICE_SERVICE_PRIVATE_H
#define OKLO_HTTP_SERVICE_SERVICE_PRIVATE_H

#include "../service.h"

/* ---- message.c ---- */

/* Memory that lasts as long as the message, or NULL. It is not zeroed. */
void *oklo_message_allocate(oklo_http_message *message, size_t size);

/* Adds fields that a parser has checked. Errors: -ENOMEM. */
int oklo_message_copy_fields(oklo_http_message *message, oklo_http_fields fields,
                             bool (*is_wanted)(oklo_slice name, const void *context),
                             const void *context);

/* Copies the protocol's name. Errors: -ENOMEM. */
int oklo_message_set_upgrade(oklo_http_message *message, oklo_slice protocol);

/* The reply takes over the stream, whose input waits for whoever takes it next. */
void oklo_message_hold_stream(oklo_http_message *reply, oklo_stream *stream);

/* ---- message_hop.c ---- */

/* Whether a field of that name is always about one connection, or about framing on it. */
bool oklo_http_is_hop_by_hop(oklo_slice name);

/* Copies the fields, a head's or its trailers, that are not hop-by-hop, by their nature or because
 * the Connection in `head` names them. Errors: -ENOMEM; OKLO_EFIELD if it names more than 32. */
int oklo_message_copy_end_to_end(oklo_http_message *message, oklo_http_fields fields,
                                 oklo_http_fields head);

/* ---- service_function.c ---- */

extern const oklo_service_type oklo_http_function_type;

/* ---- service_route.c ---- */

/* What a proxy adds to a route. */
typedef struct oklo_proxy_hooks {
    int (*prepare)(oklo_http_message *message); /* An error from it is the call's. */
    void (*upgrade)(oklo_http_request *request, oklo_http_message *reply);
} oklo_proxy_hooks;

/* Answers the request with the service. `proxy` may be NULL. */
void oklo_request_give_to_service(oklo_http_request *request, oklo_service *service,
                                  const oklo_proxy_hooks *proxy);

/* ---- service_tunnel.c ---- */

/* Asks for the first of the client's protocols that may be passed on, if any. Errors: -ENOMEM. */
int oklo_tunnel_ask(oklo_http_message *request);

/* Finishes the request with a 101, and joins its stream to the reply's. */
void oklo_tunnel_open(oklo_http_request *request, oklo_http_message *reply);

#endif
