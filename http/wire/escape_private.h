/* Percent-decoding a byte at a time, for comparing without a copy. */
#ifndef OKLO_HTTP_WIRE_ESCAPE_PRIVATE_H
#define OKLO_HTTP_WIRE_ESCAPE_PRIVATE_H

#include "../../net/text/text_private.h"

/* Takes one byte off a text that is not empty. Returns it decoded, or -1 for a malformed escape. */
static inline int oklo_http_take_byte(oklo_slice *text) {
    const char *next = text->data;
    bool is_escape = next[0] == '%';
    bool is_whole = is_escape && text->size >= 3 && oklo_hex_value(next[1]) >= 0 &&
                    oklo_hex_value(next[2]) >= 0;
    oklo_slice_skip(text, is_whole ? 3 : 1);
    if (is_whole)
        return oklo_hex_value(next[1]) * 16 + oklo_hex_value(next[2]);
    return is_escape ? -1 : (unsigned char)next[0];
}

#endif
