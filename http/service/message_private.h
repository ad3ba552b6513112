/* What the two ends of a service need of messages, beyond the public interface. */
#ifndef OKLO_HTTP_SERVICE_MESSAGE_PRIVATE_H
#define OKLO_HTTP_SERVICE_MESSAGE_PRIVATE_H

#include "../message.h"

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

#endif
