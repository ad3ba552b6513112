#include "../support/programs/program.h"

#include <oklo/net/address.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static test_program counterd;
static char config[] = "/tmp/oklo-counterd-XXXXXX";
static uint16_t port, status_port;

static void write_config(const char *text) {
    FILE *file = fopen(config, "we");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void start(void) {
    close(mkstemp(config));
    write_config("10\r\n");
    test_program_start(&counterd, COMMAND("counterd", config, "0", "0"));
    port = test_program_port(&counterd);
    run_until(strstr(counterd.out.text, "status on"));
    status_port = (uint16_t)strtoul(strrchr(counterd.out.text, ':') + 1, NULL, 10);
}

static void expect_clean_exit(int status) {
    ck_assert_int_eq(status, 0);
    test_program_free(&counterd);
    unlink(config);
}

/* -1 if it is refused. */
static int connect_to(uint16_t number) {
    oklo_address address;
    assert_ok(oklo_address_parse(&address, "127.0.0.1", number));
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, &address.as.any, address.size) == 0)
        return fd;
    close(fd);
    return -1;
}

/* Sends the text, and reads until the answer has that ending, or to the close. */
static const char *say(int fd, const char *text, const char *ending) {
    static char answer[1024];
    size_t size = 0;
    ck_assert_int_eq(send(fd, text, strlen(text), MSG_NOSIGNAL), (ssize_t)strlen(text));
    while (recv(fd, answer + size, 1, 0) == 1) {
        answer[++size] = '\0';
        if (strstr(answer, ending))
            break;
    }
    answer[size] = '\0';
    return answer;
}

static bool status_has(const char *part) {
    int fd = connect_to(status_port);
    bool found = strstr(say(fd, "GET /status HTTP/1.0\r\n\r\n", "}\n"), part) != NULL;
    close(fd);
    return found;
}

static bool is_listening(void) {
    int fd = connect_to(port);
    return fd >= 0 && close(fd) == 0;
}

TEST(speaks_its_protocol_and_reports_over_http) {
    start();
    int fd = connect_to(port);
    ck_assert_str_eq(say(fd, "add 4\r\nadd 5\nge", "9\n"), "total 4\ntotal 9\n");
    ck_assert_str_eq(say(fd, "t\n", "\n"), "total 9\n");
    ck_assert_str_eq(say(fd, "add 11\n", "\n"), "error: too much; the limit is 10\n");
    ck_assert_str_eq(say(fd, "add x\n", "\n"), "error: say add N, get or quit\n");
    ck_assert(status_has("{\"total\":9,\"limit\":10,\"reloads\":0,\"clients\":1}"));
    ck_assert_str_eq(say(fd, "quit\nget\n", "\n"), "");
    close(fd);
    expect_clean_exit(test_program_stop(&counterd, SIGTERM));
}

TEST(reloads_on_sighup_and_keeps_the_setting_if_the_file_is_bad) {
    start();
    write_config("20");
    kill(counterd.pid, SIGHUP);
    run_until(status_has("\"limit\":20,\"reloads\":1"));
    write_config("plenty");
    kill(counterd.pid, SIGHUP);
    run_until(strstr(counterd.err.text, "must be a whole number"));
    ck_assert(status_has("\"limit\":20,\"reloads\":1"));
    expect_clean_exit(test_program_stop(&counterd, SIGTERM));
}

TEST(drains_on_sigterm) {
    start();
    int fd = connect_to(port);
    ck_assert_str_eq(say(fd, "add 1\n", "\n"), "total 1\n");
    kill(counterd.pid, SIGTERM);
    run_until(!is_listening());
    ck_assert_str_eq(say(fd, "add 2\n", "\n"), "total 3\n");
    close(fd);
    expect_clean_exit(test_program_wait(&counterd));
}
