/* What macOS and the BSDs do where Linux does otherwise. The linker puts each function here in
 * front of libc's, and a habit holds while $OKLO_HABITS has its name:
 *
 *   full-unix-refuses    all      A Unix listener with a full queue gives ECONNREFUSED.
 *   full-queue-resets    FreeBSD  Connections past the accept queue are reset.
 *   accept-drops         macOS    An accept that finds no descriptor drops a connection.
 *   ipv6-only-default    BSDs     An IPv6 socket takes no IPv4 unless it is told to.
 *   ipv6-only-always     OpenBSD  Nor can it be told to.
 *   no-buffers           all      Sends fail with ENOBUFS, though the socket is writable.
 *   wrong-protocol       macOS    A send to a peer that has gone gives EPROTOTYPE.
 *   not-connected        all      Or ENOTCONN.
 *   no-output-count      macOS, OpenBSD  A socket refuses TIOCOUTQ.
 *   settable-low-water   all      SO_SNDLOWAT says how much room makes a socket writable.
 *   lookup-hides-cause   FreeBSD  Out of descriptors, getaddrinfo gives EAI_NONAME and no errno.
 *   shared-strerror      BSDs     strerror has one buffer.
 *   spawn-hides-failure  OpenBSD  A program that cannot start is a child that exits with 127.
 *   spawn-looks-again    macOS    Having started a program, it fails if the parent cannot see it.
 *   folder-reads         NetBSD   read gives a folder's entries.
 *   socket-unsupported   all      Opening a socket's file gives EOPNOTSUPP.
 *   poll-needs-events    macOS    poll ignores an entry that asks for no event.
 *   devices-refused      macOS    kqueue and poll refuse a terminal.
 *   fifo-end-hidden      macOS    They do not report the end of a named FIFO.
 */
#include "habits.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* glibc has other names for some of them where offsets and times are widened. */
#ifdef __USE_FILE_OFFSET64
#define openat openat64
#endif
#if defined __USE_TIME_BITS64 && __TIMESIZE == 32
#define setsockopt __setsockopt64
#define sendmsg __sendmsg64
#define ioctl __ioctl_time64
#endif

/* NOLINTNEXTLINE(bugprone-macro-parentheses): strings are joined only without them. */
#define SYMBOL(prefix, name) __asm__(prefix #name)

/* Begins the function that stands in front of `name`, and declares real_name. */
#define WRAP(type, name, ...)                                                                      \
    type real_##name(__VA_ARGS__) SYMBOL("__real_", name);                                         \
    type wrap_##name(__VA_ARGS__) SYMBOL("__wrap_", name);                                         \
    type wrap_##name(__VA_ARGS__)

enum { FREEBSD_QUEUE = 193, PIPE_FILE_SYSTEM = 0x50495045 };

static bool has(const char *habit) {
    const char *habits = getenv("OKLO_HABITS");
    return habits && strstr(habits, habit);
}

static int fail(int error) {
    errno = error;
    return -1;
}

static bool is_kind(int fd, mode_t kind) {
    struct stat status;
    return fstat(fd, &status) == 0 && (status.st_mode & S_IFMT) == kind;
}

/* ---- Connecting and accepting ---- */

/* Right only for a process that connects to itself. */
static atomic_int unaccepted;

WRAP(int, connect, int fd, const struct sockaddr *address, socklen_t size) {
    if (has("full-queue-resets") && ++unaccepted > FREEBSD_QUEUE) {
        unaccepted--;
        return fail(ECONNRESET);
    }
    int result = real_connect(fd, address, size);
    return result < 0 && errno == EAGAIN && has("full-unix-refuses") ? fail(ECONNREFUSED) : result;
}

WRAP(int, accept4, int listener, struct sockaddr *address, socklen_t *size, int flags) {
    int fd = real_accept4(listener, address, size, flags);
    unaccepted -= fd >= 0 && has("full-queue-resets");
    struct rlimit limit;
    if (fd >= 0 || errno != EMFILE || !has("accept-drops") || getrlimit(RLIMIT_NOFILE, &limit))
        return fd;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    fd = real_accept4(listener, NULL, NULL, 0);
    setrlimit(RLIMIT_NOFILE, &limit);
    return fd < 0 ? fd : (close(fd), fail(EMFILE));
}

WRAP(int, accept, int listener, struct sockaddr *address, socklen_t *size) {
    return wrap_accept4(listener, address, size, 0);
}

/* The socket whose low-water mark has been raised. */
static _Thread_local int must_be_empty = -1;

WRAP(int, setsockopt, int fd, int level, int option, const int *value, socklen_t size) {
    if (level == SOL_SOCKET && option == SO_SNDLOWAT && has("settable-low-water")) {
        must_be_empty = *value > 1 ? fd : -1;
        return 0;
    }
    if (level == IPPROTO_IPV6 && option == IPV6_V6ONLY && !*value && has("ipv6-only-always"))
        return fail(EINVAL);
    return real_setsockopt(fd, level, option, value, size);
}

WRAP(int, socket, int family, int type, int protocol) {
    int fd = real_socket(family, type, protocol);
    if (fd >= 0 && family == AF_INET6 && has("ipv6-only-"))
        real_setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){1}, sizeof(int));
    return fd;
}

WRAP(int, getaddrinfo, const char *name, const char *service, const struct addrinfo *hints,
     struct addrinfo **list) {
    if (has("lookup-hides-cause")) {
        int hosts = open("/dev/null", O_RDONLY | O_CLOEXEC);
        errno = 0;
        if (hosts < 0)
            return EAI_NONAME;
        close(hosts);
    }
    return real_getaddrinfo(name, service, hints, list);
}

/* ---- Sending ---- */

static ssize_t after_send(ssize_t result) {
    if (result >= 0 || (errno != EPIPE && errno != ECONNRESET))
        return result;
    return has("wrong-protocol") ? fail(EPROTOTYPE) : has("not-connected") ? fail(ENOTCONN) : -1;
}

WRAP(ssize_t, send, int fd, const void *data, size_t size, int flags) {
    return has("no-buffers") ? fail(ENOBUFS) : after_send(real_send(fd, data, size, flags));
}

WRAP(ssize_t, sendmsg, int fd, const struct msghdr *message, int flags) {
    return has("no-buffers") ? fail(ENOBUFS) : after_send(real_sendmsg(fd, message, flags));
}

WRAP(int, ioctl, int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (request == TIOCOUTQ && has("no-output-count"))
        return fail(EOPNOTSUPP);
    return real_ioctl(fd, request, argument);
}

/* ---- Waiting ---- */

bool habit_refuses_device(int fd) {
    return has("devices-refused") && is_kind(fd, S_IFCHR);
}

bool habit_hides_end(int fd) {
    struct statfs system;
    return has("fifo-end-hidden") && is_kind(fd, S_IFIFO) && fstatfs(fd, &system) == 0 &&
           system.f_type != PIPE_FILE_SYSTEM;
}

WRAP(int, poll, struct pollfd *entries, nfds_t count, int milliseconds) {
    for (nfds_t i = 0; i < count; i++)
        milliseconds = habit_refuses_device(entries[i].fd) ? 0 : milliseconds;
    if (real_poll(entries, count, milliseconds) < 0)
        return -1;
    int found = 0;
    for (nfds_t i = 0; i < count; i++) {
        struct pollfd *entry = &entries[i];
        if (habit_refuses_device(entry->fd))
            entry->revents = POLLNVAL;
        int queued;
        if (entry->fd == must_be_empty && real_ioctl(entry->fd, TIOCOUTQ, &queued) == 0 && queued &&
            real_send(entry->fd, "", 0, MSG_NOSIGNAL) == 0)
            entry->revents &= ~POLLOUT;
        if ((!entry->events && has("poll-needs-events")) ||
            (entry->revents == POLLHUP && habit_hides_end(entry->fd)))
            entry->revents = 0;
        found += entry->revents != 0;
    }
    return found;
}

/* ---- Children ---- */

#define SPAWN_PARAMETERS                                                                           \
    pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,                       \
        const posix_spawnattr_t *attributes, char *const *arguments, char *const *environment

static int after_spawn(int error, pid_t *pid, const char *path) {
    if (error && has("spawn-hides-failure")) {
        *pid = fork();
        if (!*pid)
            _exit(127);
        return 0;
    }
    return !error && has("spawn-looks-again") && strchr(path, '/') && access(path, F_OK) ? ENOENT
                                                                                         : error;
}

WRAP(int, posix_spawn, SPAWN_PARAMETERS) {
    int error = real_posix_spawn(pid, path, actions, attributes, arguments, environment);
    return after_spawn(error, pid, path);
}

WRAP(int, posix_spawnp, SPAWN_PARAMETERS) {
    int error = real_posix_spawnp(pid, path, actions, attributes, arguments, environment);
    return after_spawn(error, pid, path);
}

/* ---- Files and messages ---- */

WRAP(ssize_t, read, int fd, void *data, size_t size) {
    static const char entry[] = "\2\0\0\0\14\0\4\1.\0\0";
    ssize_t count = real_read(fd, data, size);
    if (count >= 0 || errno != EISDIR || size < sizeof entry || !has("folder-reads"))
        return count;
    memcpy(data, entry, sizeof entry);
    return lseek(fd, 0, SEEK_CUR) || lseek(fd, 1, SEEK_SET) < 0 ? 0 : (ssize_t)sizeof entry;
}

WRAP(int, openat, int folder, const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int fd = real_openat(folder, path, flags, flags & O_CREAT ? va_arg(rest, int) : 0);
    va_end(rest);
    return fd < 0 && errno == ENXIO && has("socket-unsupported") ? fail(EOPNOTSUPP) : fd;
}

WRAP(char *, strerror, int number) {
    static char shared[128];
    if (!has("shared-strerror"))
        return real_strerror(number);
    snprintf(shared, sizeof shared, "%s", real_strerror(number));
    return shared;
}
