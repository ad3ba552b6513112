/* Making strings, and asserting what is in them. */
#ifndef OKLO_TESTS_SUPPORT_TEXT_H
#define OKLO_TESTS_SUPPORT_TEXT_H

#include "test.h"

#include <oklo/net/slice.h>

/* A string literal that may have NUL in it, as the initializer of a slice. */
#define BYTES(literal)                                                                             \
    { literal, sizeof(literal) - 1 }
#define S(literal) ((oklo_slice)BYTES(literal))

/* The string lasts for the next 15 calls. */
__attribute__((format(printf, 1, 2))) const char *test_format(const char *format, ...);

size_t test_count_in(const char *text, const char *part);

#define assert_contains(text, part) test_assert_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) test_assert_contains(text, part, false, __FILE__, __LINE__)
void test_assert_contains(const char *text, const char *part, bool expected, const char *file,
                          int line);

void expect_slice(oklo_slice slice, const char *text);

#endif
