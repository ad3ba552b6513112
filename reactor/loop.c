/* The event loop: wait in the demultiplexer, dispatch what is ready, and go round again. */
#include "loop_private.h"

#include "support/platform_private.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* ---- One turn ---- */

static bool has_tasks(const oklo_loop *loop) {
    return !oklo_list_is_empty(&loop->tasks) || !oklo_list_is_empty(&loop->last_tasks);
}

static oklo_time time_until_work(const oklo_loop *loop) {
    if (OKLO_UNLIKELY(has_tasks(loop) || loop->watchers.file_count))
        return 0;
    oklo_time next = oklo_timers_next(&loop->wheel);
    return next == OKLO_NEVER ? next : next - OKLO_MIN(next, loop->now);
}

/* Rounds up: waking before a timer is due would only spin. */
static int to_milliseconds(oklo_time duration) {
    if (OKLO_UNLIKELY(duration >= INT_MAX * OKLO_MILLISECOND))
        return duration == OKLO_NEVER ? -1 : INT_MAX;
    return (int)((duration + OKLO_MILLISECOND - 1) / OKLO_MILLISECOND);
}

/* A full batch means that more descriptors may be ready. Timers wait for those, so that a peer
 * whose bytes have arrived is not timed out; but only for as many batches as could hold them all,
 * or a busy loop would never fire one. kqueue may report each descriptor twice, hence the 2. */
static bool timers_must_wait(oklo_loop *loop, int ready_count) {
    if (ready_count == OKLO_BATCH && ++loop->full_batches * OKLO_BATCH < 2 * loop->watchers.count)
        return true;
    loop->full_batches = 0;
    return false;
}

/* Sleeps in the demultiplexer until a descriptor is ready, a timer is due or *limit has passed, and
 * takes the time spent off *limit. Returns how many descriptors are ready, or an error. */
static int wait_for_events(oklo_loop *loop, oklo_time *limit) {
    oklo_time slept = loop->now;
    oklo_time timeout = OKLO_UNLIKELY(loop->stopping) ? 0 : time_until_work(loop);
    timeout = OKLO_MIN(timeout, *limit);
    oklo_demultiplexer *demultiplexer = &loop->demultiplexer;
    int count = demultiplexer->backend->wait(demultiplexer, to_milliseconds(timeout));
    oklo_time woke = oklo_loop_read_clock(loop);
    demultiplexer->ready_count = count;
    loop->turn++;
    if (*limit != OKLO_NEVER) {
        /* A wait that ran out counts in full, even if a replaced clock stood still. */
        oklo_time waited = OKLO_MAX(woke - slept, count == 0 ? timeout : 0);
        *limit -= OKLO_MIN(waited, *limit);
    }
    return count;
}

/* The whole pattern: wait, then call the handlers of what is ready, the timers that are due and the
 * deferred tasks. Returns 1 if anything happened, 0 if not, or an error. The clock must just have
 * been read, as it has again on return. */
static int turn(oklo_loop *loop, oklo_time *limit) {
    int count = wait_for_events(loop, limit);
    oklo_time woke = loop->now;
    if (!oklo_list_is_empty(&loop->hooks[OKLO_AFTER_WAIT]))
        oklo_hooks_run(loop, OKLO_AFTER_WAIT);
    loop->turn_length = OKLO_NEVER;
    if (count == -ESTALE) /* The backend has had to forget what it was watching. */
        return oklo_watchers_register_all(loop);
    if (count < 0)
        return count == -EINTR ? 0 : count;

    bool happened = count || loop->watchers.file_count;
    oklo_watchers_dispatch(loop);
    if (loop->watchers.file_count)
        oklo_watchers_dispatch_files(loop);
    /* Only timers that were due on waking. A timeout that has fallen due since may be for bytes
     * that have arrived since, and the next wait will find those first. */
    if (!timers_must_wait(loop, count))
        happened |= oklo_timers_expire(loop, woke);
    if (has_tasks(loop)) {
        oklo_tasks_run(loop);
        happened = true;
    }

    oklo_time ended = oklo_loop_read_clock(loop);
    loop->turn_length = ended - woke;
    loop->recovered_at = OKLO_MAX(loop->recovered_at, ended + loop->turn_length);
    return happened;
}

static void prepare_to_wait(oklo_loop *loop) {
    if (oklo_list_is_empty(&loop->hooks[OKLO_BEFORE_WAIT]))
        return;
    oklo_hooks_run(loop, OKLO_BEFORE_WAIT);
    oklo_loop_read_clock(loop);
}

int oklo_loop_step(oklo_loop *loop, oklo_time limit) {
    if (loop->in_turn || loop->closing)
        return -EBUSY;
    /* An earlier stop is kept for the next run. Here it would make every step return at once. */
    bool stop_is_pending = loop->stopping;
    loop->stopping = false;
    loop->in_turn = true;
    oklo_loop_read_clock(loop);
    int result;
    do {
        prepare_to_wait(loop);
        result = turn(loop, &limit);
    } while (result == 0 && limit && !loop->stopping);
    loop->in_turn = false;
    loop->stopping |= stop_is_pending;
    return OKLO_MIN(result, 0);
}

int oklo_loop_run(oklo_loop *loop) {
    if (loop->in_turn || loop->closing)
        return -EBUSY;
    loop->in_turn = true;
    oklo_loop_read_clock(loop);
    int result = 0;
    while (result >= 0 && !loop->stopping && oklo_loop_is_alive(loop)) {
        prepare_to_wait(loop);
        oklo_time limit = oklo_loop_is_alive(loop) ? OKLO_NEVER : 0; /* A hook may have ended it. */
        result = turn(loop, &limit);
    }
    loop->in_turn = loop->stopping = false;
    return OKLO_MIN(result, 0);
}

void oklo_loop_stop(oklo_loop *loop) {
    loop->stopping = true;
}

bool oklo_loop_is_alive(const oklo_loop *loop) {
    return loop->holds || has_tasks(loop);
}

void oklo_loop_hold(oklo_loop *loop) {
    loop->holds++;
}

void oklo_loop_release(oklo_loop *loop) {
    loop->holds--;
}

/* ---- Clock and memory ---- */

static oklo_time read_monotonic_clock(void *context) {
    (void)context;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (oklo_time)now.tv_sec * OKLO_SECOND + (oklo_time)now.tv_nsec;
}

oklo_time oklo_loop_now(const oklo_loop *loop) {
    return OKLO_LIKELY(loop->in_turn) ? loop->now : oklo_loop_peek_clock(loop);
}

oklo_time oklo_loop_peek_clock(const oklo_loop *loop) {
    return loop->clock.read(loop->clock.context);
}

oklo_time oklo_loop_read_clock(oklo_loop *loop) {
    return loop->now = oklo_loop_peek_clock(loop);
}

static void *reallocate_with_libc(void *context, void *block, size_t size) {
    (void)context;
    if (size)
        return realloc(block, size);
    free(block);
    return NULL;
}

void *oklo_loop_reallocate(oklo_loop *loop, void *block, size_t size) {
    return loop->allocator.reallocate(loop->allocator.context, block, size ? size : 1);
}

void *oklo_loop_allocate(oklo_loop *loop, size_t size) {
    void *block = oklo_loop_reallocate(loop, NULL, size);
    return block ? memset(block, 0, size) : NULL;
}

void oklo_loop_free(oklo_loop *loop, void *block) {
    if (block)
        loop->allocator.reallocate(loop->allocator.context, block, 0);
}

/* ---- Beginning and end ---- */

static int open_kernel_state(oklo_loop *loop) {
    int error = loop->demultiplexer.backend->open(&loop->demultiplexer);
    return error ? error : oklo_wakeup_open(loop);
}

int oklo_loop_create(oklo_loop **result, const oklo_loop_options *options) {
    oklo_loop_options given = options ? *options : (oklo_loop_options){0};
    oklo_allocator allocator = {OKLO_OR_DEFAULT(given.allocator.reallocate, reallocate_with_libc),
                                given.allocator.context};
    *result = NULL;
    const oklo_backend *backend = oklo_backend_choose(given.backend);
    if (!backend)
        return OKLO_EBACKEND;
    oklo_loop *loop = allocator.reallocate(allocator.context, NULL, sizeof *loop);
    if (!loop)
        return -ENOMEM;

    memset(loop, 0, sizeof *loop);
    loop->allocator = allocator;
    loop->keeps_spares = !oklo_memory_is_checked();
    loop->clock.read = OKLO_OR_DEFAULT(given.clock.read, read_monotonic_clock);
    loop->clock.context = given.clock.context;
    loop->turn = 1; /* 0 stands for none. */
    loop->demultiplexer.backend = backend;
    loop->demultiplexer.loop = loop;
    loop->wakeup.fds[0] = -1;
    loop->wheel.now = oklo_loop_read_clock(loop);
    loop->wheel.next = OKLO_NEVER;
    oklo_list_init(&loop->wheel.due);
    oklo_list_init(&loop->tasks);
    oklo_list_init(&loop->last_tasks);
    oklo_list_init(&loop->hooks[OKLO_BEFORE_WAIT]);
    oklo_list_init(&loop->hooks[OKLO_AFTER_WAIT]);
    oklo_list_init(&loop->resources);

    int error = open_kernel_state(loop);
    if (error)
        oklo_loop_destroy(loop);
    else
        *result = loop;
    return error;
}

void oklo_loop_destroy(oklo_loop *loop) {
    if (!loop)
        return;
    loop->closing = true;
    while (oklo_resources_cancel(loop) || oklo_posts_deliver(loop))
        continue;
    oklo_resources_free(loop);
    oklo_wakeup_close(loop);
    loop->demultiplexer.backend->close(&loop->demultiplexer);
    oklo_loop_free(loop, loop->watchers.by_fd);
    oklo_loop_free(loop, loop->watchers.files);
    oklo_loop_free(loop, loop);
}

/* ---- Living in a host ---- */

const char *oklo_loop_backend(const oklo_loop *loop) {
    return loop->demultiplexer.backend->name;
}

size_t oklo_loop_descriptors(const oklo_loop *loop, const struct pollfd **descriptors) {
    *descriptors = loop->demultiplexer.descriptors;
    return loop->demultiplexer.descriptor_count;
}

int oklo_loop_timeout(oklo_loop *loop) {
    oklo_loop_read_clock(loop);
    return to_milliseconds(time_until_work(loop));
}

int oklo_loop_after_fork(oklo_loop *loop) {
    /* The backend goes first: stopping a watcher on a shared epoll would stop the parent's too. */
    loop->demultiplexer.backend->close(&loop->demultiplexer);
    loop->demultiplexer.ready_count = 0;    /* The fork may have come in the middle of a batch. */
    atomic_store(&loop->wakeup.posting, 0); /* The threads that were posting do not exist here. */
    oklo_wakeup_close(loop);
    int error = open_kernel_state(loop);
    if (!error)
        error = oklo_watchers_register_all(loop);
    int resource_error = oklo_resources_after_fork(loop);
    if (error)
        return error;
    if (atomic_load(&loop->wakeup.posts))
        oklo_loop_wake(loop);
    return resource_error;
}
