/* Usage: floor-broadcast PORT. The least that a broadcast can do: one send for each subscriber. It
 * takes each read for a whole handshake or a whole frame, and ends when a subscriber leaves. */
#include "../support/common.h"
#include "../support/websocket.h"

#include <sys/epoll.h>
#include <sys/socket.h>

enum { MAX_SUBSCRIBERS = 65536 };

static int subscribers[MAX_SUBSCRIBERS];
static size_t subscriber_count;

static bool serve(int fd) {
    static const char upgrade[] = "HTTP/1.1 101 Switching Protocols\r\n"
                                  "Sec-WebSocket-Accept: " WEBSOCKET_ACCEPT "\r\n\r\n";
    static char input[1024], output[sizeof input];
    ssize_t received = recv(fd, input, sizeof input, 0);
    if (received <= 0)
        return false;
    if (input[0] == 'G') {
        require(subscriber_count < MAX_SUBSCRIBERS, "fewer subscribers");
        subscribers[subscriber_count++] = fd;
        return send(fd, upgrade, sizeof upgrade - 1, MSG_NOSIGNAL) > 0;
    }
    size_t size = unmask_frame(output, input, (size_t)received);
    for (size_t i = 0; i < subscriber_count; i++)
        require(send(subscribers[i], output, size, MSG_NOSIGNAL) == (ssize_t)size, "to send");
    return true;
}

static void watch(int poller, int fd) {
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    require(!epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event), "to watch");
}

int main(int argc, char **argv) {
    require(argc == 2, "PORT");
    int listener = listen_on_loopback((uint16_t)number_from(argv[1]));
    int poller = epoll_create1(0);
    watch(poller, listener);
    for (struct epoll_event event;;) {
        if (epoll_wait(poller, &event, 1, -1) != 1)
            continue;
        if (event.data.fd == listener)
            watch(poller, accept(listener, NULL, NULL));
        else if (!serve(event.data.fd))
            return 0;
    }
}
