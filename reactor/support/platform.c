#include "platform_private.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __ELF__
/* Defined if any part of the program was built with AddressSanitizer, though this file was not. */
extern void asan_load(const void *address) __asm__("__asan_load1") __attribute__((weak));

bool oklo_memory_is_checked(void) {
    const char *preloaded = getenv("LD_PRELOAD");
    return asan_load || (preloaded && strstr(preloaded, "vgpreload_memcheck"));
}

void oklo_memory_check(const void *address) {
    if (asan_load)
        asan_load(address);
}
#else
#include <dlfcn.h>

bool oklo_memory_is_checked(void) {
    return dlsym(RTLD_DEFAULT, "__asan_load1") != NULL;
}

void oklo_memory_check(const void *address) {
    (void)address;
}
#endif

int oklo_fd_set_nonblocking(int fd) {
    int flags = fcntl(fd, F_GETFL);
    return flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) < 0 ? -errno : 0;
}

int oklo_fd_set_close_on_exec(int fd) {
    return fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 ? -errno : 0;
}

#ifdef __APPLE__
int oklo_pipe_open(int fds[2]) {
    if (pipe(fds) < 0)
        return -errno;
    oklo_fd_set_close_on_exec(fds[0]);
    oklo_fd_set_close_on_exec(fds[1]);
    return 0;
}
#else
int oklo_pipe_open(int fds[2]) {
    return pipe2(fds, O_CLOEXEC) < 0 ? -errno : 0;
}
#endif

#ifdef __linux__
#include <sys/eventfd.h>

int oklo_notifier_open(int fds[2]) {
    fds[0] = fds[1] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return fds[0] < 0 ? -errno : 0;
}
#else
int oklo_notifier_open(int fds[2]) {
    int error = oklo_pipe_open(fds);
    if (error) {
        fds[0] = fds[1] = -1;
        return error;
    }
    oklo_fd_set_nonblocking(fds[0]);
    oklo_fd_set_nonblocking(fds[1]);
    return 0;
}
#endif

void oklo_notifier_notify(const int fds[2]) {
    int saved_errno = errno;
    uint64_t one = 1;
    /* It fails only when full, and then it is readable anyway. */
    ssize_t written = write(fds[1], &one, sizeof one);
    (void)written;
    errno = saved_errno;
}

void oklo_notifier_clear(const int fds[2]) {
    uint64_t counts[128];
    ssize_t size = read(fds[0], counts, sizeof counts);
    (void)size;
}

void oklo_notifier_close(int fds[2]) {
    if (fds[0] < 0)
        return;
    if (fds[1] != fds[0])
        close(fds[1]);
    close(fds[0]);
    fds[0] = fds[1] = -1;
}
