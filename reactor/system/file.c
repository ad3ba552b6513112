/* A file is a queue of requests and one job, which does the first of them. */
#include "../file.h"

#include "../resource_private.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { MAX_TRANSFER = 1 << 30 }; /* macOS refuses more than INT_MAX. */

struct oklo_file {
    oklo_resource resource;
    oklo_loop *loop;
    oklo_file_options options;
    oklo_link requests; /* Those that wait behind the current one. */
    size_t request_count;
    bool closing;
    oklo_task refusal; /* Fails the current request, later, if its job could not start. */
    oklo_job job;

    /* The worker's while the job is under way. */
    oklo_file_request *current;
    int fd, result;
    int failure; /* The error that every later request gets. */
    char path[];
};

/* ---- On a worker ---- */

static int or_errno(int result) {
    return result < 0 ? -errno : 0;
}

static int perform_open(oklo_file *file, oklo_file_request *request) {
    (void)request;
    /* Without O_NONBLOCK, a FIFO would hold the worker for ever. */
    int flags = file->options.flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    file->fd = open(file->path, flags, file->options.mode);
    return or_errno(file->fd);
}

static ssize_t transfer_some(int fd, const oklo_file_request *request, bool writing) {
    char *data = (char *)request->data + request->count;
    size_t size = OKLO_MIN(request->size - request->count, MAX_TRANSFER);
    if (request->offset == OKLO_FILE_NEXT)
        return writing ? write(fd, data, size) : read(fd, data, size);
    off_t offset = (off_t)(request->offset + request->count);
    return writing ? pwrite(fd, data, size, offset) : pread(fd, data, size, offset);
}

static int transfer(int fd, oklo_file_request *request, bool writing) {
    while (request->count < request->size) {
        ssize_t count = transfer_some(fd, request, writing);
        if (count == 0)
            return writing ? -EIO : 0;
        if (count > 0)
            request->count += (size_t)count;
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}

static int perform_read(oklo_file *file, oklo_file_request *request) {
    return transfer(file->fd, request, false);
}

static int perform_write(oklo_file *file, oklo_file_request *request) {
    return transfer(file->fd, request, true);
}

static int perform_stat(oklo_file *file, oklo_file_request *request) {
    return or_errno(request->get_status(file->fd, request->data));
}

#ifdef F_FULLFSYNC /* On macOS, fsync stops at the drive's cache. */
#define SYNC(fd) (fcntl(fd, F_FULLFSYNC) < 0 ? fsync(fd) : 0)
#else
#define SYNC(fd) fsync(fd)
#endif

static int perform_sync(oklo_file *file, oklo_file_request *request) {
    (void)request;
    return or_errno(SYNC(file->fd));
}

static int perform_close(oklo_file *file, oklo_file_request *request) {
    (void)request;
    int fd = file->fd;
    file->fd = -1;
    return fd < 0 ? 0 : or_errno(close(fd));
}

static void work(oklo_job *job) {
    oklo_file *file = OKLO_CONTAINER_OF(job, oklo_file, job);
    oklo_file_request *request = file->current;
    bool skip = file->failure && request->perform != perform_close;
    file->result = skip ? 0 : request->perform(file, request);
}

/* ---- On the loop ---- */

static void free_file(oklo_resource *resource) {
    oklo_file *file = OKLO_CONTAINER_OF(resource, oklo_file, resource);
    perform_close(file, NULL);
    oklo_resource_detach(resource);
    oklo_loop_free(file->loop, file);
}

static void advance(oklo_file *file);

static void complete(oklo_file *file, int error) {
    oklo_file_request *request = file->current;
    error = OKLO_OR_DEFAULT(file->failure, error);
    if (request->perform != perform_read && request->perform != perform_stat)
        file->failure = error;
    file->current = request->pending = NULL;
    file->request_count--;
    if (request->perform == perform_close)
        free_file(&file->resource);
    else
        advance(file); /* First, or the callback could fill the pool's queue ahead of it. */
    request->callback(request, error);
}

static void on_done(oklo_loop *loop, oklo_job *job, int error) {
    (void)loop;
    oklo_file *file = OKLO_CONTAINER_OF(job, oklo_file, job);
    complete(file, error ? error : file->result);
}

static void on_refusal(oklo_loop *loop, oklo_task *task) {
    (void)loop;
    oklo_file *file = OKLO_CONTAINER_OF(task, oklo_file, refusal);
    complete(file, file->result);
}

static void advance(oklo_file *file) {
    if (file->current || oklo_list_is_empty(&file->requests))
        return;
    file->current = OKLO_CONTAINER_OF(oklo_list_pop(&file->requests), oklo_file_request, link);
    int error = oklo_job_start(file->options.workers, &file->job, work, on_done);
    if (error) {
        file->result = error;
        oklo_task_defer(file->loop, &file->refusal, on_refusal);
    }
}

static int check(const oklo_loop *loop, const oklo_file_request *request,
                 oklo_file_callback *callback) {
    if (oklo_loop_is_closing(loop))
        return -ECANCELED;
    if (request->pending == request)
        return -EALREADY;
    return callback ? 0 : -EINVAL;
}

static int submit(oklo_file *file, oklo_file_request *request, oklo_file_request model) {
    int error = file->closing ? -EBADF : check(file->loop, request, model.callback);
    if (error)
        return error;
    if (file->request_count >= file->options.max_requests && model.perform != perform_close)
        return OKLO_EQUEUE_FULL;
    *request = model;
    request->pending = request;
    file->closing = model.perform == perform_close;
    oklo_list_append(&file->requests, &request->link);
    file->request_count++;
    advance(file);
    return 0;
}

static int submit_transfer(oklo_file *file, oklo_file_request *request, oklo_file_request model,
                           const void *data, size_t size, uint64_t offset) {
    model.data = (void *)data;
    model.size = size;
    model.offset = offset;
    return submit(file, request, model);
}

#define REQUEST(function) ((oklo_file_request){.perform = (function), .callback = callback})

int oklo_file_read(oklo_file *file, oklo_file_request *request, void *data, size_t size,
                   uint64_t offset, oklo_file_callback *callback) {
    return submit_transfer(file, request, REQUEST(perform_read), data, size, offset);
}

int oklo_file_write(oklo_file *file, oklo_file_request *request, const void *data, size_t size,
                    uint64_t offset, oklo_file_callback *callback) {
    if (offset != OKLO_FILE_NEXT && (file->options.flags & O_APPEND))
        return -EINVAL; /* Linux would append it. */
    return submit_transfer(file, request, REQUEST(perform_write), data, size, offset);
}

int oklo_file_stat_with(oklo_file *file, oklo_file_request *request, struct stat *status,
                        int (*get_status)(int fd, struct stat *status),
                        oklo_file_callback *callback) {
    oklo_file_request model = {
        .perform = perform_stat, .callback = callback, .get_status = get_status, .data = status};
    return submit(file, request, model);
}

int oklo_file_sync(oklo_file *file, oklo_file_request *request, oklo_file_callback *callback) {
    return submit(file, request, REQUEST(perform_sync));
}

int oklo_file_close(oklo_file *file, oklo_file_request *request, oklo_file_callback *callback) {
    return submit(file, request, REQUEST(perform_close));
}

/* The pool ends the job. Each request behind it is then refused, and tasks no longer run. */
static bool cancel_file(oklo_resource *resource) {
    oklo_file *file = OKLO_CONTAINER_OF(resource, oklo_file, resource);
    if (!oklo_link_is_listed(&file->refusal.link))
        return false;
    oklo_task_stop(&file->refusal);
    complete(file, -ECANCELED);
    return true;
}

/* Requests that were waiting at the fork are the parent's to do, so here they fail. */
static int after_fork(oklo_resource *resource) {
    oklo_file *file = OKLO_CONTAINER_OF(resource, oklo_file, resource);
    if (file->current)
        file->failure = -ECANCELED;
    return 0;
}

static const oklo_resource_type file_type = {
    .cancel = cancel_file, .free = free_file, .after_fork = after_fork};

int oklo_file_open(oklo_file **result, oklo_loop *loop, oklo_file_request *request,
                   const char *path, const oklo_file_options *options,
                   oklo_file_callback *callback) {
    oklo_file_options given = options ? *options : (oklo_file_options){0};
    given.mode = OKLO_OR_DEFAULT(given.mode, 0666);
    given.max_requests = OKLO_OR_DEFAULT(given.max_requests, 4096);
    *result = NULL;
    bool only_reads = (given.flags & O_ACCMODE) == O_RDONLY;
    int error = only_reads && (given.flags & O_TRUNC) ? -EINVAL : check(loop, request, callback);
    if (error)
        return error;
    size_t size = strlen(path) + 1;
    error = given.workers ? 0 : oklo_workers_default(&given.workers, loop);
    oklo_file *file = error ? NULL : oklo_loop_allocate(loop, sizeof *file + size);
    if (!file)
        return -ENOMEM;
    file->loop = loop;
    file->options = given;
    file->fd = -1;
    memcpy(file->path, path, size);
    oklo_list_init(&file->requests);
    oklo_resource_attach(loop, &file->resource, &file_type);
    *result = file;
    return submit(file, request, REQUEST(perform_open));
}
