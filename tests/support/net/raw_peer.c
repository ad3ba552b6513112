#include "raw_peer.h"

#include "network.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { RECEIVE_SIZE = 256 * 1024, SMALL_BUFFER = 64 * 1024 };

static void set_option(int fd, int level, int option, int value) {
    setsockopt(fd, level, option, &value, sizeof value);
}

void peer_adopt(raw_peer *peer, int fd) {
    *peer = (raw_peer){.fd = fd, .data = calloc(1, 1), .capacity = 1};
    assert_ok(fcntl(fd, F_SETFL, O_NONBLOCK));
}

void peer_connect(raw_peer *peer, const oklo_address *address) {
    int fd = socket(address->as.any.sa_family, SOCK_STREAM, 0);
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_RCVBUF, RECEIVE_SIZE);
    assert_ok(connect(fd, &address->as.any, address->size));
    peer_adopt(peer, fd);
}

int peer_listen(oklo_address *address) {
    int fd = network_listen("127.0.0.1", &(uint16_t){0}, 8);
    assert_ok(oklo_address_of_socket(address, fd));
    return fd;
}

int peer_connect_pair(raw_peer *peer) {
    oklo_address address;
    int listener = peer_listen(&address);
    peer_connect(peer, &address);
    int fd = accept(listener, NULL, NULL);
    set_option(fd, SOL_SOCKET, SO_SNDBUF, SMALL_BUFFER);
    close(listener);
    return fd;
}

/* ---- Playing a server ---- */

static int server_fd;

static bool is_readable(int fd) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

oklo_endpoint peer_server_open(void) {
    oklo_address address;
    server_fd = peer_listen(&address);
    return (oklo_endpoint){.host = "127.0.0.1", .port = oklo_address_port(&address)};
}

void peer_server_close(void) {
    close(server_fd);
}

bool peer_server_has_caller(void) {
    return is_readable(server_fd);
}

void peer_accept(raw_peer *peer) {
    while (!peer_server_has_caller())
        assert_ok(oklo_loop_step(loop, OKLO_MILLISECOND));
    peer_adopt(peer, accept(server_fd, NULL, NULL));
    set_option(peer->fd, IPPROTO_TCP, TCP_NODELAY, 1);
}

/* ---- Sending ---- */

size_t peer_offer(raw_peer *peer, const void *data, size_t size) {
    ssize_t count = send(peer->fd, data, size, MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN)
        peer->error = -errno;
    return count < 0 ? 0 : (size_t)count;
}

void peer_send_bytes(raw_peer *peer, const void *data, size_t size) {
    size_t sent = peer_offer(peer, data, size);
    while (sent < size && !peer->error) {
        assert_ok(oklo_loop_step(loop, OKLO_MILLISECOND));
        sent += peer_offer(peer, (const char *)data + sent, size - sent);
    }
}

void peer_send(raw_peer *peer, const char *text) {
    peer_send_bytes(peer, text, strlen(text));
}

void peer_send_slice(raw_peer *peer, oklo_slice bytes) {
    peer_send_bytes(peer, bytes.data, bytes.size);
}

void peer_send_split(raw_peer *peer, oklo_slice bytes, size_t cut) {
    for (size_t sent = 0, size = cut ? cut : 1; sent < bytes.size;) {
        peer_send_bytes(peer, bytes.data + sent, size);
        assert_ok(oklo_loop_step(loop, 0));
        sent += size;
        size = cut ? bytes.size - sent : 1;
    }
}

size_t peer_flood(raw_peer *peer, const void *data, size_t size, size_t max) {
    size_t total = 0;
    for (size_t sent = 1; sent && total < max; total += sent) {
        test_settle();
        sent = peer_offer(peer, (const char *)data + total % size, size - total % size);
    }
    return total;
}

/* ---- Receiving ---- */

size_t peer_receive(raw_peer *peer) {
    if (peer->capacity <= peer->size + RECEIVE_SIZE) {
        peer->capacity = 2 * peer->size + RECEIVE_SIZE + 1;
        char *data = realloc(peer->data, peer->capacity);
        ck_assert_ptr_nonnull(data);
        peer->data = data;
    }
    ssize_t count = read(peer->fd, peer->data + peer->size, RECEIVE_SIZE);
    if (count < 0 && errno != EAGAIN)
        peer->error = -errno;
    peer->ended |= count == 0 || (count < 0 && errno != EAGAIN);
    size_t size = count < 0 ? 0 : (size_t)count;
    peer->received += size;
    peer->size += peer->discards ? 0 : size;
    peer->data[peer->size] = '\0';
    return size;
}

void peer_turn(raw_peer *peer) {
    assert_ok(oklo_loop_step(loop, is_readable(peer->fd) ? 0 : OKLO_MILLISECOND));
    peer_receive(peer);
}

void peer_await(raw_peer *peer, size_t size) {
    while (peer->size < size && !peer->ended)
        peer_turn(peer);
    ck_assert_msg(peer->size >= size, "ended (%d) after %zu of %zu bytes: %.200s", peer->error,
                  peer->size, size, peer->data);
}

void peer_await_end(raw_peer *peer) {
    while (!peer->ended)
        peer_turn(peer);
}

void peer_take(raw_peer *peer, size_t size) {
    peer->size -= size;
    memmove(peer->data, peer->data + size, peer->size + 1);
}

void peer_expect_slice(raw_peer *peer, oklo_slice bytes) {
    peer_await(peer, bytes.size);
    ck_assert_msg(memcmp(peer->data, bytes.data, bytes.size) == 0, "got \"%.200s\", not \"%.*s\"",
                  peer->data, bytes.size < 200 ? (int)bytes.size : 200, bytes.data);
    peer_take(peer, bytes.size);
}

void peer_expect(raw_peer *peer, const char *text) {
    peer_expect_slice(peer, oklo_slice_of(text));
}

void peer_expect_end(raw_peer *peer) {
    peer_await_end(peer);
    assert_ok(peer->error);
    ck_assert_msg(!peer->size, "got \"%.200s\" before the end", peer->data);
}

void peer_expect_silence(raw_peer *peer) {
    test_settle();
    peer_receive(peer);
    ck_assert_msg(!peer->size, "got \"%.200s\"", peer->data);
    ck_assert(!peer->ended);
}

/* ---- Ending ---- */

void peer_shutdown(raw_peer *peer) {
    assert_ok(shutdown(peer->fd, SHUT_WR));
}

void peer_close(raw_peer *peer) {
    close(peer->fd);
    free(peer->data);
    peer->data = NULL;
}

void peer_reset(raw_peer *peer) {
    setsockopt(peer->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    peer_close(peer);
}

/* ---- Time and test data ---- */

void pass_time(oklo_time duration) {
    test_settle();
    for (int i = 0; i < 10; i++) {
        test_advance_clock(duration / 10);
        test_settle();
    }
}

const char *pattern_bytes(size_t size) {
    static uint32_t words[PATTERN_SIZE / 4];
    static uint32_t filled;
    for (; filled < (size + 3) / 4; filled++)
        words[filled] = filled * 2654435761U;
    return (const char *)words;
}

int pattern_file(size_t size) {
    FILE *file = tmpfile();
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fwrite(pattern_bytes(size), 1, size, file), size);
    int fd = dup(fileno(file));
    assert_ok(fclose(file));
    assert_ok(lseek(fd, 0, SEEK_SET));
    return fd;
}
