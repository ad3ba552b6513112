#include "../../support/test.h"

#include <string.h>

TEST(every_code_has_its_own_message) {
    for (int code = OKLO_EBACKEND; code <= OKLO_EPREAMBLE; code++) {
        ck_assert_ptr_nonnull(oklo_strerror(code));
        ck_assert_ptr_null(strstr(oklo_strerror(code), "Unknown error"));
        for (int other = OKLO_EBACKEND; other < code; other++)
            ck_assert_str_ne(oklo_strerror(code), oklo_strerror(other));
    }
}

TEST(errno_values_use_the_system_message) {
    ck_assert_str_eq(oklo_strerror(-ECONNREFUSED), strerror(ECONNREFUSED));
}
