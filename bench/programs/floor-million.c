/* Usage: floor-million REQUESTS SOCKETS. The least that httpbench could do: client and server in
 * one thread, passing a fixed request and a fixed reply with epoll_wait, recv and send. */
#include "../support/common.h"

#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>

enum { MAX_EVENTS = 1024, REPLY_SIZE = sizeof FLOOR_REPLY - 1 };

static char request[64];
static ssize_t request_size;
static uint64_t unsent, completed;

static void send_next(int fd) {
    if (!unsent)
        return;
    unsent--;
    require(send(fd, request, (size_t)request_size, 0) == request_size, "to send a request");
}

/* Loopback does not split such small messages, so one read is one message. */
static void on_readable(int fd, bool is_client) {
    static char input[4096];
    ssize_t size = recv(fd, input, sizeof input, 0);
    require(size == (is_client ? REPLY_SIZE : request_size), "one whole message");
    if (is_client) {
        completed++;
        send_next(fd);
    } else {
        require(send(fd, FLOOR_REPLY, REPLY_SIZE, 0) == REPLY_SIZE, "to send a reply");
    }
}

static void watch(int poller, int fd, bool is_client) {
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = (uint64_t)fd << 1 | is_client};
    require(!epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event), "to watch");
}

int main(int argc, char **argv) {
    require(argc == 3, "REQUESTS SOCKETS");
    uint64_t requests = unsent = (uint64_t)number_from(argv[1]);
    int listener = listen_on_loopback(0);
    uint16_t port = local_port(listener);
    request_size = snprintf(request, sizeof request,
                            "GET / HTTP/1.1\r\nHost: 127.0.0.1:%d\r\nAccept: */*\r\n\r\n", port);
    int poller = epoll_create1(0);

    double start = seconds_now();
    for (int sockets = (int)number_from(argv[2]); sockets; sockets--) {
        int client = connect_to_loopback(port);
        poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, -1);
        watch(poller, client, true);
        watch(poller, accept(listener, NULL, NULL), false);
        send_next(client);
    }
    while (completed < requests) {
        static struct epoll_event events[MAX_EVENTS];
        int count = epoll_wait(poller, events, MAX_EVENTS, -1);
        for (int i = 0; i < count; i++)
            on_readable((int)(events[i].data.u64 >> 1), events[i].data.u64 & 1);
    }
    report(completed, seconds_now() - start);
    return 0;
}
