/* The far end of a connection, driven between the loop's steps, so that a test needs no thread. */
#ifndef OKLO_TESTS_SUPPORT_NET_RAW_PEER_H
#define OKLO_TESTS_SUPPORT_NET_RAW_PEER_H

#include "../test.h"

#include <oklo/net/connect.h>

typedef struct raw_peer {
    int fd;
    char *data; /* What has been received and not yet taken, with a NUL after it. */
    size_t size, capacity;
    uint64_t received;
    bool discards; /* Only count what is received. */
    bool ended;
    int error; /* Why it has ended: 0, or such as -ECONNRESET. */
} raw_peer;

void peer_adopt(raw_peer *peer, int fd);
void peer_connect(raw_peer *peer, const oklo_address *address);

/* A listening TCP socket on a free loopback port. */
int peer_listen(oklo_address *address);

/* Makes a loopback TCP connection with small buffers, and returns its other end. */
int peer_connect_pair(raw_peer *peer);

/* To play a server: one listener at a time, on a free loopback port. */
oklo_endpoint peer_server_open(void);
void peer_server_close(void);
bool peer_server_has_caller(void);

/* Steps the loop until the server has a caller, and takes that connection. */
void peer_accept(raw_peer *peer);

/* One try each. They return how many bytes have passed. */
size_t peer_offer(raw_peer *peer, const void *data, size_t size);
size_t peer_receive(raw_peer *peer);

/* These step the loop until all is sent, or the connection has failed. */
void peer_send_bytes(raw_peer *peer, const void *data, size_t size);
void peer_send(raw_peer *peer, const char *text);
void peer_send_slice(raw_peer *peer, oklo_slice bytes);

/* Sends the first `cut` bytes and then the rest, or with a cut of 0 one byte at a time. The loop
 * has a turn between the pieces. */
void peer_send_split(raw_peer *peer, oklo_slice bytes, size_t cut);

/* Repeats the bytes until no more are taken or `max` have been, and returns how many were. */
size_t peer_flood(raw_peer *peer, const void *data, size_t size, size_t max);

/* Runs one turn and receives what there is. It waits a little if there is nothing to do. */
void peer_turn(raw_peer *peer);

/* Steps the loop until `size` bytes are held. An earlier end fails the test. */
void peer_await(raw_peer *peer, size_t size);
void peer_await_end(raw_peer *peer);
void peer_take(raw_peer *peer, size_t size);

/* What must come next: that text, a clean end, or for now nothing. */
void peer_expect(raw_peer *peer, const char *text);
void peer_expect_slice(raw_peer *peer, oklo_slice bytes);
void peer_expect_end(raw_peer *peer);
void peer_expect_silence(raw_peer *peer);

void peer_shutdown(raw_peer *peer);
void peer_close(raw_peer *peer);
void peer_reset(raw_peer *peer);

/* Moves the clock on in tenths of `duration`, and lets the loop settle after each. */
void pass_time(oklo_time duration);

/* Bytes whose value depends on their place, so that a lost or repeated run shows. */
enum { PATTERN_SIZE = 20 * 1024 * 1024 };
const char *pattern_bytes(size_t size);

/* A file with no name that holds the pattern's first bytes. */
int pattern_file(size_t size);

#endif
