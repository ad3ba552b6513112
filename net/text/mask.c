#include "encoding_private.h"
#include "vector_private.h"

static OKLO_INLINE bool mask_words(char *out, const char *in, size_t size, uint32_t key) {
    uint32_t seen = 0;
    size_t at = 0;
    for (uint32_t word; at < size - size % sizeof word; at += sizeof word) {
        memcpy(&word, in + at, sizeof word);
        word ^= key;
        memcpy(out + at, &word, sizeof word);
        seen |= word;
    }
    for (const char *key_byte = (const char *)&key; at < size; at++) {
        out[at] = (char)(in[at] ^ *key_byte++);
        seen |= (unsigned char)out[at];
    }
    return !(seen & 0x80808080);
}

static OKLO_INLINE bool mask_vectors(char *out, const char *in, size_t size, uint32_t key) {
    oklo_vector_words seen = {0};
    size_t whole = size - size % OKLO_VECTOR_SIZE;
#pragma GCC unroll 4
    for (size_t at = 0; at < whole; at += OKLO_VECTOR_SIZE) {
        oklo_vector_words words = *(const oklo_vector_words *)(in + at) ^ key;
        *(oklo_vector_words *)(out + at) = words;
        seen |= words;
    }
    return mask_words(out + whole, in + whole, size - whole, key) && oklo_vector_is_ascii(&seen);
}

OKLO_AVX2 static bool mask_avx2(char *out, const char *in, size_t size, uint32_t key) {
    return mask_vectors(out, in, size, key);
}

bool oklo_mask_baseline(char *out, const char *in, size_t size, uint32_t key) {
    return mask_vectors(out, in, size, key);
}

/* Apart, so that a short message does not pay for saving registers. */
static OKLO_NOINLINE bool mask_long(char *out, const char *in, size_t size, uint32_t key) {
    return (oklo_processor_has_avx2() ? mask_avx2 : oklo_mask_baseline)(out, in, size, key);
}

bool oklo_mask(char *out, const char *in, size_t size, uint32_t key) {
    return size < 2 * OKLO_VECTOR_SIZE ? mask_words(out, in, size, key)
                                       : mask_long(out, in, size, key);
}
