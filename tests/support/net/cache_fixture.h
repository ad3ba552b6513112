/* A memcached client, whose server the test plays by hand. */
#ifndef OKLO_TESTS_SUPPORT_NET_CACHE_FIXTURE_H
#define OKLO_TESTS_SUPPORT_NET_CACHE_FIXTURE_H

#include "../text.h"
#include "raw_peer.h"
#include "watched_call.h"

#include <oklo/net/codec/memcached.h>

extern oklo_service *cache;
extern raw_peer peer;     /* The server's end of the connection. */
extern watched_call call; /* The latest call. Its result is freed by the next, or by cache_stop. */

void cache_start(void);
void cache_stop(void);

/* Watches the future as `call`, and expects that request at the server. */
void cache_ask(oklo_future *future, const char *request);

/* As cache_ask. Then it sends the answer, and expects a reply with that status. */
oklo_memcached_reply *cache_exchange(oklo_future *future, const char *request, const char *answer,
                                     oklo_memcached_status status);

/* Answers each request, if one comes, until the call is done. Only -ENOMEM may fail it. */
bool cache_succeeds(oklo_future *future, const char *answer);

#endif
