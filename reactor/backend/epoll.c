/* The demultiplexer on Linux. The kernel keeps the interest set, so a wait costs only as much as
 * there are ready descriptors.
 *
 * The generations, which a first reading can skip, guard against one mistake: closing a descriptor
 * before stopping its watcher. epoll watches the open file, not its number, so if a duplicate is
 * still open the file stays in the set, cannot be removed, and goes on reporting under a number
 * that may be reused. So each event carries its number's generation, which goes up whenever
 * epoll_ctl fails on that number. An event from an older generation is dropped, and the set is
 * replaced. */
#include "backend_private.h"

#ifdef OKLO_HAVE_EPOLL
#include "../support/compiler_private.h"

#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

typedef struct epoll_state {
    size_t capacity;
    uint8_t generations[]; /* By descriptor. */
} epoll_state;

static int open_epoll(oklo_demultiplexer *demultiplexer) {
    return oklo_demultiplexer_set_queue(demultiplexer, epoll_create1(EPOLL_CLOEXEC));
}

static void close_epoll(oklo_demultiplexer *demultiplexer) {
    if (demultiplexer->queue.fd >= 0)
        close(demultiplexer->queue.fd);
    oklo_loop_free(demultiplexer->loop, demultiplexer->state);
    demultiplexer->state = NULL;
    demultiplexer->queue.fd = -1;
}

static int make_room_for(oklo_demultiplexer *demultiplexer, int fd) {
    epoll_state *state = demultiplexer->state;
    size_t had = state ? state->capacity : 0;
    if ((size_t)fd < had)
        return 0;
    size_t capacity = 2 * (size_t)fd + 64;
    state = oklo_loop_reallocate(demultiplexer->loop, state, sizeof *state + capacity);
    if (!state)
        return -ENOMEM;
    memset(state->generations + had, 0, capacity - had);
    state->capacity = capacity;
    demultiplexer->state = state;
    return 0;
}

static int control(oklo_demultiplexer *demultiplexer, int operation, int fd, unsigned events) {
    uint8_t *generation = &((epoll_state *)demultiplexer->state)->generations[fd];
    struct epoll_event event = {
        .events = (events & OKLO_READABLE ? EPOLLIN : 0) | (events & OKLO_WRITABLE ? EPOLLOUT : 0),
        .data.u64 = (uint64_t)*generation << 32 | (uint32_t)fd,
    };
    if (epoll_ctl(demultiplexer->queue.fd, operation, fd, &event) == 0)
        return 0;
    ++*generation;
    return -errno;
}

static int update_epoll(oklo_demultiplexer *demultiplexer, int fd, unsigned before,
                        unsigned after) {
    int error = demultiplexer->queue.fd < 0 ? -EBADF : make_room_for(demultiplexer, fd);
    if (error)
        return error;
    if (!after) { /* Left in the set with no events, it would still report hang-ups. */
        error = control(demultiplexer, EPOLL_CTL_DEL, fd, 0);
        return error == -ENOENT ? 0 : error;
    }
    error = control(demultiplexer, before ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, after);
    if (error == -ENOENT || error == -EEXIST) /* `before` was wrong: the number has been reused. */
        error = control(demultiplexer, before ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, fd, after);
    return error;
}

/* Puts an empty set in place of this one, under the same number. */
static bool start_afresh(int queue) {
    int fresh = epoll_create1(EPOLL_CLOEXEC);
    if (fresh < 0)
        return false;
    bool replaced = dup3(fresh, queue, O_CLOEXEC) >= 0;
    close(fresh);
    return replaced;
}

static int wait_epoll(oklo_demultiplexer *demultiplexer, int milliseconds) {
    const epoll_state *state = demultiplexer->state;
    oklo_ready *ready = demultiplexer->batch;
    struct epoll_event events[OKLO_BATCH];
    int found = epoll_wait(demultiplexer->queue.fd, events, OKLO_BATCH, milliseconds);
    if (found < 0)
        return -errno;
    int count = 0;
    for (int i = 0; i < found; i++) {
        uint32_t flags = events[i].events;
        uint32_t fd = (uint32_t)events[i].data.u64;
        ready[count].fd = (int)fd;
        ready[count].events = (flags & (EPOLLIN | EPOLLERR | EPOLLHUP) ? OKLO_READABLE : 0) |
                              (flags & (EPOLLOUT | EPOLLERR | EPOLLHUP) ? OKLO_WRITABLE : 0);
        bool is_current = events[i].data.u64 >> 32 == state->generations[fd];
        count += is_current;
    }
    /* Not under a foreign loop, which steps with no timeout: it may have this set in an epoll of
     * its own, and would never hear from the replacement. */
    if (count < found && milliseconds && start_afresh(demultiplexer->queue.fd))
        return -ESTALE;
    return count;
}

const oklo_backend oklo_backend_epoll = {"epoll", open_epoll, close_epoll, update_epoll,
                                         wait_epoll};
#endif
