/* Clients of the test server's event streams. */
#ifndef OKLO_TESTS_SUPPORT_HTTP_LISTENING_H
#define OKLO_TESTS_SUPPORT_HTTP_LISTENING_H

#include "server_fixture.h"

#include <oklo/http/sse.h>

/* Both ends of one stream. */
typedef struct listener {
    raw_peer peer;
    oklo_sse *sse; /* NULL once it has closed. */
    int closes, error, drains;
    void (*on_close)(struct listener *self); /* Optional, and `sse` is still set. */
} listener;

/* Freezes the clock and starts the server. */
void listening_start(void);

/* Sends a request for /park, and answers it between turns. Returns the response's head. */
server_reply listener_ask(listener *self, const char *request, oklo_sse_options options);

/* Opens a stream by HTTP/1.0, which has no chunks, and takes all that comes before the events. */
void listener_open(listener *self);

#endif
