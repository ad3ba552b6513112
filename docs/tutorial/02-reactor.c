/* Step 2: a whole reactor, on poll. It uses nothing from the library. */
#include "tutorial.h"

#include <fcntl.h>
#include <poll.h>

/* ---- The reactor, which knows nothing of HTTP ---- */

enum { MAX_HANDLES = 64 };

/* A handler is the code to run when a handle, here a descriptor, is ready. */
typedef void handler_function(int fd, void *context);

typedef struct handler {
    handler_function *function;
    void *context;
} handler;

/* Both are indexed by descriptor. poll skips an entry whose fd is negative. */
static struct pollfd handles[MAX_HANDLES];
static handler handlers[MAX_HANDLES];
static int watched;

static void reactor_init(void) {
    for (int fd = 0; fd < MAX_HANDLES; fd++)
        handles[fd].fd = -1;
}

static void reactor_add(int fd, handler_function *function, void *context) {
    if (fd >= MAX_HANDLES)
        die("reactor_add", "too many descriptors");
    /* Readiness is only a hint. If it is wrong, read must fail and not sleep. */
    if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
        die("fcntl", strerror(errno));
    handles[fd] = (struct pollfd){.fd = fd, .events = POLLIN};
    handlers[fd] = (handler){function, context};
    watched++;
}

static void reactor_remove(int fd) {
    handles[fd] = (struct pollfd){.fd = -1}; /* This also forgets an event not yet dispatched. */
    watched--;
}

static void reactor_run(void) {
    while (watched) {
        /* The demultiplexer: the one place where the thread sleeps. */
        while (poll(handles, MAX_HANDLES, -1) < 0)
            if (errno != EINTR)
                die("poll", strerror(errno));
        /* The dispatcher: from each ready handle to its handler. */
        for (int fd = 0; fd < MAX_HANDLES; fd++)
            if (handles[fd].revents)
                handlers[fd].function(fd, handlers[fd].context);
    }
}

/* ---- The application, which knows nothing of poll ---- */

static void on_readable(int fd, void *context) {
    if (read_more(context, fd)) {
        reactor_remove(fd);
        close(fd);
    }
}

int main(int argc, char **argv) {
    if (argc != 2)
        die("Usage", "02-reactor PORT");
    static page pages[] = {{.path = "/sleep/2000"}, {.path = "/sleep/1000"}, {.path = "/sleep/0"}};
    reactor_init();
    for (int i = 0; i < 3; i++)
        reactor_add(ask_for(&pages[i], argv[1]), on_readable, &pages[i]);
    reactor_run();
    return 0;
}
