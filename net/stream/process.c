/* The streams are opened first, so that nothing can fail once the program runs. They get their
 * handlers last, so that a failure calls nobody. */
#include "../process.h"

#include "../../reactor/support/platform_private.h"
#include "stream_state_private.h"

#include <fcntl.h>
#include <unistd.h>

static int open_stream(oklo_stream **stream, oklo_loop *loop, bool is_input, oklo_stdio *stdio) {
    int ends[2];
    int error = oklo_pipe_open(ends);
    if (error)
        return error;
    oklo_fd_set_nonblocking(ends[is_input]);
    /* On FreeBSD and OpenBSD, both ends of a pipe claim to work both ways. */
    int access = is_input ? O_WRONLY : O_RDONLY;
    error =
        oklo_stream_open_for(stream, loop, ends[is_input], access, &oklo_stream_no_handler, NULL);
    if (error) {
        close(ends[0]);
        close(ends[1]);
        return error;
    }
    (*stream)->no_default_timeouts = true;
    *stdio = (oklo_stdio){OKLO_STDIO_FD, ends[!is_input]};
    return 0;
}

int oklo_process_start(oklo_process *process, oklo_loop *loop, const oklo_child_options *options,
                       const oklo_stream_handler *const handlers[3]) {
    oklo_child_options piped = *options;
    oklo_process made = {0};
    int error = 0;
    for (int i = STDIN_FILENO; i <= STDERR_FILENO && !error; i++)
        if (handlers[i])
            error = open_stream(&made.streams[i], loop, i == STDIN_FILENO, &piped.stdio[i]);
    if (!error)
        error = oklo_child_start(&made.child, loop, &piped);

    for (int i = STDIN_FILENO; i <= STDERR_FILENO; i++) {
        if (!made.streams[i])
            continue;
        close(piped.stdio[i].fd);
        if (error)
            oklo_stream_abort(made.streams[i], error);
        else
            oklo_stream_set_handler(made.streams[i], handlers[i], options->context);
    }
    *process = error ? (oklo_process){0} : made;
    return error;
}
