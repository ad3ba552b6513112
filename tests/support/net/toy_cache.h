/* Just enough of a memcached server, on the test's loop, for programs to talk to. */
#ifndef OKLO_TESTS_SUPPORT_NET_TOY_CACHE_H
#define OKLO_TESTS_SUPPORT_NET_TOY_CACHE_H

#include "../programs/program_site.h"

/* It answers a get with KEY@ADDRESS, except that it has no key that starts with "missing". */
typedef struct toy_cache {
    bool silent;       /* It answers nothing. */
    unsigned resets;   /* It resets the connection at this many commands. */
    const char *reply; /* If set, its answer to everything. */

    char address[OKLO_ADDRESS_TEXT_SIZE];
    size_t commands;
    char last_set[256];
} toy_cache;

/* `cache` is static. */
void toy_cache_open(toy_cache *cache);

#endif
