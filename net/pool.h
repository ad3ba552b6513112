/* A pool of connections for any protocol, with limits for each endpoint and in all.
 *
 * Borrowers wait in order for their endpoint, and a full endpoint holds up no other. An idle
 * connection does not keep the loop alive. It is closed if the peer sends anything, when it has
 * been idle too long, or to make room under the total or the process's descriptor limit. */
#ifndef OKLO_NET_POOL_H
#define OKLO_NET_POOL_H

#include "connect.h"

OKLO_BEGIN_DECLS

typedef struct oklo_pool oklo_pool;

typedef struct oklo_pool_options {
    size_t max_connections;  /* Open or opening. Default 256. */
    size_t max_per_endpoint; /* Default: max_connections. */
    size_t max_waiting;      /* Borrowers beyond these get OKLO_EQUEUE_FULL. Default 65,536. */
    oklo_time idle_timeout;  /* Default 30 s. */
    oklo_connect_options connect;
} oklo_pool_options;

typedef struct oklo_lease oklo_lease;

/* On success lease->stream is set. After an error the lease is over. */
typedef void oklo_lease_callback(oklo_lease *lease, int error);

/* One borrower's claim on a connection. The caller embeds it, and sets the first three members. */
struct oklo_lease {
    oklo_lease_callback *callback;
    const char *label; /* Optional: connections with different labels are never exchanged. */
    bool fresh;        /* Insist on a new connection. */

    /* Results. Give the stream a handler at once, before returning to the loop. */
    oklo_stream *stream;
    bool reused;
    oklo_time resolve_time, connect_time;

    /* Private. */
    oklo_link link;
    struct oklo_pool_host *host;
    struct oklo_pool_connection *connection;
};

typedef struct oklo_pool_usage {
    size_t leased, idle, connecting, waiting;
    uint64_t connects, connect_failures; /* Since the pool was made. */
} oklo_pool_usage;

/* `options` may be NULL. Errors: -ENOMEM, -ECANCELED during teardown. */
int oklo_pool_create(oklo_pool **pool, oklo_loop *loop, const oklo_pool_options *options);

/* Closes the idle connections and frees the pool, from anywhere. Every lease must be over.
 * A loop's teardown does this itself, after failing the waiting leases with -ECANCELED. */
void oklo_pool_destroy(oklo_pool *pool);

/* If a connection is idle, sets lease->stream and does not call back. Otherwise it leaves that NULL
 * and calls back later. Copies the endpoint and the label.
 * Errors: OKLO_EQUEUE_FULL, and those of oklo_connect. */
int oklo_pool_acquire(oklo_pool *pool, oklo_lease *lease, const oklo_endpoint *endpoint);

/* Ends a lease whose connection is between messages, and keeps that for the next borrower.
 * Inside on_data, only the borrower knows whether input is left over: if any is, discard instead.
 * A lease that has no connection is discarded. */
void oklo_pool_release(oklo_lease *lease);

/* Ends a lease in any state: it stops waiting, or its connection is aborted. The borrower hears no
 * more from either. Call it from the stream's on_close too. Harmless on a lease that is over. */
void oklo_pool_discard(oklo_lease *lease);

/* Ends a lease that has a connection, which leaves the pool and is the caller's to close. */
oklo_stream *oklo_pool_take(oklo_lease *lease);

/* Whether it has a connection or is making one, rather than waiting for room or over. */
static inline bool oklo_lease_has_place(const oklo_lease *lease) {
    return lease->connection != NULL;
}

/* A copy of its figures as they are now. */
oklo_pool_usage oklo_pool_usage_of(const oklo_pool *pool);

OKLO_END_DECLS
#endif
