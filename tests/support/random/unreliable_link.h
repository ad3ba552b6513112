/* A relay on loopback that delays and splits what it carries. In the simulation's rough weather it
 * also half-closes, resets and stalls, in either direction. It never changes or reorders a byte.
 *
 * It uses plain sockets and no loop, so that it shares no fault with what it tests. */
#ifndef OKLO_TESTS_SUPPORT_RANDOM_UNRELIABLE_LINK_H
#define OKLO_TESTS_SUPPORT_RANDOM_UNRELIABLE_LINK_H

#include <oklo/net/address.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct unreliable_link {
    uint16_t port;   /* Where clients connect, on 127.0.0.1. */
    uint16_t target; /* The server's port, which may be changed. At 0, new clients are reset. */
    int listener;
    bool greets;
} unreliable_link;

/* With `greets`, both ends speak the awkward transport, and the link completes their handshakes. */
unreliable_link *unreliable_link_open(bool greets);

/* Does what is due on every link. Returns whether any byte moved. */
bool unreliable_links_move(void);

size_t unreliable_links_connections(void);
void unreliable_links_close(void);

#endif
