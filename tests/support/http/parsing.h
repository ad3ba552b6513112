/* Checks the HTTP parser against an expected transcript; transcript.h gives the notation. */
#ifndef OKLO_TESTS_SUPPORT_HTTP_PARSING_H
#define OKLO_TESTS_SUPPORT_HTTP_PARSING_H

#include "../text.h"
#include "transcript.h"

enum { UNFINISHED = 1 }; /* In place of an error: the parser wants more. */

typedef struct test_example {
    oklo_slice input;
    int result;       /* 0, UNFINISHED or an error. */
    const char *text; /* All that is reported before that. NULL: not compared. */
} test_example;

/* Feeds it whole and a byte at a time, on each vector path, against a guard page at either end. */
void test_parse_briefly(test_example example, test_feeding feeding);

/* The same, and split in two at every byte. */
void test_parse_every_way(test_example example, test_feeding feeding);

/* Returns a text in which each '@' of the pattern is `count` times `filler`. It lasts until the
 * fourth call from now. */
oklo_slice test_expand(const char *pattern, char filler, size_t count);

#endif
