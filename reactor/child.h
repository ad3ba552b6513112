/* Child processes. Only children started here are reaped, and SIGCHLD is left alone.
 *
 * A child ends in exactly one on_exit, and is freed when that returns. Destroying the loop kills
 * the children that still run, with SIGKILL, and reaps them. */
#ifndef OKLO_REACTOR_CHILD_H
#define OKLO_REACTOR_CHILD_H

#include "loop.h"

#include <sys/types.h>

OKLO_BEGIN_DECLS

typedef struct oklo_child oklo_child;

typedef enum oklo_stdio_kind {
    OKLO_STDIO_INHERIT,
    OKLO_STDIO_NULL,
    OKLO_STDIO_FD, /* A copy of `fd`, which stays the caller's. */
    OKLO_STDIO_PIPE
} oklo_stdio_kind;

typedef struct oklo_stdio {
    oklo_stdio_kind kind;
    int fd;
} oklo_stdio;

/* All are zero after a success. */
typedef struct oklo_exit {
    /* -ECANCELED at teardown. -ECHILD if the status is lost, because the host ignores SIGCHLD, has
     * reaped the child itself, or is a child of fork. */
    int error;
    int signal; /* The signal that killed it, or 0. */
    int code;   /* What it gave to exit, or -1 with an error or a signal. */
} oklo_exit;

typedef void oklo_child_callback(oklo_child *child, oklo_exit status, void *context);

typedef struct oklo_child_options {
    /* Ends with NULL. A first one with no slash is looked up in this process's PATH. */
    const char *const *arguments;
    const char *const *environment; /* NAME=value, ending with NULL. Default: this process's. */
    const char *directory;          /* Default: this process's. -ENOTSUP on OpenBSD. */
    oklo_stdio stdio[3];            /* By descriptor: input, output, errors. */
    oklo_child_callback *on_exit;   /* Optional. */
    void *context;
} oklo_child_options;

/* Starts a program with no signal blocked or ignored. It keeps the loop alive until it exits. On
 * macOS it inherits only the standard three descriptors.
 * Errors: -ENOENT, -EACCES and the others of exec and chdir; -EINVAL without arguments, or for an
 * `fd` without OKLO_STDIO_FD; -EBADF, -EMFILE, -ENOMEM, -EAGAIN; -ECANCELED during teardown. */
int oklo_child_start(oklo_child **child, oklo_loop *loop, const oklo_child_options *options);

/* Gives the caller our non-blocking end of the pipe to the child's descriptor `number`, or -EBADF.
 * An end that is not taken is closed after on_exit. */
int oklo_child_take_pipe(oklo_child *child, int number);

/* Once the child has exited, another process may have this id: signal it by oklo_child_kill. */
pid_t oklo_child_pid(const oklo_child *child);

/* Sends a signal. Errors: -ESRCH once the child has exited, -EINVAL, -EPERM. */
int oklo_child_kill(oklo_child *child, int number);

OKLO_END_DECLS
#endif
