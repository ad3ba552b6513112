#include "../pipe.h"

#include "../../reactor/resource_private.h"

struct oklo_http_pipe {
    oklo_resource resource;
    oklo_loop *loop;
    oklo_task task;
    oklo_http_pipe_callback *on_ready; /* NULL once the writer has detached. */
    const oklo_http_reader *reader;    /* NULL before the reading, and after. */
    void *writer_context, *reader_context;
    int error;
    bool flowing, over;
    bool reader_gone;
    bool in_callback; /* The last callbacks are running, so freeing must wait. */
};

static void free_pipe(oklo_resource *resource) {
    oklo_http_pipe *pipe = OKLO_CONTAINER_OF(resource, oklo_http_pipe, resource);
    oklo_task_stop(&pipe->task);
    oklo_resource_detach(resource);
    oklo_loop_free(pipe->loop, pipe);
}

/* The first outcome stands. */
static void stop(oklo_http_pipe *pipe, int error) {
    if (!pipe->over)
        pipe->error = error;
    pipe->over = true;
    pipe->flowing = false;
}

/* Tells whoever is still there that it is over. */
static void conclude(oklo_http_pipe *pipe, const oklo_http_fields *trailers) {
    oklo_http_pipe_callback *on_ready = pipe->on_ready;
    pipe->on_ready = NULL;
    pipe->in_callback = true;
    if (on_ready)
        on_ready(pipe, pipe->error, pipe->writer_context);
    const oklo_http_reader *reader = pipe->reader;
    pipe->reader = NULL;
    if (reader) {
        pipe->reader_gone = true;
        reader->on_end(pipe->error, trailers ? *trailers : (oklo_http_fields){0},
                       pipe->reader_context);
    }
    pipe->in_callback = false;
    if (pipe->reader_gone)
        free_pipe(&pipe->resource);
}

static void on_task(oklo_loop *loop, oklo_task *task) {
    (void)loop;
    oklo_http_pipe *pipe = OKLO_CONTAINER_OF(task, oklo_http_pipe, task);
    pipe->flowing = !pipe->over;
    if (pipe->over)
        conclude(pipe, NULL);
    else
        pipe->on_ready(pipe, 0, pipe->writer_context);
}

static bool cancel_pipe(oklo_resource *resource) {
    oklo_http_pipe *pipe = OKLO_CONTAINER_OF(resource, oklo_http_pipe, resource);
    bool anyone = pipe->on_ready || pipe->reader;
    stop(pipe, -ECANCELED);
    conclude(pipe, NULL);
    return anyone;
}

/* ---- Writing ---- */

int oklo_http_pipe_create(oklo_http_pipe **pipe, oklo_loop *loop, oklo_http_pipe_callback *on_ready,
                          void *context) {
    static const oklo_resource_type type = {.cancel = cancel_pipe, .free = free_pipe};
    *pipe = NULL;
    if (oklo_loop_is_closing(loop))
        return -ECANCELED;
    *pipe = oklo_loop_reallocate(loop, NULL, sizeof **pipe);
    if (!*pipe)
        return -ENOMEM;
    **pipe = (oklo_http_pipe){.loop = loop, .on_ready = on_ready, .writer_context = context};
    oklo_resource_attach(loop, &(*pipe)->resource, &type);
    return 0;
}

bool oklo_http_pipe_write(oklo_http_pipe *pipe, oklo_slice piece) {
    int error = pipe->flowing ? pipe->reader->on_piece(piece, pipe->reader_context) : -ENOBUFS;
    pipe->flowing = !error;
    if (error && error != -EAGAIN) {
        stop(pipe, error);
        oklo_task_defer(pipe->loop, &pipe->task, on_task);
    }
    return pipe->flowing;
}

void oklo_http_pipe_end(oklo_http_pipe *pipe, int error, const oklo_http_fields *trailers) {
    if (!pipe)
        return;
    bool loses_trailers = trailers && trailers->count && !pipe->reader;
    pipe->on_ready = NULL;
    stop(pipe, !error && loses_trailers ? -ENOBUFS : error);
    conclude(pipe, trailers);
}

/* ---- Reading ---- */

void oklo_http_pipe_read(oklo_http_pipe *pipe, const oklo_http_reader *reader, void *context) {
    pipe->reader = reader;
    pipe->reader_context = context;
    oklo_http_pipe_resume(pipe);
}

void oklo_http_pipe_resume(oklo_http_pipe *pipe) {
    if (!pipe->flowing)
        oklo_task_defer(pipe->loop, &pipe->task, on_task);
}

void oklo_http_pipe_close(oklo_http_pipe *pipe) {
    if (!pipe)
        return;
    pipe->reader = NULL;
    pipe->reader_gone = true;
    stop(pipe, -EPIPE);
    if (pipe->on_ready)
        oklo_task_defer(pipe->loop, &pipe->task, on_task);
    else if (!pipe->in_callback)
        free_pipe(&pipe->resource);
}
