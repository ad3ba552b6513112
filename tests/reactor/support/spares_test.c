#include <oklo/reactor/support/spares_private.h>

#include "../../support/test.h"

#include <oklo/reactor/support/platform_private.h>
#include <stdlib.h>

TEST(a_block_is_kept_for_reuse_unless_a_memory_checker_would_miss_its_end) {
    oklo_spares spares = {0};
    size_t before = allocations.live;
    oklo_spares_give(loop, &spares, oklo_spares_take(loop, &spares, 64));
    ck_assert_uint_eq(allocations.live - before, !oklo_memory_is_checked());
    oklo_spares_free(loop, &spares);
}

#ifdef __ELF__
TEST(memcheck_is_told_from_the_other_tools_of_valgrind) {
    assert_ok(unsetenv("LD_PRELOAD"));
    bool has_sanitizer = oklo_memory_is_checked();
    assert_ok(setenv("LD_PRELOAD", "/lib/vgpreload_core-amd64-linux.so", 1));
    ck_assert(oklo_memory_is_checked() == has_sanitizer);
    assert_ok(setenv("LD_PRELOAD", "/lib/vgpreload_memcheck-amd64-linux.so", 1));
    ck_assert(oklo_memory_is_checked());
}
#endif
