/* The inside of the server.
 *
 * An idle connection is a stream and nothing more. An exchange, one request and its response, is
 * lent to it for as long as that takes; most are over within one callback. server.c has the
 * connections, exchange.c reads a request and sees the exchange through, response.c answers. */
#ifndef OKLO_HTTP_SERVER_SERVER_PRIVATE_H
#define OKLO_HTTP_SERVER_SERVER_PRIVATE_H

#include "../../net/buffer.h"
#include "../../net/socket/connections_private.h"
#include "../../net/stream/stream_private.h"
#include "../../reactor/support/spares_private.h"
#include "../server.h"
#include "router_private.h"

/* The start of the last response, up to its Content-Type, which the next will probably share. */
typedef struct oklo_http_preamble {
    oklo_buffer text;
    const char *content_type; /* A copy, after the text. */
    int status;
    oklo_time expires_at; /* With its Date. */
} oklo_http_preamble;

typedef struct oklo_http_exchange oklo_http_exchange;

typedef struct oklo_observer_entry {
    oklo_http_observer *observer;
    oklo_observer_destructor *destroy; /* Optional. */
    struct oklo_observer_entry *next;
} oklo_observer_entry;

struct oklo_http_server {
    oklo_resource resource;
    oklo_loop *loop;
    oklo_http_server_options options;
    oklo_connections connections;
    oklo_router router;
    oklo_observer_entry *observers;
    oklo_http_preamble preamble;
    bool records_connections; /* Each has an oklo_http_connection. */

    /* Between requests a stream's context is its oklo_http_connection, or NULL if it has none.
     * While an exchange waits for anything, the stream is busy and the context is that. */
    oklo_stream_handler idle_handler, busy_handler;

    oklo_spares spares; /* Exchanges. */
    oklo_link orphans; /* Exchanges that have failed, and that their handlers have yet to finish. */

    oklo_http_closed_callback *on_closed;
    void *closed_context;
    bool closed; /* Every connection has closed, and on_closed has run. */
};

typedef enum oklo_reading {
    OKLO_READING_HEAD,
    OKLO_READING_WHOLE_BODY,
    OKLO_READING_STREAMED_BODY,
    OKLO_READING_DONE,
    OKLO_READING_AGAIN /* A body that was taken whole is owed to events that listen for it. */
} oklo_reading;

/* What starts afresh with each request. */
typedef struct oklo_exchange_state {
    const oklo_route *route;
    const oklo_http_events *events;
    void *context;
    uint64_t unwritten; /* Of a response's declared length. */
    uint64_t skipped;   /* Of a request's body, after its handler had finished. */
    uint32_t discarded; /* Of what was written to a response that has no body. */
    int error;
    uint16_t single_fields;   /* A bit for each that has been added; see response.c. */
    unsigned char reading;    /* An oklo_reading. */
    unsigned char sent_ahead; /* How many bytes of the status line have gone as probes. */
    bool began_as_head; /* A head that cannot be parsed starts with HEAD: refuse it without a body.
                         */
    bool attached;      /* The stream is busy with this exchange. */
    bool in_callback;   /* oklo_exchange_settle does nothing, and runs once this is over. */
    bool head_saved, body_saved;
    bool with_handler; /* The handler has the request, and has not finished it. */
    bool finished;     /* The handler has finished it. */
    bool paused;
    bool told_of_abort;
    bool has_keepalive; /* TCP's, for a request that has waited long. */
    bool owes_continue; /* The client waits for "100 Continue". */
    bool keep_alive, chunked, sends_body;
    bool is_sized;    /* The handler has declared its response's length. */
    bool is_replayed; /* It has been OKLO_READING_AGAIN. */
} oklo_exchange_state;

struct oklo_http_exchange {
    oklo_http_request request;
    oklo_exchange_state state;
    oklo_http_server *server;
    oklo_stream *stream; /* NULL once the exchange has let go of it. */
    oklo_http_connection *connection;
    oklo_slice head_bytes;        /* In the stream's input, where the parser found them. */
    oklo_buffer saved_head, body; /* Copies, for a request that outlasts its input. */
    oklo_buffer response_fields;  /* The lines of the head; once that has gone, of the trailers. */
    oklo_task nudge;              /* Makes the callbacks that no input will prompt. */
    oklo_timer deadline;
    size_t charged; /* To the server's memory, once it has to wait. */
    oklo_link orphan_link;
    void *next_spare;
    oklo_http_parser parser;
    oklo_http_field fields[];
};

static inline oklo_http_exchange *oklo_exchange_of(const oklo_http_request *request) {
    return OKLO_CONTAINER_OF(request, oklo_http_exchange, request);
}

/* server.c */
void oklo_server_forget_connection(oklo_http_server *server, oklo_http_connection *connection,
                                   int reason);

/* exchange.c. Settling does whatever the state now calls for, and may free the exchange. */
void oklo_exchange_set_handlers(oklo_http_server *server);
void oklo_exchange_settle(oklo_http_exchange *exchange);
/* After an upgrade: the stream leaves the server, for that handler. */
void oklo_exchange_hand_over(oklo_http_exchange *exchange, const oklo_stream_handler *handler,
                             void *context);
void oklo_exchange_free(oklo_http_exchange *exchange);

/* exchange_probe.c. Pausing stops the reading, and sets a timeout at which to probe. */
void oklo_exchange_pause(oklo_http_exchange *exchange);
void oklo_exchange_probe(oklo_http_exchange *exchange);

/* request.c. Saving copies what is still borrowed from the stream, or ends the stream. */
void oklo_request_save(oklo_http_exchange *exchange);
/* Empties its slices, so that none points at input that is malformed or gone. */
void oklo_request_blank(oklo_http_exchange *exchange);

/* response.c. Tells the client of the error as best it can, and marks the exchange as failed. */
void oklo_response_fail(oklo_http_exchange *exchange, int status, int error);
/* Sends "100 Continue" if it is owed. */
void oklo_response_continue(oklo_http_exchange *exchange);

#endif
