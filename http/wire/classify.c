#include "classify_private.h"

#ifdef __x86_64__
#define REPEATED(word)                                                                             \
    { (long long)(word), (long long)(word), (long long)(word), (long long)(word) }

const oklo_vector_constants oklo_constants = {
    .ones = REPEATED(0x0101010101010101),
    .above_space = REPEATED(0x2121212121212121),
    .low_nibbles = REPEATED(0x0f0f0f0f0f0f0f0f),
    .bits = REPEATED(0x8040201008040201),
};
#endif
