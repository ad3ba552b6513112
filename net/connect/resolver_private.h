/* What the resolver shares with its threads, and with those that connect. */
#ifndef OKLO_NET_CONNECT_RESOLVER_PRIVATE_H
#define OKLO_NET_CONNECT_RESOLVER_PRIVATE_H

#include "../resolver.h"

/* 0 if the host is an address or could be a name. Errors: OKLO_EADDRESS, -ENAMETOOLONG. */
int oklo_host_check(const char *host);

static inline bool oklo_is_out_of_descriptors(int error) {
    return error == -EMFILE || error == -ENFILE;
}

/* One blocking lookup, on a thread of its own. See resolver_thread.c. */
typedef struct oklo_lookup_thread oklo_lookup_thread;

/* It ends in oklo_lookup_answer, unless it is abandoned. Errors: -ENOMEM, -EAGAIN. */
int oklo_lookup_thread_start(oklo_lookup_thread **thread, oklo_loop *loop, oklo_lookup *lookup,
                             const char *name, const oklo_resolver_options *options);

/* Waits briefly for a thread that has only just begun, and adds that time to *waited, so that one
 * teardown's waits have one limit. */
void oklo_lookup_thread_abandon(oklo_lookup_thread *thread, oklo_time *waited);

/* For a child of fork, where the thread does not exist. */
void oklo_lookup_thread_forget(oklo_lookup_thread *thread);

#endif
