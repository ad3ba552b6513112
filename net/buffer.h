/* A growing run of bytes, from a loop's allocator. Zeroed, it is empty and holds no memory. */
#ifndef OKLO_NET_BUFFER_H
#define OKLO_NET_BUFFER_H

#include "../reactor/loop.h"
#include "slice.h"

OKLO_BEGIN_DECLS

typedef struct oklo_buffer {
    char *data;
    size_t size, capacity;
} oklo_buffer;

/* Makes room for `extra` more bytes, which may move the data. Errors: -ENOMEM. */
int oklo_buffer_reserve(oklo_loop *loop, oklo_buffer *buffer, size_t extra);

/* Errors: -ENOMEM, which leaves the buffer as it was. */
int oklo_buffer_append(oklo_loop *loop, oklo_buffer *buffer, const void *data, size_t size);

/* Leaves it zeroed. */
void oklo_buffer_free(oklo_loop *loop, oklo_buffer *buffer);

/* Its bytes, valid until it grows or is freed. */
static inline oklo_slice oklo_buffer_slice(const oklo_buffer *buffer) {
    return oklo_slice_make(buffer->data ? buffer->data : "", buffer->size);
}

OKLO_END_DECLS
#endif
