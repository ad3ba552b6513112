/* What a proxy's route shares with any service's. */
#ifndef OKLO_HTTP_SERVICE_SERVICE_PRIVATE_H
#define OKLO_HTTP_SERVICE_SERVICE_PRIVATE_H

#include "../service.h"

/* Answers the request with the service. `prepare`, if given, first changes the message; an error
 * from it is the call's. */
void oklo_request_give_to_service(oklo_http_request *request, oklo_service *service,
                                  int (*prepare)(oklo_http_message *message));

#endif
