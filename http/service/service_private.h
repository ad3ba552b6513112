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

/* Answers the request with the service. `prepare`, if given, first changes the message; an error
 * from it is the call's. */
void oklo_request_give_to_service(oklo_http_request *request, oklo_service *service,
                                  int (*prepare)(oklo_http_message *message));

#endif
