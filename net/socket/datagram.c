#include "../datagram.h"

#include "../../reactor/resource_private.h"
#include "../text/text_private.h"
#include "socket_private.h"

#include <unistd.h>

enum { MESSAGES_PER_TURN = 32 }; /* Each way. Then others get their turn, however fast the peer. */

#define SEND_RETRY OKLO_MILLISECOND

typedef struct queued_message {
    oklo_link link;
    oklo_address to; /* Of size 0 for the peer. */
    size_t size;
    char data[];
} queued_message;

struct oklo_datagram {
    oklo_resource resource;
    oklo_loop *loop;
    oklo_datagram_options options;
    oklo_address address;
    oklo_watcher watcher;
    /* Sending is retried by time, not on readiness: a socket can be writable while its interface
     * (on BSD) or the Unix socket that it sends to (on Linux) has no room, and would spin. */
    oklo_timer retry;
    oklo_link output;
    size_t output_size;
    int loss; /* Why a message that waited was not sent, until someone has been told. */
    bool paused, drain_pending;
    bool in_callback, destroyed;
    char input[];
};

static void leave_callbacks(oklo_datagram *datagram) {
    datagram->in_callback = false;
    if (datagram->destroyed)
        oklo_loop_free(datagram->loop, datagram);
}

static void report(oklo_datagram *datagram, int error) {
    if (error && datagram->options.on_error)
        datagram->options.on_error(datagram, error, datagram->options.context);
}

/* Without on_error, the loss is kept for oklo_datagram_destroy to return. */
static void report_loss(oklo_datagram *datagram, int error) {
    error = OKLO_OR_DEFAULT(error, datagram->loss);
    datagram->loss = datagram->options.on_error ? 0 : error;
    report(datagram, error);
}

/* ---- Receiving ---- */

static int receive(oklo_datagram *datagram) {
    oklo_datagram_message message = {.data = datagram->input};
    struct iovec part = {datagram->input, datagram->options.max_size};
    struct msghdr header = {.msg_name = &message.from.as,
                            .msg_namelen = sizeof message.from.as,
                            .msg_iov = &part,
                            .msg_iovlen = 1};
    ssize_t size = recvmsg(datagram->watcher.fd, &header, 0);
    if (size < 0)
        return -errno;
    message.size = (size_t)size;
    message.truncated = (header.msg_flags & MSG_TRUNC) != 0;
    message.from.size = header.msg_namelen;
    datagram->options.on_message(datagram, &message, datagram->options.context);
    return 0;
}

static void on_readable(oklo_loop *loop, oklo_watcher *watcher, unsigned ready) {
    (void)loop, (void)ready;
    oklo_datagram *datagram = OKLO_CONTAINER_OF(watcher, oklo_datagram, watcher);
    int error = 0;
    datagram->in_callback = true;
    for (int i = 0; i < MESSAGES_PER_TURN && !error && !datagram->paused && !datagram->destroyed;
         i++)
        error = receive(datagram);
    if (error != -EAGAIN && error != -EINTR)
        report(datagram, error);
    leave_callbacks(datagram);
}

static int set_paused(oklo_datagram *datagram, bool paused) {
    unsigned events = datagram->options.on_message && !paused ? OKLO_READABLE : 0;
    int error = oklo_watcher_change(datagram->loop, &datagram->watcher, events);
    if (!error)
        datagram->paused = paused;
    return error;
}

int oklo_datagram_pause(oklo_datagram *datagram) {
    return set_paused(datagram, true);
}

int oklo_datagram_resume(oklo_datagram *datagram) {
    return set_paused(datagram, false);
}

/* ---- Sending ---- */

/* -EAGAIN if there is no room. */
static int send_now(oklo_datagram *datagram, const void *data, size_t size,
                    const oklo_address *to) {
    const struct sockaddr *name = to && to->size ? &to->as.any : NULL;
    if (sendto(datagram->watcher.fd, data, size, MSG_NOSIGNAL, name, name ? to->size : 0) >= 0)
        return 0;
    return errno == ENOBUFS || errno == EINTR ? -EAGAIN : -errno;
}

static void drop_first(oklo_datagram *datagram) {
    queued_message *message =
        OKLO_CONTAINER_OF(oklo_list_pop(&datagram->output), queued_message, link);
    datagram->output_size -= sizeof *message + message->size;
    oklo_loop_free(datagram->loop, message);
}

static void on_retry(oklo_loop *loop, oklo_timer *timer) {
    oklo_datagram *datagram = OKLO_CONTAINER_OF(timer, oklo_datagram, retry);
    int error = 0;
    datagram->in_callback = true;
    report_loss(datagram, 0); /* A fork may have left a loss to report. */
    for (int i = 0; i < MESSAGES_PER_TURN && datagram->output_size; i++) {
        queued_message *first = OKLO_LIST_FIRST(&datagram->output, queued_message, link);
        error = send_now(datagram, first->data, first->size, &first->to);
        if (error == -EAGAIN)
            break;
        drop_first(datagram);
        report_loss(datagram, error);
    }
    if (datagram->output_size) {
        oklo_timer_start_at(loop, timer, oklo_loop_now(loop) + (error == -EAGAIN ? SEND_RETRY : 0),
                            on_retry);
    } else if (datagram->drain_pending && !datagram->destroyed) {
        datagram->drain_pending = false;
        if (datagram->options.on_drain)
            datagram->options.on_drain(datagram, datagram->options.context);
    }
    leave_callbacks(datagram);
}

/* Sends what the kernel will take now, and drops the rest. Returns the first failure. */
static int flush(oklo_datagram *datagram) {
    int error = 0;
    for (; datagram->output_size; drop_first(datagram)) {
        queued_message *first = OKLO_LIST_FIRST(&datagram->output, queued_message, link);
        if (!error)
            error = send_now(datagram, first->data, first->size, &first->to);
    }
    return error == -EAGAIN ? -ECANCELED : error;
}

int oklo_datagram_send(oklo_datagram *datagram, const void *data, size_t size,
                       const oklo_address *to) {
    int error = datagram->output_size ? -EAGAIN : send_now(datagram, data, size, to);
    if (error != -EAGAIN)
        return error;
    if (oklo_loop_is_closing(datagram->loop))
        return -ECANCELED;
    if (!oklo_timer_is_running(&datagram->retry))
        oklo_timer_start(datagram->loop, &datagram->retry, SEND_RETRY, on_retry);
    size_t room = datagram->options.output_limit - datagram->output_size;
    if (size > room || sizeof(queued_message) > room - size) {
        datagram->drain_pending = true;
        return -ENOBUFS;
    }
    queued_message *message = oklo_loop_reallocate(datagram->loop, NULL, sizeof *message + size);
    if (!message)
        return -ENOMEM;
    *message = (queued_message){.to = to ? *to : (oklo_address){0}, .size = size};
    oklo_put(message->data, data, size);
    oklo_list_append(&datagram->output, &message->link);
    datagram->output_size += sizeof *message + size;
    return 0;
}

/* ---- Beginning and end ---- */

static int make_socket(const oklo_datagram_options *options) {
    oklo_address loopback;
    oklo_address_parse(&loopback, "127.0.0.1", 0);
    const oklo_address *peer = options->peer;
    const oklo_address *local = options->local || peer ? options->local : &loopback;
    int fd = oklo_socket_open(local ? local : peer, SOCK_DGRAM, &options->socket_hook);
    if (fd < 0)
        return fd;
    if ((local && bind(fd, &local->as.any, local->size) < 0) ||
        (peer && connect(fd, &peer->as.any, peer->size) < 0)) {
        int error = -errno;
        close(fd);
        return error;
    }
    return fd;
}

static int start(oklo_datagram *datagram) {
    const oklo_datagram_options *options = &datagram->options;
    int fd = options->adopt ? oklo_socket_adopt(options->fd, SOCK_DGRAM) : make_socket(options);
    if (fd < 0)
        return fd;
    unsigned events = options->on_message ? OKLO_READABLE : 0;
    int error = oklo_watcher_start(datagram->loop, &datagram->watcher, fd, events, on_readable);
    if (!error)
        oklo_address_of_socket(&datagram->address, fd);
    else if (!options->adopt)
        close(fd);
    return error;
}

static bool cancel_datagram(oklo_resource *resource) {
    oklo_datagram *datagram = OKLO_CONTAINER_OF(resource, oklo_datagram, resource);
    int error = flush(datagram);
    bool calls = (error || datagram->loss) && datagram->options.on_error;
    datagram->in_callback = true;
    report_loss(datagram, error);
    leave_callbacks(datagram);
    return calls;
}

/* What waits is the parent's to send. */
static int after_fork(oklo_resource *resource) {
    oklo_datagram *datagram = OKLO_CONTAINER_OF(resource, oklo_datagram, resource);
    for (; datagram->output_size; drop_first(datagram))
        datagram->loss = -ECANCELED;
    return 0;
}

static void free_datagram(oklo_resource *resource) {
    oklo_datagram_destroy(OKLO_CONTAINER_OF(resource, oklo_datagram, resource));
}

static const oklo_resource_type datagram_type = {
    .cancel = cancel_datagram, .free = free_datagram, .after_fork = after_fork};

int oklo_datagram_create(oklo_datagram **result, oklo_loop *loop,
                         const oklo_datagram_options *options) {
    oklo_datagram_options given = options ? *options : (oklo_datagram_options){0};
    given.max_size = OKLO_MIN(OKLO_OR_DEFAULT(given.max_size, 64 * 1024), INT32_MAX);
    given.output_limit = OKLO_OR_DEFAULT(given.output_limit, 1024 * 1024);
    *result = NULL;
    if (oklo_loop_is_closing(loop))
        return -ECANCELED;
    if (given.adopt ? given.local || given.peer || given.socket_hook.configure : given.fd)
        return -EINVAL;
    size_t input_size = given.on_message ? given.max_size : 0;
    oklo_datagram *datagram = oklo_loop_reallocate(loop, NULL, sizeof *datagram + input_size);
    if (!datagram)
        return -ENOMEM;
    *datagram = (oklo_datagram){.loop = loop, .options = given};
    oklo_list_init(&datagram->output);
    int error = start(datagram);
    if (error) {
        oklo_loop_free(loop, datagram);
        return error;
    }
    oklo_resource_attach(loop, &datagram->resource, &datagram_type);
    *result = datagram;
    return 0;
}

int oklo_datagram_destroy(oklo_datagram *datagram) {
    if (!datagram)
        return 0;
    int error = flush(datagram);
    error = OKLO_OR_DEFAULT(datagram->loss, error);
    oklo_resource_detach(&datagram->resource);
    oklo_timer_stop(datagram->loop, &datagram->retry);
    oklo_watcher_stop(datagram->loop, &datagram->watcher);
    close(datagram->watcher.fd);
    datagram->destroyed = true;
    if (!datagram->in_callback)
        oklo_loop_free(datagram->loop, datagram);
    return error;
}

const oklo_address *oklo_datagram_address(const oklo_datagram *datagram) {
    return &datagram->address;
}

int oklo_datagram_fd(const oklo_datagram *datagram) {
    return datagram->watcher.fd;
}
