/* For step 3: what one wait costs in select, poll and epoll, when one descriptor is ready and the
 * rest are idle sockets. Linux only. */
#include "tutorial.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/select.h>

enum { MAX_IDLE = 10000, ROUNDS = 9 };

static struct pollfd watched[MAX_IDLE + 1];
static int count;
static fd_set set;
static int highest;
static int queue;

static int wait_in_select(void) {
    fd_set ready = set; /* select overwrites its argument. */
    return select(highest + 1, &ready, NULL, NULL, NULL);
}

static int wait_in_poll(void) {
    return poll(watched, (nfds_t)count, -1);
}

static int wait_in_epoll(void) {
    struct epoll_event ready[8];
    return epoll_wait(queue, ready, 8, -1);
}

static void watch(int fd) {
    struct epoll_event event = {.events = EPOLLIN};
    if (fd < 0 || epoll_ctl(queue, EPOLL_CTL_ADD, fd, &event) < 0)
        die("watch", strerror(errno));
    watched[count++] = (struct pollfd){.fd = fd, .events = POLLIN};
    highest = fd;
    if (fd < FD_SETSIZE)
        FD_SET(fd, &set);
}

/* In microseconds. Each round takes 5 ms, and the best is the one that was disturbed least. */
static double cost_of(int (*wait_once)(void)) {
    double best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double start = milliseconds();
        int waits = 0;
        do {
            for (int i = 0; i < 20; i++, waits++)
                if (wait_once() != 1)
                    die("wait", "it did not find the one ready descriptor");
        } while (milliseconds() < start + 5);
        double each = (milliseconds() - start) * 1000 / waits;
        if (round == 0 || each < best)
            best = each;
    }
    return best;
}

int main(void) {
    static const int sizes[] = {10, 30, 100, 300, 1000, 3000, MAX_IDLE};
    int ends[2];
    queue = epoll_create1(0);
    if (queue < 0 || pipe(ends) < 0 || write(ends[1], "!", 1) < 0)
        die("wait-cost", strerror(errno));
    watch(ends[0]); /* Its byte is never read, so it is always ready. */

    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        die("wait-cost", strerror(errno));
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
        die("wait-cost", strerror(errno));
    rlim_t room = limit.rlim_cur - (rlim_t)ends[1] - 1;

    printf("%6s %9s %9s %9s  (microseconds a wait)\n", "idle", "select", "poll", "epoll");
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes && (rlim_t)sizes[i] <= room; i++) {
        while (count <= sizes[i])
            watch(socket(AF_UNIX, SOCK_DGRAM, 0));
        if (highest < FD_SETSIZE)
            printf("%6d %9.2f", sizes[i], cost_of(wait_in_select));
        else
            printf("%6d %9s", sizes[i], "-");
        printf(" %9.2f %9.2f\n", cost_of(wait_in_poll), cost_of(wait_in_epoll));
    }
    return 0;
}
