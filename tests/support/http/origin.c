#include "origin.h"

#include "../net/network.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <oklo/net/address.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_DESCRIPTORS = 1024, TEXT_SIZE = 256 * 1024 };

/* Peers keep out of the way of a client that is given few descriptors. */
enum { FIRST_PEER = 64 };

static bool is_ours[MAX_DESCRIPTORS];

static int own(int fd) {
    ck_assert(fd >= 0 && fd < MAX_DESCRIPTORS);
    ck_assert_int_eq(fcntl(fd, F_SETFL, O_NONBLOCK), 0);
    is_ours[fd] = true;
    return fd;
}

static bool is_ready(int fd, short events) {
    return poll(&(struct pollfd){.fd = fd, .events = events}, 1, 0) == 1;
}

static void await(int fd, short events) {
    for (oklo_time limit = 0; !is_ready(fd, events); limit = OKLO_MILLISECOND)
        assert_ok(oklo_loop_step(loop, limit));
}

static test_origin open_at(const char *host) {
    test_origin origin = {0};
    origin.fd = own(network_listen(host, &origin.port, SOMAXCONN));
    (void)snprintf(origin.authority, sizeof origin.authority, "127.0.0.1:%d", origin.port);
    (void)snprintf(origin.url, sizeof origin.url, "http://127.0.0.1:%d/", origin.port);
    return origin;
}

test_origin test_origin_open(void) {
    return open_at("127.0.0.1");
}

test_origin test_origin_open_unix(const char *path) {
    char host[OKLO_HOST_SIZE];
    (void)snprintf(host, sizeof host, "unix:%s", path);
    return open_at(host);
}

void test_origins_close(void) {
    for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
        if (is_ours[fd])
            test_peer_close(fd);
}

int test_origin_accept(const test_origin *origin) {
    await(origin->fd, POLLIN);
    int accepted = accept(origin->fd, NULL, NULL);
    int peer = own(fcntl(accepted, F_DUPFD, FIRST_PEER));
    close(accepted);
    (void)setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return peer;
}

bool test_origin_has_caller(const test_origin *origin) {
    test_settle();
    return is_ready(origin->fd, POLLIN);
}

const char *test_peer_read(int peer, const char *end) {
    static char text[TEXT_SIZE];
    size_t size = 0;
    size_t end_size = strlen(end);
    while (size < end_size || memcmp(text + size - end_size, end, end_size) != 0) {
        await(peer, POLLIN);
        if (size == sizeof text - 1 || recv(peer, text + size, 1, 0) != 1)
            ck_abort_msg("the client sent only '%.*s'", size < 500 ? (int)size : 500, text);
        size++;
    }
    text[size] = '\0';
    return text;
}

const char *test_peer_read_head(int peer) {
    return test_peer_read(peer, "\r\n\r\n");
}

size_t test_peer_skip(int peer, size_t size) {
    static char block[TEXT_SIZE];
    size_t left = size;
    while (left) {
        await(peer, POLLIN);
        ssize_t count = recv(peer, block, left < sizeof block ? left : sizeof block, 0);
        if (count <= 0)
            break;
        left -= (size_t)count;
    }
    return size - left;
}

void test_peer_send(int peer, const char *format, ...) {
    static char text[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    ssize_t size = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    ck_assert_int_lt(size, TEXT_SIZE);
    for (ssize_t done = 0, count = 0; done < size && count >= 0; done += count) {
        await(peer, POLLOUT);
        count = send(peer, text + done, (size_t)(size - done), MSG_NOSIGNAL);
    }
    test_settle();
}

void test_peer_put(int peer, const char *text) {
    ck_assert_int_eq(send(peer, text, strlen(text), MSG_NOSIGNAL), (ssize_t)strlen(text));
}

void test_peer_close(int peer) {
    is_ours[peer] = false;
    close(peer);
}

void test_peer_reset(int peer) {
    struct linger linger = {.l_onoff = 1};
    ck_assert_int_eq(setsockopt(peer, SOL_SOCKET, SO_LINGER, &linger, sizeof linger), 0);
    test_peer_close(peer);
}
