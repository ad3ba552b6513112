#include "../../support/test.h"

#include <oklo/reactor/support/sort_private.h>

#include <stdlib.h>
#include <string.h>

enum { MOST = 200 };

static int compare(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

TEST(it_agrees_with_qsort_at_every_length) {
    for (size_t count = 0; count < MOST; count++) {
        int ours[MOST], expected[MOST];
        for (size_t i = 0; i < MOST; i++) /* Some repeat, and those past `count` must stay. */
            ours[i] = expected[i] = (int)((i + count) * (i + 1) * 7919 % 307);
        oklo_sort(ours, count, sizeof *ours, compare);
        qsort(expected, count, sizeof *expected, compare);
        ck_assert_int_eq(memcmp(ours, expected, sizeof ours), 0);
    }
}
END_TEST
