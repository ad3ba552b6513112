#include "scripted.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

static int listener;

oklo_endpoint scripted_listen(void) {
    oklo_address address;
    listener = peer_listen(&address);
    return (oklo_endpoint){.host = "127.0.0.1", .port = oklo_address_port(&address)};
}

void scripted_stop(void) {
    close(listener);
}

bool scripted_has_caller(void) {
    return poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 0) > 0;
}

void scripted_accept(raw_peer *peer) {
    while (!scripted_has_caller())
        assert_ok(oklo_loop_step(loop, OKLO_MILLISECOND));
    peer_adopt(peer, accept(listener, NULL, NULL));
    setsockopt(peer->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

void scripted_expect(raw_peer *peer, oklo_slice bytes) {
    peer_await(peer, bytes.size);
    ck_assert_mem_eq(peer->data, bytes.data, bytes.size);
    peer_take(peer, bytes.size);
}

void scripted_send(raw_peer *peer, oklo_slice bytes) {
    peer_send_bytes(peer, bytes.data, bytes.size);
}

void scripted_send_split(raw_peer *peer, oklo_slice bytes, size_t cut) {
    for (size_t sent = 0, size = cut ? cut : 1; sent < bytes.size;) {
        peer_send_bytes(peer, bytes.data + sent, size);
        assert_ok(oklo_loop_step(loop, 0));
        sent += size;
        size = cut ? bytes.size - sent : 1;
    }
}
