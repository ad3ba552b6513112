/* Compares masking and the UTF-8 check, on each path that this processor has, with plain versions.
 * The input lies against pages that cannot be read. It does without Check, so that it can be
 * cross-compiled. Each function prints the first difference and returns false. */
#ifndef OKLO_TESTS_SUPPORT_NET_VECTOR_CHECKS_H
#define OKLO_TESTS_SUPPORT_NET_VECTOR_CHECKS_H

#include <stdbool.h>

enum { TEST_UTF8_SAMPLES = 28, TEST_UTF8_SETTINGS = 5 };

/* Every length and alignment, with a byte beyond ASCII at each place or none. */
bool test_masking_agrees(bool is_in_place);

/* One kind of character or fault, at every place in texts of every length. */
bool test_utf8_sample_agrees(int sample);

/* Every pair of bytes, as one part of a character. */
bool test_utf8_pairs_agree(int setting);

#endif
