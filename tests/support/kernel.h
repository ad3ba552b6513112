/* Socket pairs, forks, the descriptor limit and other systems' habits. Each call asserts that it
 * works. */
#ifndef OKLO_TESTS_SUPPORT_KERNEL_H
#define OKLO_TESTS_SUPPORT_KERNEL_H

#include <stdbool.h>
#include <sys/types.h>

/* A connected, non-blocking pair of sockets. */
void test_pair_open(int fds[2]);
void test_pair_close(const int fds[2]);
void test_send_byte(int fd);

/* Lets exactly `count` more descriptors be opened, until test_allow_any_descriptors. */
void test_allow_descriptors(int count);
void test_allow_any_descriptors(void);

/* Runs `body` in a child of fork, and fails unless it returns true. It must not use assertions. */
void test_in_fork(bool (*body)(void));

/* Gives Linux these habits of other systems in place of any before, here and in the programs that
 * run on kqueue. tests/kqueue/habits.c has their names. A real system keeps its own. */
void test_imitate(const char *habits);

#endif
