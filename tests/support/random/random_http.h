/* The two ends of the random HTTP test. Each call has a plan, drawn at random, which its caller and
 * its origin both follow, and on which both note what they saw. */
#ifndef OKLO_TESTS_SUPPORT_RANDOM_RANDOM_HTTP_H
#define OKLO_TESTS_SUPPORT_RANDOM_RANDOM_HTTP_H

#include "simulation.h"
#include "stamped_body.h"

#include <oklo/http/client.h>
#include <oklo/http/server.h>

enum { HTTP_CALLS = 30 };

typedef enum body_framing { SENT_WHOLE, SENT_SIZED, SENT_CHUNKED, FRAMINGS } body_framing;

typedef enum origin_manner {
    TAKES_WHOLE,    /* It answers 200 on a route that collects the body. */
    TAKES_PIECES,   /* It answers 200 once the streamed body has ended. */
    ANSWERS_DURING, /* It answers 200 while it reads. */
    ANSWERS_EARLY,  /* It answers 200 and finishes, and leaves the server to skip the body. */
    REFUSES,        /* It answers 403 without reading. */
    BREAKS_OFF,     /* It aborts in the middle of its reply. */
    HANGS_UP,       /* It aborts with nothing sent. */
    MANNERS
} origin_manner;

typedef struct http_call {
    /* The plan. */
    size_t number;
    const char *method;
    stamped_body request, reply;
    body_framing request_framing, reply_framing;
    origin_manner manner;
    bool expects_continue;
    bool closes;        /* The origin closes the connection after it. */
    const void *origin; /* The context of the routes that it must reach, or NULL for any. */

    /* What the servers saw. */
    unsigned gateway_arrivals, arrivals, completions;
    bool arrived_whole;

    /* The caller's state. */
    oklo_http_fetch *fetch; /* NULL once it has ended. */
    size_t written, received;
    oklo_time act_at, cancel_at;
    bool may_write, wrote_all, takes_pieces, paused, cancelled;
    int error, status;
    bool answered; /* It ended with the origin's own reply, whole. */
} http_call;

extern http_call http_calls[HTTP_CALLS];

/* ---- The caller ---- */

/* Draws a plan for the call, and starts it. `base` is a URL with no path. */
void random_caller_start(http_call *call, oklo_http_client *client, const char *base);

/* Writes, resumes or cancels, if it is time to. */
void random_caller_act(http_call *call);

/* ---- The origin ---- */

void random_origin_add_routes(oklo_http_server *server, void *identity);

/* Lets every handler do what is due. Returns how many have yet to finish. */
size_t random_origins_act(void);

/* Forgets the handlers whose requests went with the loop. */
void random_origins_forget(void);

/* The call that a request belongs to, or NULL if its head was malformed or cut short. */
http_call *http_call_of(const oklo_http_request *request);

#endif
