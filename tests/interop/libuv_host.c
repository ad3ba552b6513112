/* Runs oklo inside libuv. Each event causes the next, so one that is missed stalls the chain:
 * a libuv timer, an oklo timer, an oklo watcher, and a post from libuv's thread pool. */
#include <oklo/reactor/loop.h>

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

enum { ROUNDS = 5, MAX_DESCRIPTORS = 64, MAX_STEPS = 40 * ROUNDS, PATIENCE_MILLISECONDS = 20000 };

#define require(condition) ((condition) ? (void)0 : fail(#condition))

static uv_loop_t host;
static uv_prepare_t before_wait;
static uv_timer_t guest_timeout, starter, watchdog;
static uv_poll_t polls[MAX_DESCRIPTORS];

static oklo_loop *guest;
static oklo_timer timer;
static oklo_watcher watcher;
static oklo_post post;
static int pipe_ends[2], rounds, steps;

static void fail(const char *what) {
    fprintf(stderr, "libuv_host: failed in round %d: %s\n", rounds, what);
    exit(EXIT_FAILURE);
}

/* ---- The embedding ---- */

static void step(void) {
    require(++steps < MAX_STEPS);
    require(oklo_loop_step(guest, 0) == 0);
}

static void on_guest_ready(uv_poll_t *handle, int status, int events) {
    (void)handle;
    require(status == 0 && events);
    step();
}

static void on_guest_timeout(uv_timer_t *handle) {
    (void)handle;
    step();
}

static void mirror_descriptors(void) {
    for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
        if (polls[fd].loop)
            uv_poll_stop(&polls[fd]);
    const struct pollfd *wanted;
    for (size_t count = oklo_loop_descriptors(guest, &wanted); count--; wanted++) {
        require(wanted->fd < MAX_DESCRIPTORS);
        uv_poll_t *handle = &polls[wanted->fd];
        require(handle->loop || uv_poll_init(&host, handle, wanted->fd) == 0);
        int events = (wanted->events & POLLIN ? UV_READABLE : 0) |
                     (wanted->events & POLLOUT ? UV_WRITABLE : 0);
        require(uv_poll_start(handle, events, on_guest_ready) == 0);
    }
}

static void on_before_wait(uv_prepare_t *handle) {
    (void)handle;
    mirror_descriptors();
    int timeout = oklo_loop_timeout(guest);
    uv_update_time(&host);
    if (timeout < 0)
        uv_timer_stop(&guest_timeout);
    else
        uv_timer_start(&guest_timeout, on_guest_timeout, (uint64_t)timeout, 0);
}

/* ---- The chain of events ---- */

static void begin_round(uv_timer_t *handle);

static void close_handle(uv_handle_t *handle, void *context) {
    (void)context;
    uv_close(handle, NULL);
}

static void on_post(oklo_loop *loop, oklo_post *self) {
    require(loop == guest && self == &post);
    if (++rounds < ROUNDS)
        uv_timer_start(&starter, begin_round, 1, 0);
    else
        uv_walk(&host, close_handle, NULL);
}

static void post_from_thread(uv_work_t *request) {
    oklo_loop_post(guest, &post, on_post);
    (void)request;
}

static void free_work(uv_work_t *request, int status) {
    require(status == 0);
    free(request);
}

static void on_readable(oklo_loop *loop, oklo_watcher *self, unsigned ready) {
    char byte;
    require(ready == OKLO_READABLE && read(self->fd, &byte, 1) == 1);
    oklo_watcher_stop(loop, self);
    uv_work_t *request = malloc(sizeof *request);
    require(request && uv_queue_work(&host, request, post_from_thread, free_work) == 0);
}

static void on_timer(oklo_loop *loop, oklo_timer *self) {
    require(oklo_loop_read_clock(loop) >= self->deadline);
    require(oklo_watcher_start(loop, &watcher, pipe_ends[0], OKLO_READABLE, on_readable) == 0);
    require(write(pipe_ends[1], "x", 1) == 1);
}

static void begin_round(uv_timer_t *handle) {
    (void)handle;
    oklo_timer_start(guest, &timer, 10 * OKLO_MILLISECOND, on_timer);
}

static void give_up(uv_timer_t *handle) {
    (void)handle;
    fail("an event never came");
}

static void run_on(const char *backend) {
    rounds = steps = 0;
    for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
        polls[fd] = (uv_poll_t){0};
    require(oklo_loop_create(&guest, &(oklo_loop_options){.backend = backend}) == 0);
    require(uv_loop_init(&host) == 0);
    uv_prepare_init(&host, &before_wait);
    uv_timer_init(&host, &guest_timeout);
    uv_timer_init(&host, &starter);
    uv_timer_init(&host, &watchdog);
    uv_prepare_start(&before_wait, on_before_wait);
    uv_timer_start(&starter, begin_round, 1, 0);
    uv_timer_start(&watchdog, give_up, PATIENCE_MILLISECONDS, 0);
    require(uv_run(&host, UV_RUN_DEFAULT) == 0 && rounds == ROUNDS && uv_loop_close(&host) == 0);
    oklo_loop_destroy(guest);
    printf("%s inside libuv %s: %d rounds in %d steps\n", backend, uv_version_string(), rounds,
           steps);
}

int main(void) {
    require(pipe(pipe_ends) == 0);
    run_on("epoll");
    run_on("poll");
    return EXIT_SUCCESS;
}
