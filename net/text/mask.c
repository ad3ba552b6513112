#include "encoding_private.h"

bool oklo_mask(char *out, const char *in, size_t size, uint32_t key) {
    int seen = 0;
    for (size_t i = 0; i < size; i++) {
        out[i] = (char)(in[i] ^ ((const char *)&key)[i % OKLO_MASK_SIZE]);
        seen |= out[i];
    }
    return !(seen & 0x80);
}
