/* The demultiplexer: it waits on many descriptors at once and says which are ready. Each backend
 * implements it on one system call, level-triggered, and never calls the user's code. */
#ifndef OKLO_REACTOR_BACKEND_PRIVATE_H
#define OKLO_REACTOR_BACKEND_PRIVATE_H

#include "../loop.h"

#include <poll.h>

#ifdef __linux__
#define OKLO_HAVE_EPOLL
#elif defined __APPLE__ || defined __FreeBSD__ || defined __NetBSD__ || defined __OpenBSD__
#define OKLO_HAVE_KQUEUE
#endif

/* The most events that one wait takes from a kernel's queue. The next waits reach the rest. */
enum { OKLO_BATCH = 256 };

typedef struct oklo_ready {
    int fd;
    unsigned events; /* An error or a hang-up counts as readiness for what is watched. */
} oklo_ready;

typedef struct oklo_backend oklo_backend;

typedef struct oklo_demultiplexer {
    const oklo_backend *backend;
    oklo_loop *loop; /* For its allocator. */
    /* What a foreign loop waits on: the kernel's queue, or with poll everything watched. */
    struct pollfd *descriptors;
    size_t descriptor_count;
    oklo_ready *ready; /* What the last wait found. An update may move it. */
    int ready_count;   /* How much of that may still be dispatched. */
    void *state;       /* The backend's own. */
    /* With a queue in the kernel (epoll, kqueue), `descriptors` and `ready` point to these. */
    struct pollfd queue;
    oklo_ready batch[OKLO_BATCH];
} oklo_demultiplexer;

struct oklo_backend {
    const char *name;
    int (*open)(oklo_demultiplexer *demultiplexer);
    /* Also called after a failed open. Updates that follow it fail, and touch nothing. */
    void (*close)(oklo_demultiplexer *demultiplexer);
    /* Changes the interest in `fd`. `before` is a hint: the descriptor may have been closed and its
     * number reused since. -EPERM says that it cannot be watched, as a regular file cannot. */
    int (*update)(oklo_demultiplexer *demultiplexer, int fd, unsigned before, unsigned after);
    /* Returns how many entries of `ready` it filled, or an error such as -EINTR. -ESTALE says that
     * it has had to forget every interest, and must be told them again. */
    int (*wait)(oklo_demultiplexer *demultiplexer, int milliseconds);
};

extern const oklo_backend oklo_backend_epoll, oklo_backend_kqueue, oklo_backend_poll;

/* The backend with that name, else the one in $OKLO_BACKEND, else the best. NULL if unknown. */
const oklo_backend *oklo_backend_choose(const char *name);

/* For a backend with a queue in the kernel: records the result of the call that creates it. */
static inline int oklo_demultiplexer_set_queue(oklo_demultiplexer *demultiplexer, int fd) {
    demultiplexer->queue = (struct pollfd){.fd = fd, .events = POLLIN};
    demultiplexer->descriptors = &demultiplexer->queue;
    demultiplexer->descriptor_count = 1;
    demultiplexer->ready = demultiplexer->batch;
    return fd < 0 ? -errno : 0;
}

#endif
