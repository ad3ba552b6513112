/* A child is waited for by its own id, so the host's children are never touched. Linux gives a
 * descriptor that is readable once it has exited. Without one, a timer asks. */
#include "../child.h"

#include "../resource_private.h"
#include "../support/platform_private.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_PAUSE (50 * OKLO_MILLISECOND)

enum { STDIO_COUNT = 3 };

extern char **environ; /* NOLINT(readability-redundant-declaration): only glibc declares it. */

struct oklo_child {
    oklo_resource resource;
    oklo_loop *loop;
    oklo_child_callback *on_exit;
    void *context;
    oklo_watcher watcher;
    oklo_timer timer;
    oklo_time pause;
    oklo_exit status;
    bool reaped;
    pid_t pid;
    int pidfd;
    int pipes[STDIO_COUNT];
};

/* ---- What differs between systems ---- */

#ifdef __linux__
#include <sys/syscall.h>
#endif

#ifdef SYS_pidfd_open
static int open_pidfd(pid_t pid) {
    return (int)syscall(SYS_pidfd_open, pid, 0);
}
#else
#define open_pidfd(pid) (-1)
#endif

#if defined __NetBSD__
#define add_chdir posix_spawn_file_actions_addchdir
#elif defined __OpenBSD__
#define add_chdir(actions, directory) ENOTSUP
#else
#define add_chdir posix_spawn_file_actions_addchdir_np
#endif

/* macOS sets close-on-exec in a second step, so a child would get what another thread has just
 * opened. There it gets only what is named. */
#ifdef POSIX_SPAWN_CLOEXEC_DEFAULT
#define CLOSE_THE_REST POSIX_SPAWN_CLOEXEC_DEFAULT
#define add_inherit(actions, fd)                                                                   \
    (fcntl(fd, F_GETFD) ? 0 : posix_spawn_file_actions_addinherit_np(actions, fd))
#else
#define CLOSE_THE_REST 0
#define add_inherit(actions, fd) 0
#endif

/* ---- Ending ---- */

static void close_all(const int *fds, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

static void free_child(oklo_resource *resource) {
    oklo_child *child = OKLO_CONTAINER_OF(resource, oklo_child, resource);
    oklo_watcher_stop(child->loop, &child->watcher);
    oklo_timer_stop(child->loop, &child->timer);
    oklo_resource_detach(resource);
    close_all(&child->pidfd, 1);
    close_all(child->pipes, STDIO_COUNT);
    oklo_loop_free(child->loop, child);
}

static bool reap(oklo_child *child, int flags) {
    if (child->reaped)
        return true;
    int status;
    pid_t pid;
    do
        pid = waitpid(child->pid, &status, flags);
    while (pid < 0 && errno == EINTR);
    if (pid == 0)
        return false;
    if (pid < 0)
        child->status = (oklo_exit){.error = -errno, .code = -1};
    else if (WIFEXITED(status))
        child->status = (oklo_exit){.code = WEXITSTATUS(status)};
    else
        child->status = (oklo_exit){.signal = WTERMSIG(status), .code = -1};
    child->reaped = true;
    return true;
}

static void finish(oklo_child *child) {
    if (child->on_exit)
        child->on_exit(child, child->status, child->context);
    free_child(&child->resource);
}

static void on_timer(oklo_loop *loop, oklo_timer *timer) {
    oklo_child *child = OKLO_CONTAINER_OF(timer, oklo_child, timer);
    if (reap(child, WNOHANG)) {
        finish(child);
        return;
    }
    child->pause = OKLO_MIN(2 * child->pause + OKLO_MILLISECOND, MAX_PAUSE);
    oklo_timer_start(loop, timer, child->pause, on_timer);
}

/* A debugger may hold the status back for a while, so the timer takes over from here. */
static void on_exited(oklo_loop *loop, oklo_watcher *watcher, unsigned ready) {
    (void)ready;
    oklo_watcher_stop(loop, watcher);
    on_timer(loop, &OKLO_CONTAINER_OF(watcher, oklo_child, watcher)->timer);
}

int oklo_child_kill(oklo_child *child, int number) {
    /* Only while it is our unreaped child is the id sure not to be another process's. */
    if (reap(child, WNOHANG))
        return -ESRCH;
    return kill(child->pid, number) < 0 ? -errno : 0;
}

static bool cancel_child(oklo_resource *resource) {
    oklo_child *child = OKLO_CONTAINER_OF(resource, oklo_child, resource);
    if (oklo_child_kill(child, SIGKILL) == 0)
        reap(child, 0);
    child->reaped = true;
    child->status = (oklo_exit){.error = -ECANCELED, .code = -1};
    finish(child);
    return true;
}

/* After a fork the child is the parent's, not this process's. The timer finds that, and says so. */
static int disown_child(oklo_resource *resource) {
    oklo_child *child = OKLO_CONTAINER_OF(resource, oklo_child, resource);
    oklo_timer_start(child->loop, &child->timer, 0, on_timer);
    return 0;
}

static const oklo_resource_type child_type = {
    .cancel = cancel_child, .free = free_child, .after_fork = disown_child};

/* ---- Starting ---- */

/* The child's descriptor is copied from above the standard three, so that putting one in place
 * cannot overwrite the source of the next. */
static int copy_above_stdio(int fd, int *copy) {
    *copy = fcntl(fd, F_DUPFD_CLOEXEC, STDIO_COUNT);
    return *copy < 0 ? -errno : 0;
}

static int open_pipe(int number, int *ours, int *theirs) {
    int ends[2];
    int error = oklo_pipe_open(ends);
    if (error)
        return error;
    bool is_input = number == STDIN_FILENO;
    *ours = ends[is_input];
    error = copy_above_stdio(ends[!is_input], theirs);
    close(ends[!is_input]);
    return error ? error : oklo_fd_set_nonblocking(*ours);
}

static int redirect(posix_spawn_file_actions_t *actions, int number, oklo_stdio stdio, int *ours,
                    int *theirs) {
    if (stdio.kind == OKLO_STDIO_INHERIT)
        return -add_inherit(actions, number);
    if (stdio.kind == OKLO_STDIO_NULL)
        return -posix_spawn_file_actions_addopen(actions, number, "/dev/null", O_RDWR, 0);
    int error = stdio.kind == OKLO_STDIO_PIPE ? open_pipe(number, ours, theirs)
                                              : copy_above_stdio(stdio.fd, theirs);
    return error ? error : -posix_spawn_file_actions_adddup2(actions, *theirs, number);
}

static int check_program(const char *path) {
    struct stat status;
    if (stat(path, &status) < 0 || faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) < 0)
        return -errno;
    return S_ISREG(status.st_mode) ? 0 : -EACCES;
}

/* posix_spawnp cannot be left to do this. On OpenBSD it succeeds for a missing program, and on
 * macOS it starts one whose path is relative to a new directory, and then fails. */
static int find_program(char path[PATH_MAX], const char *name, const char *directory) {
    char base[PATH_MAX] = "";
    if (directory && !realpath(directory, base))
        return -errno;
    const char *folders = strchr(name, '/') ? "" : getenv("PATH");
    int error = -ENOENT;
    for (const char *folder = folders ? folders : "/bin:/usr/bin"; *name; folder++) {
        int size = (int)strcspn(folder, ":");
        bool from_base = directory && *(size ? folder : name) != '/';
        int length = snprintf(path, PATH_MAX, "%s%s%.*s%s%s", from_base ? base : "",
                              from_base ? "/" : "", size, folder, size ? "/" : "", name);
        int found = length < PATH_MAX ? check_program(path) : -ENAMETOOLONG;
        error = !found || error != -EACCES ? found : error;
        folder += size;
        if (!found || !*folder)
            break;
    }
    return error;
}

static int spawn_with(oklo_child *child, const oklo_child_options *options,
                      const posix_spawn_file_actions_t *actions) {
    char path[PATH_MAX];
    posix_spawnattr_t attributes;
    int error = find_program(path, options->arguments[0], options->directory);
    if (!error)
        error = -posix_spawnattr_init(&attributes);
    if (error)
        return error;
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    sigdelset(&all, SIGKILL); /* Some systems refuse to reset these two. */
    sigdelset(&all, SIGSTOP);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | CLOSE_THE_REST);
    char *const *environment = options->environment ? (char *const *)options->environment : environ;
    error = posix_spawn(&child->pid, path, actions, &attributes, (char *const *)options->arguments,
                        environment);
    posix_spawnattr_destroy(&attributes);
    return -error;
}

static int spawn(oklo_child *child, const oklo_child_options *options) {
    posix_spawn_file_actions_t actions;
    int error = -posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    int theirs[STDIO_COUNT] = {-1, -1, -1};
    for (int i = 0; i < STDIO_COUNT && !error; i++)
        error = redirect(&actions, i, options->stdio[i], &child->pipes[i], &theirs[i]);
    if (!error && options->directory)
        error = -add_chdir(&actions, options->directory);
    if (!error)
        error = spawn_with(child, options, &actions);
    close_all(theirs, STDIO_COUNT);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* It cannot fail, since the program is running by now. */
static void watch(oklo_child *child) {
    child->pidfd = open_pidfd(child->pid);
    if (oklo_watcher_start(child->loop, &child->watcher, child->pidfd, OKLO_READABLE, on_exited))
        oklo_timer_start(child->loop, &child->timer, 0, on_timer);
}

/* A closed descriptor must be refused before one of our own takes its number. */
static int check(const oklo_child_options *options) {
    for (int i = 0; i < STDIO_COUNT; i++) {
        oklo_stdio stdio = options->stdio[i];
        if (stdio.kind == OKLO_STDIO_FD && fcntl(stdio.fd, F_GETFD) < 0)
            return -EBADF;
        if ((unsigned)stdio.kind > OKLO_STDIO_PIPE || (stdio.kind != OKLO_STDIO_FD && stdio.fd > 0))
            return -EINVAL;
    }
    return options->arguments && options->arguments[0] ? 0 : -EINVAL;
}

int oklo_child_start(oklo_child **result, oklo_loop *loop, const oklo_child_options *options) {
    *result = NULL;
    int error = oklo_loop_is_closing(loop) ? -ECANCELED : check(options);
    if (error)
        return error;
    oklo_child *child = oklo_loop_allocate(loop, sizeof *child);
    if (!child)
        return -ENOMEM;
    *child = (oklo_child){.loop = loop,
                          .on_exit = options->on_exit,
                          .context = options->context,
                          .pidfd = -1,
                          .pipes = {-1, -1, -1}};
    error = spawn(child, options);
    if (error) {
        free_child(&child->resource);
        return error;
    }
    oklo_resource_attach(loop, &child->resource, &child_type);
    watch(child);
    *result = child;
    return 0;
}

int oklo_child_take_pipe(oklo_child *child, int number) {
    if (number < 0 || number >= STDIO_COUNT || child->pipes[number] < 0)
        return -EBADF;
    int fd = child->pipes[number];
    child->pipes[number] = -1;
    return fd;
}

pid_t oklo_child_pid(const oklo_child *child) {
    return child->pid;
}
