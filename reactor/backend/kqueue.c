/* The demultiplexer on macOS and the BSDs. Reading and writing are separate filters, so one
 * descriptor may be reported twice in a batch. */
#include "backend_private.h"

#ifdef OKLO_HAVE_KQUEUE
#include "../support/platform_private.h"

#include <sys/types.h>

#include <sys/event.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

typedef struct kqueue_state {
    pid_t owner;
} kqueue_state;

static int open_kqueue(oklo_demultiplexer *demultiplexer) {
    demultiplexer->queue.fd = -1;
    kqueue_state *state = oklo_loop_allocate(demultiplexer->loop, sizeof *state);
    if (!state)
        return -ENOMEM;
    state->owner = getpid();
    demultiplexer->state = state;
    int error = oklo_demultiplexer_set_queue(demultiplexer, kqueue());
    return error ? error : oklo_fd_set_close_on_exec(demultiplexer->queue.fd);
}

static void close_kqueue(oklo_demultiplexer *demultiplexer) {
    /* A child of fork has no kqueue, and may have given its number to something else. */
    kqueue_state *state = demultiplexer->state;
    if (demultiplexer->queue.fd >= 0 && state->owner == getpid())
        close(demultiplexer->queue.fd);
    oklo_loop_free(demultiplexer->loop, state);
    demultiplexer->state = NULL;
    demultiplexer->queue.fd = -1;
}

/* Changes go one at a time, and at once, so that each has its own error and precedes any close. */
static int change(int queue, int fd, unsigned event, bool wanted) {
    struct kevent entry;
    EV_SET(&entry, fd, event == OKLO_READABLE ? EVFILT_READ : EVFILT_WRITE,
           wanted ? EV_ADD : EV_DELETE, 0, 0, 0);
    if (kevent(queue, &entry, 1, NULL, 0, NULL) == 0 || errno == EINTR)
        return 0;
    return !wanted && errno == ENOENT ? 0 : -errno;
}

/* A filter is refused for a device that has none, such as /dev/null, and for a pipe whose reader
 * has gone: with EPIPE, or on NetBSD with EBADF. */
static bool never_blocks(mode_t mode, int error) {
    if (S_ISCHR(mode))
        return error == -EINVAL || error == -ENODEV || error == -EOPNOTSUPP;
    return error == -EPIPE || (S_ISFIFO(mode) && error == -EBADF);
}

static int update_kqueue(oklo_demultiplexer *demultiplexer, int fd, unsigned before,
                         unsigned after) {
    /* kqueue would stop reporting a file at its end, and the reader would never learn of that. */
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))
        return -EPERM;

    int queue = demultiplexer->queue.fd;
    for (unsigned event = OKLO_READABLE; event <= OKLO_WRITABLE; event <<= 1) {
        int error = (before | after) & event ? change(queue, fd, event, after & event) : 0;
        if (!error)
            continue;
        /* A failure must change nothing, so undo the first filter's change. */
        if (event == OKLO_WRITABLE && (before ^ after) & OKLO_READABLE)
            change(queue, fd, OKLO_READABLE, before & OKLO_READABLE);
        return never_blocks(status.st_mode, error) ? -EPERM : error;
    }
    return 0;
}

static int wait_kqueue(oklo_demultiplexer *demultiplexer, int milliseconds) {
    oklo_ready *ready = demultiplexer->batch;
    struct kevent events[OKLO_BATCH];
    struct timespec timeout = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    int count = kevent(demultiplexer->queue.fd, NULL, 0, events, OKLO_BATCH,
                       milliseconds < 0 ? NULL : &timeout);
    /* EV_EOF needs no handling: it comes on the filter that was asked for, and data may remain. */
    for (int i = 0; i < count; i++) {
        ready[i].fd = (int)events[i].ident;
        ready[i].events = events[i].filter == EVFILT_READ ? OKLO_READABLE : OKLO_WRITABLE;
    }
    return count < 0 ? -errno : count;
}

const oklo_backend oklo_backend_kqueue = {"kqueue", open_kqueue, close_kqueue, update_kqueue,
                                          wait_kqueue};
#endif
