#include "../text.h"

#include "text_private.h"

#include <stdio.h>
#include <stdlib.h>

/* Returns the size of the UTF-8 character at the front of `text`, or 0 if it is malformed. */
static size_t decode(const char *text, size_t size, uint32_t *code) {
    static const uint32_t minimum[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned lead = (unsigned char)text[0];
    *code = lead;
    if (lead < 0x80)
        return 1;
    size_t length = 2U + (lead >= 0xe0) + (lead >= 0xf0);
    if (lead < 0xc0 || lead > 0xf4 || length > size)
        return 0;
    *code = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (((unsigned char)text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | ((unsigned char)text[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < minimum[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

/* C0 and C1, the line and paragraph separators, and the codes that reorder a line. */
static bool is_control(uint32_t code) {
    return code < ' ' || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

char *oklo_text_escape(char *out, oklo_slice text, oklo_text_style style) {
    for (size_t at = 0, length; at < text.size; at += length) {
        uint32_t code;
        length = decode(text.data + at, text.size - at, &code);
        if (!length || (style != OKLO_TEXT_JSON && is_control(code))) {
            out = oklo_put_escape(out, text.data[at]);
            length = 1;
        } else if (style == OKLO_TEXT_JSON && (is_control(code) || code == '<')) {
            out = oklo_put_text(out, code < 0x10 ? "\\u000" : code < 0x100 ? "\\u00" : "\\u");
            out = oklo_put_number(out, code, 16);
        } else {
            if (style != OKLO_TEXT_PLAIN && (code == '"' || code == '\\'))
                *out++ = '\\';
            out = oklo_put(out, text.data + at, length);
        }
    }
    return out;
}

char *oklo_put_mended(char *out, oklo_slice text) {
    uint32_t code;
    for (size_t at = 0, length; at < text.size; at += length ? length : 1) {
        length = decode(text.data + at, text.size - at, &code);
        out = length ? oklo_put(out, text.data + at, length) : oklo_put_text(out, "\xef\xbf\xbd");
    }
    return out;
}

/* Writes it without an exponent, or returns NULL if that takes more than nine places or, for a
 * fraction, the fifteen digits that are sure to read back the same. */
static char *put_decimal(char *out, double number) {
    if (number < 1e19 && (double)(uint64_t)number == number)
        return oklo_put_number(out, (uint64_t)number, 10);
    uint64_t scale = 1000000000;
    uint64_t scaled = number < 1e6 ? (uint64_t)(number * (double)scale + 0.5) : 0;
    volatile double read_back = (double)scaled / (double)scale; /* Rounded, on 32-bit x86 too. */
    if (read_back != number)
        return NULL;
    out = oklo_put_text(oklo_put_number(out, scaled / scale, 10), ".");
    while ((scaled %= scale) != 0) {
        scale /= 10;
        *out++ = (char)('0' + scaled / scale);
    }
    return out;
}

/* The shortest of libc's forms that reads back the same. Its decimal point is the locale's, which
 * may take several bytes, and digits follow it. */
static char *put_shortest(char *out, double number) {
    char text[2 * OKLO_TEXT_NUMBER_SIZE];
    for (int digits = 15; digits <= 17; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    size_t whole = strspn(text, "0123456789e+-");
    out = oklo_put(out, text, whole);
    const char *fraction = strpbrk(text + whole, "0123456789");
    return fraction ? oklo_put_text(oklo_put_text(out, "."), fraction) : out;
}

/* The macros of math.h would need libm on some systems. */
char *oklo_text_number(char *out, double number) {
    if (!__builtin_isfinite(number))
        return oklo_put_text(out, "NaN");
    if (__builtin_signbit(number)) {
        *out++ = '-';
        number = -number;
    }
    char *end = put_decimal(out, number);
    return end ? end : put_shortest(out, number);
}
