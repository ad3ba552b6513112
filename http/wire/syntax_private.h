/* The sets of bytes that HTTP's grammar is made of, and percent-escapes. */
#ifndef OKLO_HTTP_WIRE_SYNTAX_PRIVATE_H
#define OKLO_HTTP_WIRE_SYNTAX_PRIVATE_H

#include "../../net/text/text_private.h"
#include "../../reactor/support/compiler_private.h"

typedef struct oklo_byte_set {
    /* For vector instructions: a byte for each low nibble, whose bits stand for the high nibbles 0
     * to 7. The sixteen are there twice, once for each half of a register. */
    _Alignas(32) unsigned char columns[32];
    bool has[256];
} oklo_byte_set;

extern const oklo_byte_set oklo_http_token_bytes; /* Methods and field names. */
extern const oklo_byte_set oklo_http_path_bytes;  /* Printable ASCII but '?' and '#'. */
extern const oklo_byte_set oklo_http_query_bytes; /* Printable ASCII but '#'. */
extern const oklo_byte_set oklo_http_host_bytes;  /* Registered names and IPv4 addresses. */

static inline bool oklo_byte_set_has(const oklo_byte_set *set, char byte) {
    return set->has[(unsigned char)byte];
}

/* How many of the text's first bytes are in the set. */
static inline size_t oklo_byte_set_span(const oklo_byte_set *set, oklo_slice text) {
    size_t count = 0;
    while (count < text.size && oklo_byte_set_has(set, text.data[count]))
        count++;
    return count;
}

/* The first byte that is not in the set, where one is sure to come: a line's end, for instance. */
static inline const char *oklo_byte_set_skip(const oklo_byte_set *set, const char *next) {
    while (oklo_byte_set_has(set, *next))
        next++;
    return next;
}

/* A control byte ends a line, or has no place in one. Tab does not count. */
static inline bool oklo_http_is_control(char byte) {
    return ((unsigned char)byte < ' ' && byte != '\t') || byte == 0x7f;
}

/* As oklo_slice_trim, but line breaks go too. */
oklo_slice oklo_http_trim_lines(oklo_slice text);

/* The byte that the "%XX" at the text's start stands for, or -1 if that is malformed. */
int oklo_http_escape_value(oklo_slice text);

/* Takes one byte off a text that is not empty. Returns it decoded, or -1 for a malformed escape. */
static inline int oklo_http_take_byte(oklo_slice *text) {
    int byte = (unsigned char)text->data[0];
    if (OKLO_UNLIKELY(byte == '%')) {
        byte = oklo_http_escape_value(*text);
        oklo_slice_skip(text, byte < 0 ? 0 : 2);
    }
    oklo_slice_skip(text, 1);
    return byte;
}

#endif
