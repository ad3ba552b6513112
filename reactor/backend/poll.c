/* The demultiplexer that works everywhere. Each wait hands the kernel the whole interest set, so it
 * costs as much as there are watched descriptors. */
#include "backend_private.h"

#include <fcntl.h>
#include <string.h>

enum { TROUBLE = POLLERR | POLLHUP | POLLNVAL };

typedef struct poll_state {
    unsigned *places; /* By descriptor: one more than its index in the array, or 0. */
    size_t capacity;  /* Of this array, and of the demultiplexer's two. */
} poll_state;

static int open_poll(oklo_demultiplexer *demultiplexer) {
    demultiplexer->state = oklo_loop_allocate(demultiplexer->loop, sizeof(poll_state));
    return demultiplexer->state ? 0 : -ENOMEM;
}

static void close_poll(oklo_demultiplexer *demultiplexer) {
    poll_state *state = demultiplexer->state;
    if (state)
        oklo_loop_free(demultiplexer->loop, state->places);
    oklo_loop_free(demultiplexer->loop, state);
    oklo_loop_free(demultiplexer->loop, demultiplexer->descriptors);
    oklo_loop_free(demultiplexer->loop, demultiplexer->ready);
    demultiplexer->state = NULL;
    demultiplexer->descriptors = NULL;
    demultiplexer->ready = NULL;
    demultiplexer->descriptor_count = 0;
}

static int make_room_for(oklo_demultiplexer *demultiplexer, int fd) {
    poll_state *state = demultiplexer->state;
    if ((size_t)fd < state->capacity)
        return 0;
    size_t capacity = (size_t)fd + (size_t)fd / 2 + 64;
    struct pollfd *descriptors = oklo_loop_reallocate(
        demultiplexer->loop, demultiplexer->descriptors, capacity * sizeof *descriptors);
    if (!descriptors)
        return -ENOMEM;
    demultiplexer->descriptors = descriptors;
    oklo_ready *ready =
        oklo_loop_reallocate(demultiplexer->loop, demultiplexer->ready, capacity * sizeof *ready);
    if (!ready)
        return -ENOMEM;
    demultiplexer->ready = ready;
    unsigned *places =
        oklo_loop_reallocate(demultiplexer->loop, state->places, capacity * sizeof *places);
    if (!places)
        return -ENOMEM;
    memset(places + state->capacity, 0, (capacity - state->capacity) * sizeof *places);
    state->places = places;
    state->capacity = capacity;
    return 0;
}

static void forget(oklo_demultiplexer *demultiplexer, int fd) {
    poll_state *state = demultiplexer->state;
    if ((size_t)fd >= state->capacity || !state->places[fd])
        return;
    struct pollfd last = demultiplexer->descriptors[--demultiplexer->descriptor_count];
    demultiplexer->descriptors[state->places[fd] - 1] = last;
    state->places[last.fd] = state->places[fd];
    state->places[fd] = 0;
}

static int update_poll(oklo_demultiplexer *demultiplexer, int fd, unsigned before, unsigned after) {
    (void)before;
    poll_state *state = demultiplexer->state;
    if (!state)
        return -EBADF;
    /* The other backends find a closed descriptor here, and so must this one. */
    int error = fcntl(fd, F_GETFD) < 0 ? -EBADF : 0;
    int events = (after & OKLO_READABLE ? POLLIN : 0) | (after & OKLO_WRITABLE ? POLLOUT : 0);
    struct pollfd entry = {fd, (short)events, 0};
    if (!error && after && poll(&entry, 1, 0) > 0 && entry.revents & POLLNVAL)
        error = -EPERM; /* A device on macOS. */
    if (error || !after) {
        forget(demultiplexer, fd);
        return error;
    }
    error = make_room_for(demultiplexer, fd);
    if (error)
        return error;
    if (!state->places[fd])
        state->places[fd] = (unsigned)++demultiplexer->descriptor_count;
    demultiplexer->descriptors[state->places[fd] - 1] = (struct pollfd){fd, entry.events, 0};
    return 0;
}

static int wait_poll(oklo_demultiplexer *demultiplexer, int milliseconds) {
    int found =
        poll(demultiplexer->descriptors, (nfds_t)demultiplexer->descriptor_count, milliseconds);
    if (found <= 0)
        return found < 0 ? -errno : 0;
    int count = 0;
    for (size_t i = 0; i < demultiplexer->descriptor_count;) {
        struct pollfd entry = demultiplexer->descriptors[i];
        /* The other backends drop a closed descriptor. Kept, it would end every wait. */
        if (entry.revents & POLLNVAL) {
            forget(demultiplexer, entry.fd);
            continue;
        }
        unsigned events = (entry.revents & (POLLIN | TROUBLE) ? OKLO_READABLE : 0) |
                          (entry.revents & (POLLOUT | TROUBLE) ? OKLO_WRITABLE : 0);
        if (events)
            demultiplexer->ready[count++] = (oklo_ready){entry.fd, events};
        i++;
    }
    return count ? count : -EINTR; /* 0 would say that the time had run out. */
}

const oklo_backend oklo_backend_poll = {"poll", open_poll, close_poll, update_poll, wait_poll};
