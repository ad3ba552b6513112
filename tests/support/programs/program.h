/* Runs a built program from $OKLO_BIN as a user would. Its output is collected while the test's
 * loop runs, so the same test can also serve it. */
#ifndef OKLO_TESTS_SUPPORT_PROGRAMS_PROGRAM_H
#define OKLO_TESTS_SUPPORT_PROGRAMS_PROGRAM_H

#include "../test.h"

#include <sys/types.h>

/* What has come so far from one of the program's pipes. */
typedef struct test_capture {
    char *text; /* Always followed by a NUL. */
    size_t size, capacity;
    bool ended;
    oklo_watcher watcher;
} test_capture;

typedef struct test_program {
    /* Optional, set beforehand: runs in the child just before exec, to set limits or redirect. */
    void (*prepare)(void);

    pid_t pid;
    int input; /* A blocking pipe to its standard input, or -1 once that is closed. */
    test_capture out, err;
} test_program;

/* A program's name and arguments, for the calls below. */
#define COMMAND(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `program` is zeroed, or has been run before. It must stay where it is. */
void test_program_start(test_program *program, const char *const *command);

/* Waits for the first line "listening on HOST:PORT", and returns the port. */
uint16_t test_program_port(test_program *program);

/* Writes to its standard input, running the loop while the pipe is full. */
void test_program_write(test_program *program, const void *data, size_t size);

/* Stops reading its standard output, or goes on. */
void test_program_pause(test_program *program, bool paused);

/* Closes its input and runs the loop until it has ended. Returns its exit status, or 128 plus the
 * signal that ended it. A sanitizer's report fails the test. */
int test_program_wait(test_program *program);

/* Start and wait; signal and wait. */
int test_program_run(test_program *program, const char *const *command);
int test_program_stop(test_program *program, int signal_number);

/* Frees the output of a program that has ended. */
void test_program_free(test_program *program);

#endif
