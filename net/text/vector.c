#include "vector_private.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <stdatomic.h>

static bool ask_processor(void) {
    unsigned a;
    unsigned b;
    unsigned c;
    unsigned d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE))
        return false;
    const unsigned wide_registers_saved = 6;
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & wide_registers_saved) != wide_registers_saved)
        return false;
    const unsigned wanted = bit_AVX2 | bit_BMI | bit_BMI2;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & wanted) == wanted;
}

/* Asking takes microseconds in a virtual machine, so the answer is kept. It never changes. */
bool oklo_processor_has_avx2(void) {
    enum { UNKNOWN, NO, YES };
    static atomic_int answer;
    if (atomic_load_explicit(&answer, memory_order_relaxed) == UNKNOWN)
        atomic_store_explicit(&answer, ask_processor() ? YES : NO, memory_order_relaxed);
    return atomic_load_explicit(&answer, memory_order_relaxed) == YES;
}
#endif
