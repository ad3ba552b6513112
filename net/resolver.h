/* Turning a name into addresses without blocking the loop.
 *
 * Those who ask for one name at once share one lookup, and its answer is kept briefly. Failures
 * are not kept. A lookup that hangs holds up only those who wait for it. */
#ifndef OKLO_NET_RESOLVER_H
#define OKLO_NET_RESOLVER_H

#include "../reactor/loop.h"
#include "address.h"

OKLO_BEGIN_DECLS

typedef struct oklo_resolver oklo_resolver;
typedef struct oklo_lookup oklo_lookup;

enum { OKLO_MAX_ADDRESSES = 64 }; /* For one name. Any more are left out. */

/* Fills in addresses, best first, and returns how many, or an error. Their ports are ignored. */
typedef int oklo_lookup_function(const char *name, oklo_address addresses[OKLO_MAX_ADDRESSES],
                                 void *context);

typedef struct oklo_resolver_options {
    /* Replaces getaddrinfo. It runs on a thread of its own and may block. If it hangs, it and its
     * use of `context` outlast the resolver and the loop. */
    oklo_lookup_function *look_up;

    /* Or look names up on the loop, with no threads: `start` begins a lookup, and
     * oklo_lookup_answer ends it, at once or later. `abandon` ends one that is no longer wanted,
     * which must then not be answered; it must not call the resolver. Neither may destroy it. */
    void (*start)(oklo_lookup *lookup, const char *name, void *context);
    void (*abandon)(oklo_lookup *lookup, void *context);

    void *context;
    size_t max_lookups;   /* Under way at once; further names wait their turn. Default 256. */
    size_t max_cached;    /* Names; the oldest answer makes room. Default 1,024. */
    oklo_time cache_time; /* Default 10 s. */
} oklo_resolver_options;

/* `options` may be NULL. Errors: -EINVAL if they mix the two ways of looking up, -ENOMEM,
 * -ECANCELED during teardown. */
int oklo_resolver_create(oklo_resolver **resolver, oklo_loop *loop,
                         const oklo_resolver_options *options);

/* The loop's own resolver, made on first use with the defaults.
 * Errors: as oklo_resolver_create. */
int oklo_resolver_default(oklo_resolver **resolver, oklo_loop *loop);

/* Frees the resolver, from anywhere. Its resolutions call back later with -ECANCELED, unless they
 * are stopped first. It waits up to 100 ms for threads that have only just begun, and leaves the
 * rest to end by themselves. NULL is ignored, and so is the loop's own resolver, which others
 * share. */
void oklo_resolver_destroy(oklo_resolver *resolver);

/* Copies the addresses. With no error and no address, the error is OKLO_ENONAME. */
void oklo_lookup_answer(oklo_lookup *lookup, int error, const oklo_address *addresses,
                        size_t count);

typedef struct oklo_resolution oklo_resolution;

/* The addresses, at least one, are valid until it returns. Errors: OKLO_ENONAME, OKLO_ERESOLVE,
 * -ENOMEM, -EMFILE, -ENFILE, -EAGAIN if no thread can start, -ECANCELED if the resolver or the loop
 * is destroyed. */
typedef void oklo_resolution_callback(oklo_resolution *resolution, int error,
                                      const oklo_address *addresses, size_t count);

/* One wait for a name. The caller embeds it; zeroed, it is stopped. Its members are private. */
struct oklo_resolution {
    oklo_link link;
    oklo_task task;
    oklo_resolution *pending; /* Itself, while it is under way. */
    oklo_lookup *lookup;
    oklo_resolution_callback *callback;
    uint16_t port;
};

/* Calls back once, later, and keeps the loop alive until then; there is no timeout. `host` is
 * copied. It is a name, or anything that oklo_address_parse takes, which needs no lookup.
 * Errors: OKLO_EADDRESS, -ENAMETOOLONG, -ENOMEM, -EALREADY if the resolution is under way, -EINVAL
 * without a callback, -ECANCELED during teardown. */
int oklo_resolve(oklo_resolver *resolver, oklo_resolution *resolution, const char *host,
                 uint16_t port, oklo_resolution_callback *callback);

/* No callback follows, and it may be freed at once. Harmless on a stopped one. */
void oklo_resolution_stop(oklo_resolution *resolution);

OKLO_END_DECLS
#endif
