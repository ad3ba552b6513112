#include "program.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READ_SIZE = 65536, EXEC_FAILED = 127, SIGNALLED = 128 };

static void make_room(test_capture *capture) {
    if (capture->capacity - capture->size > READ_SIZE)
        return;
    capture->capacity = 2 * (capture->size + READ_SIZE);
    char *text = realloc(capture->text, capture->capacity);
    if (!text)
        abort();
    capture->text = text;
    text[capture->size] = '\0';
}

static void collect(oklo_loop *current, oklo_watcher *watcher, unsigned ready) {
    (void)ready;
    test_capture *capture = OKLO_CONTAINER_OF(watcher, test_capture, watcher);
    int fd = watcher->fd;
    make_room(capture);
    ssize_t count = read(fd, capture->text + capture->size, READ_SIZE);
    if (count > 0) {
        capture->size += (size_t)count;
        capture->text[capture->size] = '\0';
        return;
    }
    oklo_watcher_stop(current, watcher);
    close(fd);
    capture->ended = true;
}

static void open_pipe(int ends[2]) {
    ck_assert_int_eq(pipe(ends), 0);
    for (int i = 0; i < 2; i++)
        ck_assert_int_eq(fcntl(ends[i], F_SETFD, FD_CLOEXEC), 0);
}

static void start_capture(test_capture *capture, const int ends[2]) {
    close(ends[1]);
    make_room(capture);
    assert_ok(oklo_watcher_start(loop, &capture->watcher, ends[0], OKLO_READABLE, collect));
}

/* The kernel cannot start another processor's program, so $OKLO_EMULATOR names what can. */
static void execute(const char *path, const char *const *command) {
    const char *emulator = getenv("OKLO_EMULATOR");
    if (!emulator || !*emulator) {
        execv(path, (char *const *)command);
        return;
    }
    size_t count = 1;
    while (command[count])
        count++;
    const char **emulated = calloc(count + 2, sizeof *emulated);
    if (!emulated)
        return;
    emulated[0] = emulator;
    emulated[1] = path;
    memcpy(emulated + 2, command + 1, count * sizeof *command);
    execvp(emulator, (char *const *)emulated);
}

void test_program_start(test_program *program, const char *const *command) {
    const char *folder = getenv("OKLO_BIN");
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder ? folder : "build/bin", command[0]);
    ck_assert_msg(access(path, X_OK) == 0, "%s is not built", path);
    test_program_free(program);

    int in[2], out[2], err[2];
    open_pipe(in);
    open_pipe(out);
    open_pipe(err);
    program->pid = fork();
    ck_assert_int_ge(program->pid, 0);
    if (program->pid == 0) {
        dup2(in[0], STDIN_FILENO);
        dup2(out[1], STDOUT_FILENO);
        dup2(err[1], STDERR_FILENO);
        (void)signal(SIGINT, SIG_DFL); /* A shell ignores it in a background job. */
        if (program->prepare)
            program->prepare();
        execute(path, command);
        _exit(EXEC_FAILED);
    }
    close(in[0]);
    program->input = in[1];
    start_capture(&program->out, out);
    start_capture(&program->err, err);
}

uint16_t test_program_port(test_program *program) {
    static const char prefix[] = "listening on ";
    run_until(strchr(program->out.text, '\n') || program->out.ended);
    const char *line = program->out.text;
    ck_assert_msg(strncmp(line, prefix, strlen(prefix)) == 0, "no address in '%s', with '%s'", line,
                  program->err.text);
    const char *digits = line + strcspn(line, "\n");
    while (digits > line && digits[-1] != ':')
        digits--;
    return (uint16_t)strtoul(digits, NULL, 10);
}

void test_program_write(test_program *program, const void *data, size_t size) {
    struct pollfd input = {.fd = program->input, .events = POLLOUT};
    for (size_t done = 0; done < size;) {
        run_until(poll(&input, 1, 0) == 1);
        size_t part = size - done < PIPE_BUF ? size - done : PIPE_BUF;
        ck_assert_int_eq(write(input.fd, (const char *)data + done, part), (ssize_t)part);
        done += part;
    }
}

void test_program_pause(test_program *program, bool paused) {
    assert_ok(oklo_watcher_change(loop, &program->out.watcher, paused ? 0 : OKLO_READABLE));
}

int test_program_wait(test_program *program) {
    if (program->input >= 0)
        close(program->input);
    program->input = -1;
    run_until(program->out.ended && program->err.ended);
    int status = 0;
    ck_assert_int_eq(waitpid(program->pid, &status, 0), program->pid);
    /* A sanitizer exits with 1, which could pass for an orderly failure. */
    const char *errors = program->err.text;
    ck_assert_msg(!strstr(errors, "Sanitizer") && !strstr(errors, "runtime error:"), "%.3000s",
                  errors);
    return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
}

int test_program_run(test_program *program, const char *const *command) {
    test_program_start(program, command);
    return test_program_wait(program);
}

int test_program_stop(test_program *program, int signal_number) {
    ck_assert_int_eq(kill(program->pid, signal_number), 0);
    return test_program_wait(program);
}

void test_program_free(test_program *program) {
    free(program->out.text);
    free(program->err.text);
    program->out = program->err = (test_capture){0};
}
