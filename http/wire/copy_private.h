/* Copying slices and fields into memory that the caller has measured out. */
#ifndef OKLO_HTTP_WIRE_COPY_PRIVATE_H
#define OKLO_HTTP_WIRE_COPY_PRIVATE_H

#include "../../net/text/text_private.h"
#include "../field.h"

static inline size_t oklo_http_text_size(oklo_http_fields fields) {
    size_t size = 0;
    for (size_t i = 0; i < fields.count; i++)
        size += fields.items[i].name.size + fields.items[i].value.size;
    return size;
}

/* These write at *text, and move it on. */
static inline oklo_slice oklo_copy_slice(char **text, oklo_slice slice) {
    oklo_slice copy = {*text, slice.size};
    *text = oklo_put_slice(*text, slice);
    return copy;
}

static inline oklo_http_field oklo_copy_field(char **text, oklo_http_field field) {
    oklo_slice name = oklo_copy_slice(text, field.name);
    return (oklo_http_field){name, oklo_copy_slice(text, field.value)};
}

#endif
