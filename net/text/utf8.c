/* Checking UTF-8 (RFC 3629 4) without decoding it. Whether a byte may stand where it does depends
 * only on the three before it, so many can be judged at once. */
#include "../text.h"

#include "vector_private.h"

enum { LOOK_BACK = 3 };

/* Each answer is the top bit of a byte, and holds only for bytes beyond ASCII. Subtraction stands
 * in for comparison, which GCC does byte by byte when a vector is wider than the registers. */
#define AT_LEAST(bytes, least) ((bytes) - (uint8_t)((least)-0x80))
#define EQUALS(bytes, value) (((bytes) ^ (uint8_t)(value)) - 1)

/* Sets the top bit in `faults` for each byte at `at` that may not follow those before it. */
static OKLO_INLINE void find_faults(oklo_vector_bytes *faults, const char *at) {
    oklo_vector_bytes byte = *(const oklo_vector_bytes *)at;
    oklo_vector_bytes back1 = *(const oklo_vector_bytes *)(at - 1);
    oklo_vector_bytes back2 = *(const oklo_vector_bytes *)(at - 2);
    oklo_vector_bytes back3 = *(const oklo_vector_bytes *)(at - 3);

    /* A byte continues a character exactly when a leading byte reaches as far as it. */
    oklo_vector_bytes continues = byte & ~AT_LEAST(byte, 0xc0);
    oklo_vector_bytes follows_lead = back1 & AT_LEAST(back1, 0xc0);
    oklo_vector_bytes is_reached =
        follows_lead | (back2 & AT_LEAST(back2, 0xe0)) | (back3 & AT_LEAST(back3, 0xf0));

    /* Its first two bytes tell whether a character is one that UTF-8 rules out. */
    oklo_vector_bytes overlong = ~AT_LEAST(back1, 0xc2) |
                                 (EQUALS(back1, 0xe0) & ~AT_LEAST(byte, 0xa0)) |
                                 (EQUALS(back1, 0xf0) & ~AT_LEAST(byte, 0x90));
    oklo_vector_bytes surrogate = EQUALS(back1, 0xed) & AT_LEAST(byte, 0xa0);
    oklo_vector_bytes too_high =
        AT_LEAST(back1, 0xf5) | (EQUALS(back1, 0xf4) & AT_LEAST(byte, 0x90));

    *faults |= (continues ^ is_reached) | (follows_lead & (overlong | surrogate | too_high));
}

/* At either end it judges a copy among zeros, which also shows up a character that is cut short. */
static OKLO_INLINE void find_faults_at_edge(oklo_vector_bytes *faults, oklo_slice text, size_t at) {
    char copy[LOOK_BACK + OKLO_VECTOR_SIZE] = {0};
    size_t before = OKLO_MIN(at, LOOK_BACK);
    memcpy(copy + LOOK_BACK - before, text.data + at - before,
           before + OKLO_MIN(text.size - at, OKLO_VECTOR_SIZE));
    find_faults(faults, copy + LOOK_BACK);
}

static OKLO_INLINE bool is_utf8(oklo_slice text) {
    while (text.size >= OKLO_VECTOR_SIZE && oklo_vector_is_ascii(text.data))
        text = oklo_slice_make(text.data + OKLO_VECTOR_SIZE, text.size - OKLO_VECTOR_SIZE);
    if (!text.size)
        return true;
    oklo_vector_bytes faults = {0};
    size_t whole = text.size - text.size % OKLO_VECTOR_SIZE;
    if (whole)
        find_faults_at_edge(&faults, text, 0);
    for (size_t at = OKLO_VECTOR_SIZE; at < whole; at += OKLO_VECTOR_SIZE)
        find_faults(&faults, text.data + at);
    find_faults_at_edge(&faults, text, whole);
    return oklo_vector_is_ascii(&faults);
}

OKLO_AVX2 static bool is_utf8_avx2(oklo_slice text) {
    return is_utf8(text);
}

bool oklo_text_is_utf8_baseline(oklo_slice text) {
    return is_utf8(text);
}

bool oklo_text_is_utf8(oklo_slice text) {
    return oklo_processor_has_avx2() ? is_utf8_avx2(text) : oklo_text_is_utf8_baseline(text);
}
