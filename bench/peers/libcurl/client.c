/* Usage: libcurl-client URL REQUESTS SOCKETS [CACERT BUFFER_SIZE]. httpbench's job, on libcurl's
 * multi-socket interface and epoll, with each handle and its connection used again. */
#include "../../support/common.h"

#include <curl/curl.h>
#include <sys/epoll.h>

enum { MAX_EVENTS = 1024, MAX_WAIT_MS = 1000 };

static CURLM *multi;
static int poller;
static long timeout_ms = -1;
static uint64_t unsent, completed;

static int on_interest(CURL *handle, curl_socket_t fd, int what, void *context, void *known) {
    (void)handle, (void)context;
    struct epoll_event event = {.events = (what & CURL_POLL_IN ? EPOLLIN : 0U) |
                                          (what & CURL_POLL_OUT ? EPOLLOUT : 0U),
                                .data.fd = fd};
    if (what == CURL_POLL_REMOVE)
        return epoll_ctl(poller, EPOLL_CTL_DEL, fd, NULL);
    curl_multi_assign(multi, fd, &poller);
    return epoll_ctl(poller, known ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, &event);
}

static int on_timeout_change(CURLM *unused, long milliseconds, void *context) {
    (void)unused, (void)context;
    timeout_ms = milliseconds;
    return 0;
}

static size_t skip_body(const char *data, size_t size, size_t count, void *context) {
    (void)data, (void)context;
    return size * count;
}

static void send_next(CURL *handle) {
    if (!unsent)
        return;
    unsent--;
    require(!curl_multi_add_handle(multi, handle), "a transfer to start");
}

static CURL *create_handle(const char *url, const char *authorities, long buffer_size) {
    CURL *handle = curl_easy_init();
    curl_easy_setopt(handle, CURLOPT_URL, url);
    curl_easy_setopt(handle, CURLOPT_PROXY, "");
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, skip_body);
    curl_easy_setopt(handle, CURLOPT_CAINFO, authorities);
    curl_easy_setopt(handle, CURLOPT_CAPATH, NULL); /* With one, each connection reads the file. */
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, buffer_size);
    return handle;
}

static void collect(void) {
    int queued;
    for (CURLMsg *message; (message = curl_multi_info_read(multi, &queued));) {
        CURL *handle = message->easy_handle;
        require(message->data.result == CURLE_OK, "a transfer to succeed");
        completed++;
        curl_multi_remove_handle(multi, handle);
        send_next(handle);
    }
}

static void turn(void) {
    struct epoll_event events[MAX_EVENTS];
    int running;
    int wait_ms = timeout_ms < 0 || timeout_ms > MAX_WAIT_MS ? MAX_WAIT_MS : (int)timeout_ms;
    int count = epoll_wait(poller, events, MAX_EVENTS, wait_ms);
    for (int i = 0; i < count; i++)
        curl_multi_socket_action(multi, events[i].data.fd,
                                 (events[i].events & EPOLLIN ? CURL_CSELECT_IN : 0) |
                                     (events[i].events & EPOLLOUT ? CURL_CSELECT_OUT : 0),
                                 &running);
    if (!count) { /* Acting on a socket also runs the timers that are due. */
        timeout_ms = -1;
        curl_multi_socket_action(multi, CURL_SOCKET_TIMEOUT, 0, &running);
    }
    collect();
}

int main(int argc, char **argv) {
    require(argc == 4 || argc == 6, "URL REQUESTS SOCKETS [CACERT BUFFER_SIZE]");
    long buffer_size = argc == 6 ? (long)number_from(argv[5]) : CURL_MAX_WRITE_SIZE;
    uint64_t requests = unsent = (uint64_t)number_from(argv[2]);
    long sockets = (long)number_from(argv[3]);
    poller = epoll_create1(0);
    require(poller >= 0 && !curl_global_init(CURL_GLOBAL_NOTHING), "libcurl to start");
    multi = curl_multi_init();
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_interest);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_timeout_change);
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, sockets);
    curl_multi_setopt(multi, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
    double start = seconds_now();
    for (long i = 0; i < sockets; i++)
        send_next(create_handle(argv[1], argv[4], buffer_size));
    while (completed < requests)
        turn();
    report(completed, seconds_now() - start);
    return 0;
}
