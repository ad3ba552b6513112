/* A socket for datagrams: UDP, or Unix. Each message is sent or received whole.
 *
 * Messages that the kernel has no room for wait, in order, in a bounded queue. No callback runs
 * from inside a call that is made here. */
#ifndef OKLO_NET_DATAGRAM_H
#define OKLO_NET_DATAGRAM_H

#include "../reactor/loop.h"
#include "address.h"

OKLO_BEGIN_DECLS

typedef struct oklo_datagram oklo_datagram;

/* It is valid only during the callback. */
typedef struct oklo_datagram_message {
    const char *data;
    size_t size;
    bool truncated; /* It was longer than max_size, and the rest is lost. */
    oklo_address from;
} oklo_datagram_message;

typedef struct oklo_datagram_options {
    /* Where to bind. Default: a free port, on 127.0.0.1 unless there is a `peer`. */
    const oklo_address *local;
    /* Optional: hear from this address alone, and send to it by default. */
    const oklo_address *peer;
    /* Take over `fd` as it is, instead. After a failure it is the caller's. An `fd` without
     * `adopt` is -EINVAL. */
    bool adopt;
    int fd;
    oklo_socket_hook socket_hook;

    size_t max_size;     /* Of a message received. Default 64 KiB, which holds any over UDP. */
    size_t output_limit; /* On the memory of messages that wait to be sent. Default 1 MiB. */

    /* Without it the socket only sends, and keeps the loop alive only while messages wait. */
    void (*on_message)(oklo_datagram *datagram, const oklo_datagram_message *message,
                       void *context);
    /* Optional: a message that waited could not be sent, or the network has refused an earlier one,
     * as with -ECONNREFUSED from a peer. The socket goes on working. -ECANCELED is for messages
     * left unsent at teardown, or left to the parent in a child of fork. */
    void (*on_error)(oklo_datagram *datagram, int error, void *context);
    /* Optional: a send failed with -ENOBUFS, and nothing waits any longer. */
    void (*on_drain)(oklo_datagram *datagram, void *context);
    void *context;
} oklo_datagram_options;

/* Copies the options, which may be NULL. Errors: -ENOMEM, -ECANCELED during teardown, -EINVAL if
 * `fd` is of another type or lacks `adopt`, or `adopt` comes with an address or a hook, and those
 * of socket, bind and connect, such as -EADDRINUSE. */
int oklo_datagram_create(oklo_datagram **datagram, oklo_loop *loop,
                         const oklo_datagram_options *options);

/* Sends what waits, as far as the kernel has room, then closes the socket and frees it, from
 * anywhere. Returns an error if a message was accepted but never sent, and on_error has not been
 * told: -ECANCELED, or that of sendto. NULL is ignored. */
int oklo_datagram_destroy(oklo_datagram *datagram);

/* Sends now, or copies. `to` is NULL for the peer. Errors, after which the message is not sent:
 * -ENOBUFS past output_limit, -ENOMEM, -ECANCELED if it would wait during teardown, and those of
 * sendto, such as -EMSGSIZE. */
int oklo_datagram_send(oklo_datagram *datagram, const void *data, size_t size,
                       const oklo_address *to);

/* While it is paused, messages wait in the kernel, which drops those that do not fit.
 * Errors: those of oklo_watcher_change. */
int oklo_datagram_pause(oklo_datagram *datagram);
int oklo_datagram_resume(oklo_datagram *datagram);

/* The address that it is bound to, with the real port. */
const oklo_address *oklo_datagram_address(const oklo_datagram *datagram);

/* For socket options. */
int oklo_datagram_fd(const oklo_datagram *datagram);

OKLO_END_DECLS
#endif
