#include "encoding_private.h"

#include <errno.h>

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

char *oklo_put_base64(char *out, const void *data, size_t size) {
    const unsigned char *bytes = data;
    for (size_t start = 0; start < size; start += 3) {
        uint32_t group = 0;
        for (size_t i = start; i < start + 3; i++)
            group = group << 8 | (i < size ? bytes[i] : 0U);
        for (size_t i = 0; i < 4; i++)
            *out++ = (char)(start + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
    return out;
}

ssize_t oklo_base64_decode(oklo_slice text, char *out, size_t capacity) {
    if (text.size % 4)
        return -EINVAL;
    for (int i = 0; i < 2 && text.size && text.data[text.size - 1] == '='; i++)
        text.size--;
    size_t size = 0;
    unsigned bits = 0, count = 0; /* Those that are read and not yet written. */
    for (size_t i = 0; i < text.size; i++) {
        const char *digit = memchr(digits, text.data[i], sizeof digits - 1);
        if (!digit)
            return -EINVAL;
        bits = bits << 6 | (unsigned)(digit - digits);
        count += 6;
        if (count < 8)
            continue;
        if (size == capacity)
            return -ENOBUFS;
        count -= 8;
        out[size++] = (char)(bits >> count);
        bits &= (1U << count) - 1;
    }
    return bits ? -EINVAL : (ssize_t)size;
}
