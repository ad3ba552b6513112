/* A site on the test's loop, for programs to fetch from.
 *
 *   /say/WORD       WORD and a newline
 *   /fill/C/N       N times the character C, with no length declared
 *   /status/CODE    that status, with its phrase as the body
 *   /field/NAME     the value of that field of the request
 *   /moved          a redirect to /say/moved
 *   /hold           "held" and a newline, once released
 *   /half           half of a body, and the rest once released
 *   /cut            half of a body, and then a close
 *   anything else   the request's target and a newline */
#ifndef OKLO_TESTS_SUPPORT_PROGRAMS_PROGRAM_SITE_H
#define OKLO_TESTS_SUPPORT_PROGRAMS_PROGRAM_SITE_H

#include "../text.h"
#include "program.h"

#include <oklo/http/server.h>

enum { TEST_SITE_MAX_HELD = 256 };

typedef struct test_site {
    oklo_http_observer observer;
    char address[OKLO_ADDRESS_TEXT_SIZE];
    size_t requests, connections; /* So far. */
    size_t held;
    oklo_http_request *waiting[TEST_SITE_MAX_HELD];
    bool released;
} test_site;

/* Listens on 127.0.0.NUMBER, or on 127.0.0.1 where the system has only that. `site` is static. */
void test_site_open(test_site *site, unsigned number);

/* Answers what is held, and holds no more. */
void test_site_release(test_site *site);

/* The string is one of test_format's. */
const char *test_site_url(const test_site *site, const char *path);

/* Writes the URL `count` times, one a line, to the program's input. */
void test_program_write_urls(test_program *program, const char *url, size_t count);

#endif
