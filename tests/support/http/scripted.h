/* For the codecs' tests: a server whose every byte the test scripts. */
#ifndef OKLO_TESTS_SUPPORT_HTTP_SCRIPTED_H
#define OKLO_TESTS_SUPPORT_HTTP_SCRIPTED_H

#include "../net/raw_peer.h"
#include "../net/watched_call.h"
#include "../text.h"

#include <oklo/net/codec/codec.h>

#define S(literal) ((oklo_slice)BYTES(literal))

/* Listens on a free loopback port. */
oklo_endpoint scripted_listen(void);
void scripted_stop(void);

/* Whether a connection waits to be accepted. */
bool scripted_has_caller(void);

/* Steps the loop until one does, and takes it. */
void scripted_accept(raw_peer *peer);

/* As peer_expect and peer_send, for bytes that may include NUL. */
void scripted_expect(raw_peer *peer, oklo_slice bytes);
void scripted_send(raw_peer *peer, oklo_slice bytes);

/* Sends the first `cut` bytes and then the rest, or with a cut of 0 one byte at a time. The loop
 * has a turn between the pieces. */
void scripted_send_split(raw_peer *peer, oklo_slice bytes, size_t cut);

#endif
