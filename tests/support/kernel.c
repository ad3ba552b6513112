#include "kernel.h"

#include "test.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

void test_pair_open(int fds[2]) {
    assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    assert_ok(fcntl(fds[0], F_SETFL, O_NONBLOCK));
    assert_ok(fcntl(fds[1], F_SETFL, O_NONBLOCK));
}

void test_pair_close(const int fds[2]) {
    assert_ok(close(fds[0]));
    assert_ok(close(fds[1]));
}

void test_send_byte(int fd) {
    ck_assert_int_eq(write(fd, "x", 1), 1);
}

static struct rlimit usual_limit;

void test_allow_descriptors(int count) {
    if (!usual_limit.rlim_cur)
        assert_ok(getrlimit(RLIMIT_NOFILE, &usual_limit));
    int end = 0;
    while (fcntl(end, F_GETFD) >= 0 || count-- > 0)
        end++;
    assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)end, usual_limit.rlim_max}));
}

void test_allow_any_descriptors(void) {
    assert_ok(setrlimit(RLIMIT_NOFILE, &usual_limit));
}

void test_in_fork(bool (*body)(void)) {
    pid_t pid = fork();
    if (pid == 0)
        _exit(!body());
    int status;
    ck_assert_int_eq(waitpid(pid, &status, 0), pid);
    ck_assert_int_eq(status, 0);
}

void test_imitate(const char *habits) {
    assert_ok(setenv("OKLO_HABITS", habits, 1));
}
