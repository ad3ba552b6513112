/* The handler marks the signal as pending in each loop that watches it, and makes that loop's
 * descriptor readable. The marks say which signals came, so a full descriptor loses none. */
#include "../signal.h"

#include "../resource_private.h"
#include "../support/platform_private.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { SIGNAL_LIMIT = 129 }; /* NSIG leaves out FreeBSD's real-time signals. */

/* One loop's signals. The handler sees `link`, `owner`, `fds` and `counts`, under the lock. */
typedef struct signal_hub {
    oklo_resource resource;
    oklo_link link;
    oklo_loop *loop;
    oklo_link watchers;
    oklo_watcher notified;
    pid_t owner;
    int fds[2];
    unsigned counts[SIGNAL_LIMIT];
    /* The process that got each signal, or 0: a child of fork must not act on its parent's. */
    _Atomic(pid_t) pending[SIGNAL_LIMIT];
} signal_hub;

static struct {
    _Atomic(pid_t) locked_by;
    oklo_link hubs;
    unsigned counts[SIGNAL_LIMIT];
    struct sigaction previous[SIGNAL_LIMIT];
} table = {.hubs = {&table.hubs, &table.hubs}};

/* ---- The table and the handler ---- */

/* A handler cannot use a mutex. This lock names its process, so one inherited by fork is free. */
static void lock(void) {
    pid_t self = getpid();
    while (atomic_exchange(&table.locked_by, self) == self)
        poll(NULL, 0, 1);
}

static void unlock(void) {
    atomic_store(&table.locked_by, 0);
}

/* Outside the handler, signals are blocked too: on this thread it would wait for ever. */
static void block_and_lock(sigset_t *mask) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, mask);
    lock();
}

static void unlock_and_unblock(const sigset_t *mask) {
    unlock();
    pthread_sigmask(SIG_SETMASK, mask, NULL);
}

static void handle(int number) {
    int saved_errno = errno;
    pid_t self = getpid();
    lock();
    OKLO_LIST_EACH (link, &table.hubs) {
        signal_hub *hub = OKLO_CONTAINER_OF(link, signal_hub, link);
        if (!hub->counts[number])
            continue;
        bool changed = atomic_exchange(&hub->pending[number], self) != self;
        if (changed && hub->owner == self)
            oklo_notifier_notify(hub->fds);
    }
    unlock();
    errno = saved_errno;
}

static int subscribe(signal_hub *hub, int number) {
    struct sigaction action = {.sa_handler = handle, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigset_t mask;
    block_and_lock(&mask);
    bool caught = table.counts[number] || sigaction(number, &action, &table.previous[number]) == 0;
    table.counts[number] += caught;
    hub->counts[number] += caught;
    unlock_and_unblock(&mask);
    return caught ? 0 : -EINVAL;
}

static void unsubscribe(signal_hub *hub, int number, unsigned count) {
    sigset_t mask;
    block_and_lock(&mask);
    hub->counts[number] -= count;
    if (!hub->counts[number])
        atomic_store(&hub->pending[number], 0);
    table.counts[number] -= count;
    if (!table.counts[number])
        sigaction(number, &table.previous[number], NULL);
    unlock_and_unblock(&mask);
}

/* ---- A loop's hub ---- */

static void call_watchers(signal_hub *hub, int number) {
    oklo_link snapshot;
    oklo_list_move(&snapshot, &hub->watchers);
    for (oklo_link *link; (link = oklo_list_pop(&snapshot));) {
        oklo_signal *watcher = OKLO_CONTAINER_OF(link, oklo_signal, link);
        oklo_list_append(&hub->watchers, link);
        if (watcher->number == number)
            watcher->callback(hub->loop, watcher, number);
    }
}

static void on_notified(oklo_loop *loop, oklo_watcher *watcher, unsigned ready) {
    (void)loop;
    (void)ready;
    signal_hub *hub = OKLO_CONTAINER_OF(watcher, signal_hub, notified);
    oklo_notifier_clear(hub->fds);
    for (int number = 1; number < SIGNAL_LIMIT; number++)
        if (hub->counts[number] && atomic_exchange(&hub->pending[number], 0) == hub->owner)
            call_watchers(hub, number);
}

static void close_notifier(signal_hub *hub) {
    oklo_watcher_stop(hub->loop, &hub->notified);
    oklo_notifier_close(hub->fds);
}

static int open_notifier(signal_hub *hub) {
    int error = oklo_notifier_open(hub->fds);
    if (error)
        return error;
    sigset_t mask;
    block_and_lock(&mask);
    hub->owner = getpid();
    unlock_and_unblock(&mask);
    error = oklo_watcher_start(hub->loop, &hub->notified, hub->fds[0],
                               OKLO_READABLE | OKLO_BACKGROUND, on_notified);
    if (error)
        close_notifier(hub);
    return error;
}

static void free_hub(oklo_resource *resource) {
    signal_hub *hub = OKLO_CONTAINER_OF(resource, signal_hub, resource);
    for (int number = 1; number < SIGNAL_LIMIT; number++)
        if (hub->counts[number])
            unsubscribe(hub, number, hub->counts[number]);
    sigset_t mask;
    block_and_lock(&mask);
    oklo_list_remove(&hub->link);
    unlock_and_unblock(&mask);
    close_notifier(hub);
    oklo_loop_free(hub->loop, hub);
}

static int renew_hub(oklo_resource *resource) {
    signal_hub *hub = OKLO_CONTAINER_OF(resource, signal_hub, resource);
    close_notifier(hub);
    int error = open_notifier(hub);
    if (!error)
        oklo_notifier_notify(hub->fds); /* For what has come since the fork. */
    return error;
}

static void *create_hub(oklo_loop *loop) {
    signal_hub *hub = oklo_loop_allocate(loop, sizeof *hub);
    if (!hub)
        return NULL;
    hub->loop = loop;
    hub->fds[0] = -1;
    oklo_list_init(&hub->watchers);
    sigset_t mask;
    block_and_lock(&mask);
    oklo_list_append(&table.hubs, &hub->link);
    unlock_and_unblock(&mask);
    return hub;
}

static const oklo_resource_type hub_type = {
    .create = create_hub, .free = free_hub, .after_fork = renew_hub};

/* ---- Watchers ---- */

int oklo_signal_start(oklo_loop *loop, oklo_signal *watcher, int number,
                      oklo_signal_callback *callback) {
    if (oklo_link_is_listed(&watcher->link))
        return -EALREADY;
    /* A fault recurs as soon as its handler returns, so the loop would never get to it. */
    bool is_fault = number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL;
    if (number <= 0 || number >= SIGNAL_LIMIT || is_fault || !callback)
        return -EINVAL;
    if (oklo_loop_is_closing(loop))
        return -ECANCELED;
    signal_hub *hub = oklo_resource_shared(loop, &hub_type);
    if (!hub)
        return -ENOMEM;
    int error = hub->notified.callback ? 0 : open_notifier(hub);
    if (!error)
        error = subscribe(hub, number);
    if (error)
        return error;
    watcher->callback = callback;
    watcher->number = number;
    oklo_list_append(&hub->watchers, &watcher->link);
    return 0;
}

void oklo_signal_stop(oklo_loop *loop, oklo_signal *watcher) {
    if (!oklo_link_is_listed(&watcher->link))
        return;
    oklo_list_remove(&watcher->link);
    unsubscribe(oklo_resource_shared(loop, &hub_type), watcher->number, 1);
}
