/* How statistics follow a pool, which does not name them. */
#ifndef OKLO_NET_CONNECT_POOL_OBSERVER_PRIVATE_H
#define OKLO_NET_CONNECT_POOL_OBSERVER_PRIVATE_H

#include "../pool.h"

typedef struct oklo_pool_observer oklo_pool_observer;

struct oklo_pool_observer {
    void (*on_connect)(oklo_pool_observer *observer, oklo_time duration);
    void (*on_destroy)(oklo_pool_observer *observer);
};

/* The observer is borrowed until its on_destroy. Errors: -EBUSY if the pool already has one. */
int oklo_pool_observe(oklo_pool *pool, oklo_pool_observer *observer);

oklo_loop *oklo_pool_loop(const oklo_pool *pool);

#endif
