/* An origin server that a test plays by hand, on plain sockets that the loop knows nothing of.
 * Each call runs the loop for as long as it has to wait. */
#ifndef OKLO_TESTS_SUPPORT_HTTP_ORIGIN_H
#define OKLO_TESTS_SUPPORT_HTTP_ORIGIN_H

#include "../test.h"

typedef struct test_origin {
    int fd;
    uint16_t port;
    char authority[32], url[48]; /* "127.0.0.1:PORT", and "http://127.0.0.1:PORT/". */
} test_origin;

test_origin test_origin_open(void);
test_origin test_origin_open_unix(const char *path);

/* Closes the sockets of every origin, and every connection that was accepted. */
void test_origins_close(void);

/* Returns the next connection. */
int test_origin_accept(const test_origin *origin);
bool test_origin_has_caller(const test_origin *origin);

/* Returns the input up to and including `end`, in a buffer that the next call reuses. */
const char *test_peer_read(int peer, const char *end);
const char *test_peer_read_head(int peer);

/* Drops that much input, or all up to the client's close, and returns how much there was. */
size_t test_peer_skip(int peer, size_t size);

/* Sends the text, or as much as goes before the client closes, and lets the client see it. */
void test_peer_send(int peer, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Sends the text in one call, which must take all of it, and does not run the loop. */
void test_peer_put(int peer, const char *text);

void test_peer_close(int peer);
void test_peer_reset(int peer);

#endif
