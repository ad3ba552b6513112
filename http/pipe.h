/* A pipe carries a streamed body from one writer to one reader. It holds no bytes: each piece goes
 * straight to the reader, and the writer waits whenever the reader is full.
 *
 * The reader's callbacks run inside the writer's calls, or from the loop. The writer's run only
 * from the loop. The pipe is freed once both have let go, and teardown fails it with -ECANCELED. */
#ifndef OKLO_HTTP_PIPE_H
#define OKLO_HTTP_PIPE_H

#include "../reactor/loop.h"
#include "field.h"

OKLO_BEGIN_DECLS

typedef struct oklo_http_pipe oklo_http_pipe;

/* ---- Writing ---- */

/* With no error, the reader wants more. An error is the last call, and the writer must then forget
 * the pipe: it is -EPIPE if the reader has closed it. */
typedef void oklo_http_pipe_callback(oklo_http_pipe *pipe, int error, void *context);

/* The writer waits for the first `on_ready`. Errors: -ENOMEM, -ECANCELED during teardown. */
int oklo_http_pipe_create(oklo_http_pipe **pipe, oklo_loop *loop, oklo_http_pipe_callback *on_ready,
                          void *context);

/* Returns whether to go on. If not, a write before the next `on_ready` fails the pipe with
 * -ENOBUFS. */
bool oklo_http_pipe_write(oklo_http_pipe *pipe, oklo_slice piece);

/* Ends the body, at any time, and lets go. An error means that it is cut short. `trailers` may be
 * NULL; like a write, any that come before there is a reader fail the pipe with -ENOBUFS. A NULL
 * pipe is ignored. */
void oklo_http_pipe_end(oklo_http_pipe *pipe, int error, const oklo_http_fields *trailers);

/* ---- Reading ---- */

typedef struct oklo_http_reader {
    /* Takes the piece, and returns 0 for more, -EAGAIN for no more until oklo_http_pipe_resume, or
     * another error to fail the pipe. It must not close the pipe. */
    int (*on_piece)(oklo_slice piece, void *context);
    /* The last call, which comes even to a full reader. It must then forget the pipe. */
    void (*on_end)(int error, oklo_http_fields trailers, void *context);
} oklo_http_reader;

/* Starts the flow. `reader` is borrowed until the end. */
void oklo_http_pipe_read(oklo_http_pipe *pipe, const oklo_http_reader *reader, void *context);

/* Harmless if the reader was not full. */
void oklo_http_pipe_resume(oklo_http_pipe *pipe);

/* Lets go before the end, with no further callback. NULL is ignored. */
void oklo_http_pipe_close(oklo_http_pipe *pipe);

OKLO_END_DECLS
#endif
