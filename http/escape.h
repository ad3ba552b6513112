/* Percent-encoding, and the name=value lists of query strings and forms. */
#ifndef OKLO_HTTP_ESCAPE_H
#define OKLO_HTTP_ESCAPE_H

#include "../net/slice.h"
#include "../reactor/error.h"

#include <sys/types.h>

OKLO_BEGIN_DECLS

/* Each function writes a string of at most `size` bytes, its NUL included, and returns its length.
 * Errors: -ERANGE if it does not fit; when decoding, OKLO_EESCAPE for a malformed escape, or for a
 * NUL, which would cut the string short. */

/* Escapes all but letters, digits and "-._~". Three times the text's size, plus one, is enough. */
ssize_t oklo_http_encode(oklo_slice text, char *out, size_t size);

/* The text's size, plus one, is enough. */
ssize_t oklo_http_decode(oklo_slice text, char *out, size_t size);

/* Also reads '+' as a space, as names and values in queries and forms require. */
ssize_t oklo_http_form_decode(oklo_slice text, char *out, size_t size);

/* Decodes the first value with that name in a query or a form's body. Also: -ENOENT. */
ssize_t oklo_http_form_get(oklo_slice form, const char *name, char *out, size_t size);

/* Takes the next pair, still encoded, off the front of *form. False when there is none. */
bool oklo_http_form_next(oklo_slice *form, oklo_slice *name, oklo_slice *value);

OKLO_END_DECLS
#endif
